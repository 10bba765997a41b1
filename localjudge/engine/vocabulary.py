"""Text to tokens, such that a user's text never becomes a control token, and labels to logits."""

import ctypes
import math
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from localjudge.engine import LabelLogits
from localjudge.engine.native import USE_ANOTHER, Weights, llama
from localjudge.values.errors import ModelError, UnreadableInputError

# llama.cpp's pre-tokenizers recurse once a character, and its search for user-defined tokens is
# quadratic, so it never sees more than this many characters at once.
_CHUNK = 2000
_FEATURES = 1024
_LAST_WORD_END = re.compile(r".*\S(?= \S)", re.DOTALL)
_RESERVED = (
    llama.LLAMA_TOKEN_ATTR_CONTROL
    | llama.LLAMA_TOKEN_ATTR_USER_DEFINED
    | llama.LLAMA_TOKEN_ATTR_UNUSED
)
_SPACE = "\N{LOWER ONE EIGHTH BLOCK}"

Logits = NDArray[np.float32]
"""For each token of the vocabulary, its logit of coming next."""


class Vocabulary:
    """A model's tokenizer. A token that the model lacks is negative."""

    def __init__(self, weights: Weights) -> None:
        self._handle = llama.llama_model_get_vocab(weights.handle)
        self._type = llama.llama_vocab_type(self._handle)
        if self._type == llama.LLAMA_VOCAB_TYPE_NONE:
            raise ModelError(f"{weights.path} has no tokenizer. {USE_ANOTHER}")
        self.bos: int = llama.llama_vocab_bos(self._handle)
        self.eos: int = llama.llama_vocab_eos(self._handle)
        self.wants_bos: bool = llama.llama_vocab_get_add_bos(self._handle) and self.bos >= 0
        self._attributes = cache(lambda token: llama.llama_vocab_get_attr(self._handle, token))
        self._alphabet = self._limited_alphabet()
        self._adds_space = self._spell(self._native("a")).startswith(b" ")

    def plain(self, text: str, *, continues: bool = False) -> list[int]:
        """The tokens of a user's text. If it ``continues`` other text, no space is put first."""
        tokens: list[int] = []
        for index, chunk in enumerate(_chunks(text)):
            tokens += self._without_reserved(chunk, continues or index > 0)
        return tokens

    def markup(self, text: str, *, continues: bool = False) -> list[int]:
        """The tokens of a template's own text, in which special tokens count."""
        return self._tokens(text, continues, special=True)

    def can_read(self, character: str) -> bool:
        """Whether the character reaches the model. White space may reach it as a plain space."""
        if character.isspace():
            return True
        try:
            tokens = self.plain(character)
        except UnreadableInputError:
            return False
        if any(self.is_unknown(token) for token in tokens):
            return False
        spelled = self._spell(tokens)
        if self._type == llama.LLAMA_VOCAB_TYPE_BPE:
            # A byte that the vocabulary lacks is dropped without an unknown token.
            return bool(spelled.strip()) and "\ufffd" not in (
                spelled.decode(errors="replace").replace(character, "")
            )
        return bool(spelled.strip())

    def is_control(self, text: str) -> bool:
        """Whether a template's text is one reserved token, which ``plain`` never gives."""
        return any(self._is_reserved(t) and self.name(t) == text for t in self.markup(text))

    def is_unknown(self, token: int) -> bool:
        """Whether the token stands for text that the vocabulary cannot spell."""
        return bool(self._attributes(token) & llama.LLAMA_TOKEN_ATTR_UNKNOWN)

    def is_blank(self, token: int) -> bool:
        """Whether the token is only white space."""
        return self._spell([token]).isspace()

    def ends(self, token: int) -> bool:
        """Whether the token ends the model's turn, or is otherwise no part of what it says."""
        return llama.llama_vocab_is_eog(self._handle, token) or self._is_reserved(token)

    def text(self, tokens: list[int]) -> str:
        """What the tokens spell."""
        return self._spell(tokens).decode(errors="replace")

    def name(self, token: int) -> str:
        """The token as the vocabulary lists it, or nothing if the model lacks it."""
        if token < 0:
            return ""
        return str(llama.llama_vocab_get_text(self._handle, token).decode(errors="replace"))

    def _without_reserved(self, text: str, continues: bool) -> list[int]:
        """Tokenize, cutting the text inside whatever spells a reserved token."""
        tokens = self._tokens(text, continues, special=False)
        reserved = next((token for token in tokens if self._is_reserved(token)), None)
        if reserved is None:
            return tokens
        if len(text) == 1:
            raise UnreadableInputError(
                f"The model reads {text!r} only as a control token. Remove it from the text."
            )
        name = self.name(reserved)
        cuts = [found.start() + 1 for found in re.finditer(re.escape(name), text)]
        # The name is absent where the tokenizer made it by normalizing, as from full-width forms.
        cuts = [cut for cut in cuts if cut < len(text)] or [len(text) // 2]
        tokens = []
        for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True):
            tokens += self._without_reserved(text[start:end], continues or start > 0)
        return tokens

    def _is_reserved(self, token: int) -> bool:
        attributes = self._attributes(token)
        if not attributes & _RESERVED or self.is_unknown(token):
            return False
        if attributes & llama.LLAMA_TOKEN_ATTR_CONTROL:
            return True
        # Some vocabularies define their indents, line breaks or digits this way.
        name = self.name(token).replace(_SPACE, " ")
        return len(name) > 1 and not name.isspace()

    def _tokens(self, text: str, continues: bool, *, special: bool) -> list[int]:
        if continues and self._adds_space and text:
            if text.startswith(" ") and text != " " and self._type != llama.LLAMA_VOCAB_TYPE_BPE:
                return self._native(text[1:], special)
            if self._type != llama.LLAMA_VOCAB_TYPE_UGM:
                # The added space goes to a line break, which is then taken off.
                anchor, anchored = self._native("\n"), self._native("\n" + text, special)
                if anchored[: len(anchor)] == anchor:
                    return anchored[len(anchor) :]
        return self._native(text, special)

    def _native(self, text: str, special: bool = False) -> list[int]:
        if self._alphabet is not None and (missing := set(text) - self._alphabet):
            raise UnreadableInputError(
                f"The model has no token for {min(missing)!r}. Remove it, or use another model."
            )
        try:
            data = text.encode()
        except UnicodeEncodeError as error:
            raise UnreadableInputError(
                f"The text holds the lone surrogate {text[error.start]!r}, which is not a "
                "character. It was probably decoded with the wrong encoding: decode it again."
            ) from None
        count = -(len(data) + 2)
        while count < 0:
            tokens = (llama.llama_token * -count)()
            count = llama.llama_tokenize(
                self._handle, data, len(data), tokens, len(tokens), False, special
            )
        return list(tokens[:count])

    def _spell(self, tokens: list[int]) -> bytes:
        spelled = b""
        for token in tokens:
            count = -64
            while count < 0:
                piece = ctypes.create_string_buffer(-count)
                count = llama.llama_token_to_piece(self._handle, token, piece, len(piece), 0, True)
            spelled += piece.raw[:count]
        return spelled

    def _limited_alphabet(self) -> frozenset[str] | None:
        """The characters of a SentencePiece vocabulary with no byte tokens. Any other aborts."""
        if self._type != llama.LLAMA_VOCAB_TYPE_SPM:
            return None
        missing_bytes = {f"<0x{byte:02X}>" for byte in range(256)}
        characters = set()
        for token in range(llama.llama_vocab_n_tokens(self._handle)):
            name = self.name(token)
            missing_bytes.discard(name)
            if not missing_bytes:
                return None
            if len(name) == 1 and name != "\ufffd":
                characters.add(name.replace(_SPACE, " "))
        return frozenset(characters)


