"""T5's vocabulary with the characters that it lacked, and its classes of distance."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from localjudge.engine.spans import Role, Spans

START, END, UNKNOWN = range(3)
SPARE = "\n\t{}`<\\^~"
"""They take the place of T5's first sentinels. A tab stands for one level of indentation."""
FIRST_SPARE = 32_000
FIRST_ROLE = 32_100
"""The embeddings of the roles are kept in rows that T5 never used."""
_SPACE = "\N{LOWER ONE EIGHTH BLOCK}"
_DEEPEST = 6
_UNKNOWN_SCORE = -100.0
_BUCKET_STARTS = (12, 16, 23, 32, 46, 64, 91)


Tokens: TypeAlias = NDArray[np.int64]
"""Two rows: the ids and the roles."""


class Vocabulary:
    """Text to tokens and back. It keeps line breaks, paragraphs and indentation.

    ``pieces`` are those of T5's unigram model with their scores. No text spells a control token.
    """

    def __init__(self, pieces: Sequence[tuple[str, float]]) -> None:
        self._pieces = [*pieces[:FIRST_SPARE], *((character, -8.0) for character in SPARE)]
        self._ids_of = {piece: n for n, (piece, _) in enumerate(self._pieces) if n > UNKNOWN}
        self._longest = max(map(len, self._ids_of))
        self._word = lru_cache(2**15)(self._likeliest)
        self.ids = lru_cache(256)(self._ids)

    def _likeliest(self, word: str) -> tuple[int, ...]:
        """The pieces of a word whose scores have the highest sum."""
        best = [(0.0, 0, START)]
        for end in range(1, len(word) + 1):
            found = (best[-1][0] + _UNKNOWN_SCORE, end - 1, UNKNOWN)
            for start in range(max(0, end - self._longest), end):
                token = self._ids_of.get(word[start:end])
                if token and (score := best[start][0] + self._pieces[token][1]) > found[0]:
                    found = (score, start, token)
            best.append(found)
        tokens, end = [], len(word)
        while end:
            _, end, token = best[end]
            tokens.append(token)
        return tuple(reversed(tokens))

    def _ids(self, text: str) -> tuple[int, ...]:
        ids: list[int] = []
        text = re.sub(r"\n(?:[ \t]*\n){2,}", "\n\n", unicodedata.normalize("NFKC", text))
        for line in text.expandtabs(4).split("\n"):
            if words := line.split():
                indent = len(line) - len(line.lstrip(" "))
                ids += [FIRST_SPARE + SPARE.index("\t")] * min((indent + 2) // 4, _DEEPEST)
                ids += [token for word in words for token in self._word(_SPACE + word)]
            ids.append(FIRST_SPARE + SPARE.index("\n"))
        return tuple(ids[:-1])

    def can_read(self, character: str) -> bool:
        """Whether the character reaches the model."""
        return UNKNOWN not in self.ids(character)

    def encode(self, spans: Spans) -> Tokens:
        """The tokens of one part of a prompt, with the end token."""
        ids = [*(self.ids(text) for _, text in spans), (END,)]
        roles = np.repeat([*(role.value for role, _ in spans), Role.PROMPT.value], [*map(len, ids)])
        return np.stack([np.fromiter(chain(*ids), np.int64), roles])

    def decode(self, ids: Iterable[int]) -> str:
        """The text that the model wrote."""
        pieces = (self._pieces[token][0] for token in ids if UNKNOWN < token < len(self._pieces))
        return "".join(pieces).replace(_SPACE, " ").replace("\n ", "\n").strip()


def encoder_buckets(offsets: NDArray[np.int64]) -> NDArray[np.int64]:
    """T5's classes of distance, for a key that is this many tokens after its query."""
    distance = abs(offsets)
    buckets: NDArray[np.int64] = np.minimum(distance, 8) + np.digitize(distance, _BUCKET_STARTS)
    return buckets + 16 * (offsets > 0)


def decoder_buckets(distance: NDArray[np.int64]) -> NDArray[np.int64]:
    """The same in the decoder, for a key that is this many tokens before its query."""
    far = 16 + (np.log(np.maximum(distance, 16) / 16) / np.log(8) * 16).astype(np.int64)
    return np.where(distance < 16, distance, np.minimum(far, 31))
