"""A runtime for the length of one call: each prompt is run once, and its reply is checked."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, lru_cache

from localjudge.engine import LabelLogits, Prompt, Runtime
from localjudge.readout.size import MAX_TOKENS
from localjudge.readout.spelling import spell
from localjudge.values.errors import InputTooLongError, ModelError, UnreadableInputError

NO_MASS = 1e-4
LOW_MASS = 0.05
_REMEMBERED_PASSES = 2048
# More digits would only make the cache and recordings larger.
_FEATURE_DIGITS = 3


class Speller:
    """Writes texts in one vocabulary's characters, and keeps the warnings that arise."""

    def __init__(
        self, tokenize: Callable[[str], Sequence[int]], can_read: Callable[[str], bool]
    ) -> None:
        self._can_read = cache(can_read)
        self._spell = cache(lambda text: spell(text, self._can_read))
        self._tokens = cache(lambda text: len(tokenize(text)))
        self._warnings: list[str] = []

    def count(self, text: str) -> int:
        """The length of a text in tokens."""
        return self._tokens(text)

    def spell(self, part: str) -> str:
        """A part of a readable text, in the model's characters."""
        return self._spell(part).text

    def can_spell(self, text: str) -> bool:
        """Whether enough of the text reaches the model."""
        return not self._spell(text).refusal

    def readable(self, text: str, what: str) -> str:
        """A text in the model's characters. Warns of lost words; refuses many, and overlength."""
        spelled = self._spell(text)
        if spelled.refusal:
            raise UnreadableInputError(
                f"The model cannot read {what}: {spelled.refusal}. Translate it, or set "
                "fallback_model to a multilingual model: smollm3-3b reads Japanese and Chinese."
            )
        if (tokens := self.count(spelled.text)) > MAX_TOKENS:
            raise InputTooLongError(
                f"The judge cannot read {what}: it is too long, at {tokens:,} tokens where the "
                f"limit is {MAX_TOKENS:,}. Nothing is truncated: judge it in parts."
            )
        if spelled.lost:
            shown = ", ".join(repr(word[:20]) for word in spelled.lost[:3])
            self.warn(f"The model could not read {len(spelled.lost)} word(s) of {what}: {shown}.")
        return spelled.text

    def warn(self, warning: str) -> None:
        """Attach a warning to the current question's answer."""
        self._warnings.append(warning)

    def take_warnings(self) -> tuple[str, ...]:
        """The warnings since the last call."""
        taken, self._warnings = tuple(dict.fromkeys(self._warnings)), []
        return taken


class Session(Speller):
    """A runtime with a memory, and an account of what the current question has used."""

    def __init__(self, runtime: Runtime, *, features: bool = False) -> None:
        super().__init__(runtime.tokenize, runtime.can_read)
        self._runtime = runtime
        # Bounded, and as a rule without features: thousands of criteria would keep 33 kB a pass.
        read = runtime.read if features else lambda p: replace(runtime.read(p), features=())
        self._read = lru_cache(_REMEMBERED_PASSES)(read)
        self._used: dict[Prompt, LabelLogits] = {}

    def logits(self, prompt: Prompt) -> tuple[float, ...]:
        """The log-probability of each label, given that the answer is one of them."""
        if (size := self.count(prompt.shared + prompt.question)) > self._runtime.max_tokens:
            raise InputTooLongError(
                f"The question and the least context that it needs take {size} tokens, and this "
                f"model reads {self._runtime.max_tokens} at once. Shorten the question or its "
                "descriptions."
            )
        reply = self._used[prompt] = self._read(prompt)
        total = log_sum(reply.logits)
        if total < math.log(NO_MASS):
            raise ModelError(
                f"The model gives the possible answers a probability of {math.exp(total):.1g} in "
                "all, so it is answering something else. Use an instruction-tuned model."
            )
        if total < math.log(LOW_MASS):
            self.warn("The model would rather have given another answer than those on offer.")
        return tuple(logit - total for logit in reply.logits)

    def odds(self, prompt: Prompt) -> float:
        """The log-odds of the first label."""
        return label_odds(self.logits(prompt), 0)

    def features(self) -> tuple[float, ...]:
        """The mean features of the current question's passes. Empty if there was no pass."""
        return mean_features(reply.features for reply in self._used.values())

    def settle(self) -> tuple[int, tuple[str, ...]]:
        """The tokens and warnings since the last call, counted as if nothing had been shared."""
        used, self._used = self._used, {}
        return sum(reply.tokens for reply in used.values()), self.take_warnings()


def mean_features(passes: Iterable[Sequence[float]]) -> tuple[float, ...]:
    """The mean of each feature over some passes."""
    columns = zip(*passes, strict=True)
    return tuple(round(math.fsum(column) / len(column), _FEATURE_DIGITS) for column in columns)


def log_sum(logits: Iterable[float]) -> float:
    """The logarithm of the sum of the exponentials, whatever their order."""
    values = list(logits)
    top = max(values)
    return top + math.log(math.fsum(math.exp(value - top) for value in values))


def label_odds(logits: tuple[float, ...], *labels: int) -> float:
    """The log-odds of some labels against all the others."""
    others = [logit for label, logit in enumerate(logits) if label not in labels]
    return log_sum(logits[label] for label in labels) - log_sum(others)
