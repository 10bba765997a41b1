"""The model for the length of one call: each prompt is run once, and each shared part too."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

from localjudge.engine.spans import Question, Reply, SpanRuntime, Spans
from localjudge.readout.conditions.prompts import JOINT_TOKENS, QUESTION_TOKENS
from localjudge.readout.session import Speller, label_odds, log_sum, mean_features
from localjudge.values.errors import InputTooLongError

Prompt = tuple[Spans, Question]

SURE = 2.0
"""Log-odds. A first reading within them is followed by a joint one."""
JOINT_WEIGHT = 0.75
"""The share of the joint reading, beside the first."""
SHARPNESS = 3.0
"""At 1, doubts would multiply as if they were independent, and a long rubric would seldom pass."""
SHORT = 16
"""Tokens. A shorter shared part saves too little by being read once."""


class Session(Speller):
    """A runtime with a memory, and an account of what the current question has used."""

    def __init__(self, runtime: SpanRuntime, *, features: bool = False) -> None:
        super().__init__(runtime.tokenize, runtime.can_read)
        self._runtime, self._features = runtime, features
        self._replies: dict[tuple[Prompt, bool], Reply] = {}
        self._used: dict[tuple[Prompt, bool], Reply] = {}

    def prepare(self, prompts: Iterable[Prompt]) -> None:
        """Do the first readings together, so that each shared part is encoded once."""
        by_shared: dict[Spans, list[Question]] = defaultdict(list)
        for shared, question in dict.fromkeys(prompts):
            by_shared[shared].append(question)
        for shared, questions in by_shared.items():
            self._run(shared, questions, self.size(shared) < SHORT)

    def first(self, prompt: Prompt) -> tuple[float, ...]:
        """The log-probability of each label, by the first reading alone."""
        return self._logits(prompt, self.size(prompt[0]) < SHORT)

    def joint(self, prompt: Prompt) -> tuple[float, ...]:
        """The same by a reading in which the shared part sees the question, if they fit."""
        return self._logits(prompt, self.size(prompt[0] + prompt[1].spans) <= JOINT_TOKENS)

    def logits(self, prompt: Prompt, alike: Sequence[int] = ()) -> tuple[float, ...]:
        """The first reading, and a joint one if it is unsure. ``alike`` labels count as one."""
        first = self.first(prompt)
        if abs(label_odds(first, *(alike or [first.index(max(first))]))) >= SURE:
            return first
        both = zip(self.joint(prompt), first, strict=True)
        return tuple(JOINT_WEIGHT * joint + (1 - JOINT_WEIGHT) * apart for joint, apart in both)

    def odds(self, prompt: Prompt, *, once: bool = False) -> float:
        """The log-odds of yes, with ``once`` by the first reading however unsure it is."""
        return label_odds(self.first(prompt) if once else self.logits(prompt), 0)

    def size(self, spans: Spans) -> int:
        """The length of a part of a prompt in tokens."""
        return 1 + sum(self.count(words) for _, words in spans)

    def settle(self) -> tuple[int, tuple[float, ...], tuple[str, ...]]:
        """The tokens, mean features and warnings since the last call, as if nothing were kept."""
        used, self._used = self._used, {}
        shared = {prompt[0] for prompt, jointly in used if not jointly}
        spans = [q.spans + (before if jointly else ()) for (before, q), jointly in used]
        features = mean_features(reply.features for reply in used.values())
        return sum(map(self.size, [*shared, *spans])), features, self.take_warnings()

    def _logits(self, prompt: Prompt, jointly: bool) -> tuple[float, ...]:
        self._run(prompt[0], [prompt[1]], jointly)
        return self._used.setdefault((prompt, jointly), self._replies[prompt, jointly]).logits

    def _run(self, shared: Spans, questions: Sequence[Question], jointly: bool) -> None:
        if not (new := [q for q in questions if ((shared, q), jointly) not in self._replies]):
            return
        if (size := max(self.size(question.spans) for question in new)) > QUESTION_TOKENS:
            raise InputTooLongError(
                f"The question takes {size} tokens, and this model reads {QUESTION_TOKENS}. "
                "Shorten the question or its descriptions."
            )
        read = self._runtime.read_jointly if jointly else self._runtime.read_apart
        for question, reply in zip(new, read(shared, new, self._features), strict=True):
            self._replies[(shared, question), jointly] = reply


def all_of(odds: Iterable[float]) -> float:
    """The log-odds that several things all hold, from those of each: a soft minimum."""
    total = math.fsum(log_sum((0.0, -SHARPNESS * each)) for each in odds)
    return (-total - math.log(-math.expm1(-max(total, 1e-13)))) / SHARPNESS


def any_of(odds: Iterable[float]) -> float:
    """The log-odds that at least one holds."""
    return -all_of(-each for each in odds)