def _chunks(text: str) -> Iterator[str]:
    """Cut before a space between words, where tokenizers cut too, or else inside a long run."""
    start = 0
    while len(text) - start > _CHUNK:
        word = _LAST_WORD_END.match(text, start, start + _CHUNK)
        end = word.end() if word else start + _CHUNK
        yield text[start:end]
        start = end
    yield text[start:]


def _features(logits: Logits) -> tuple[float, ...]:
    """The logits of evenly spaced tokens, less their mean. Users' heads are fitted to these.

    Logits are a linear image of the last hidden state. Unlike llama.cpp's embeddings they come
    with every pass of every model, and so change no schedule and no probability.
    """
    places = np.arange(_FEATURES) * len(logits) // _FEATURES
    values = np.nan_to_num(logits[places].astype(np.float64), posinf=0, neginf=0)
    return tuple((values - values.mean()).tolist())


def log_probabilities(logits: Logits, model: Path) -> NDArray[np.float64]:
    """For each token of the vocabulary, its log-probability of coming next."""
    values = logits.astype(np.float64)
    # Minus infinity is allowed here: it is how some models rule a token out.
    if not np.isfinite(highest := values.max()):
        raise ModelError(
            f"{model} gave logits that are not finite numbers. Its weights are damaged "
            "or overflow: download it again, or use another quantization."
        )
    values -= highest
    with np.errstate(under="ignore"):
        values -= np.log(np.exp(values).sum())
    return values


Opening = tuple[int, ...]
"""A spelling's first token, or the bare space that must come first and the token after it."""


def resolve_labels(vocabulary: Vocabulary, labels: Sequence[Sequence[str]]) -> list[list[Opening]]:
    """For each label, the distinct openings of its spellings."""
    owners: dict[Opening, int] = {}
    for index, spellings in enumerate(labels):
        if not spellings or not all(spelling.strip() for spelling in spellings):
            raise ValueError(f"A label needs spellings that are not blank, not {spellings!r}.")
        for spelling in spellings:
            for opening in _openings(vocabulary, spelling.strip()):
                if (owner := owners.setdefault(opening, index)) != index:
                    raise ModelError(
                        f"The model cannot tell the labels {labels[owner][0]!r} and {spelling!r} "
                        f"apart: both begin with the token {vocabulary.name(opening[-1])!r}. "
                        "Use labels that begin differently, or another model."
                    )
    return [
        sorted(opening for opening, owner in owners.items() if owner == index)
        for index in range(len(labels))
    ]


def measure(
    labels: list[list[Opening]],
    model: Path,
    tokens: int,
    next_logits: Logits,
    read_on: Callable[[Sequence[int]], Logits],
) -> LabelLogits:
    """Each label's log-probability after a prompt. ``read_on`` gives the logits after more."""
    first = log_probabilities(next_logits, model)
    openings = [opening for label in labels for opening in label]
    values = {opening: float(first[opening[0]]) for opening in openings}
    if spaced := [opening for opening in openings if len(opening) == 2]:
        second = log_probabilities(read_on(spaced[0][:1]), model)
        for opening in spaced:
            values[opening] += float(second[opening[1]])
    with np.errstate(all="ignore"):
        logits = tuple(
            float(np.logaddexp.reduce([values[opening] for opening in label])) for label in labels
        )
    if not all(map(math.isfinite, logits)):
        raise ModelError("The model gave a label a logit that is not finite. Use another model.")
    return LabelLogits(logits, tokens, _features(next_logits))


def _openings(vocabulary: Vocabulary, spelling: str) -> list[Opening]:
    ways = [vocabulary.plain(text, continues=True) for text in (spelling, " " + spelling)]
    openings = [tuple(way[:1]) for way in ways if way and not vocabulary.is_blank(way[0])]
    # T5 has no one token for a word such as "X": it says a bare space, and then the letter.
    openings = openings or [tuple(way[:2]) for way in ways if len(way) > 1]
    if not openings or any(vocabulary.is_unknown(opening[-1]) for opening in openings):
        raise ModelError(
            f"The model cannot spell the label {spelling!r}. Use another label or another model."
        )
    return openings
