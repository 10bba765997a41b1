"""Cut text into sentences, pack them into windows, and rank passages for a query by BM25."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence

Count = Callable[[str], int]

_END = re.compile(r"(?<=[.!?])[\"'”)*]* +(?=[\"'“(*]*[^\W_a-z]|[$€£])|(?<=[。\uff01\uff1f])")
_NOT_AN_END = re.compile(
    r"(?:\b(?:Mr|Mrs|Ms|Dr|Prof|St|Mt|Fig|vs|approx|incl|Inc|Ltd|Co|Jr|e\.g|i\.e|al|Jan|Feb|Aug"
    r"|Sept?|Oct|Nov|Dec|U\.S|[A-Z])|^\W*\d+)\.$"
)


def sentences(text: str) -> list[str]:
    """The sentences of a text. A line break always ends one, and no word is dropped."""
    found = []
    for line in text.splitlines():
        start = 0
        for end in _END.finditer(line):
            if not _NOT_AN_END.search(line[max(start, end.start() - 12) : end.start()]):
                found.append(line[start : end.end()])
                start = end.end()
        found.append(line[start:])
    return [sentence.strip() for sentence in found if sentence.strip()]


def pieces(text: str, count: Count, limit: int) -> list[str]:
    """The sentences of a text, with those over ``limit`` tokens cut to fit."""
    return [piece for sentence in sentences(text) for piece in _fit(sentence, count, limit)]


def _fit(sentence: str, count: Count, limit: int) -> Iterator[str]:
    if len(sentence) < 2 or (len(sentence) <= 16 * limit and count(sentence) <= limit):
        yield sentence
        return
    middle, quarter = len(sentence) // 2, len(sentence) // 4
    cut = middle
    for mark in (". ", "; ", ", ", " "):
        if (at := sentence.rfind(mark, quarter, middle + quarter)) > 0:
            cut = at + 1
            break
    for half in (sentence[:cut].strip(), sentence[cut:].strip()):
        yield from _fit(half, count, limit)


def windows(text: str, count: Count, limit: int) -> list[str]:
    """Cover a text with windows of at most ``limit`` tokens.

    Each starts with the last sentence of the one before, so that "It is 40 EUR" is read at least
    once beside the sentence that says what "it" is.
    """
    parts = pieces(text, count, limit // 2)
    sizes = [count(part) + 1 for part in parts]
    packed, start = [], 0
    while start < len(parts):
        end = _reach(sizes, start, limit)
        packed.append("\n".join(parts[start:end]))
        overlap = start + 1 < end < len(parts) and sizes[end - 1] <= limit // 3
        start = end - 1 if overlap else end
    return packed


def _reach(sizes: Sequence[int], start: int, limit: int) -> int:
    end, used = start + 1, sizes[start]
    while end < len(sizes) and used + sizes[end] <= limit:
        used += sizes[end]
        end += 1
    return end


_STEM = 5
_SATURATION = 1.2


def stems(text: str) -> list[str]:
    """The numbers of a text, and the start of each word."""
    words = re.findall(r"[^\W\d_]+|\d+", text.lower())
    return [word if word.isdigit() else word.rstrip("s")[:_STEM] for word in words]


class Index:
    """Passages of about one length, indexed by their ``terms``."""

    def __init__(self, passages: Sequence[str], terms: Callable[[str], list[str]] = stems) -> None:
        self.passages, self._terms = tuple(passages), terms
        self._postings: dict[str, list[tuple[int, int]]] = defaultdict(list)
        for number, passage in enumerate(passages):
            for term, times in Counter(terms(passage)).items():
                self._postings[term].append((number, times))

    def rank(self, query: str) -> list[int]:
        """Every passage's number, best first.

        A term counts for less once a higher passage holds it, so that a claim that joins two
        facts finds both, and not one of them many times.
        """
        weights = self._weights(query)
        best = self._ordered(weights)
        if not best:
            return []
        for term in set(self._terms(self.passages[best[0]])) & weights.keys():
            weights[term] /= 2
        return [best[0], *(number for number in self._ordered(weights) if number != best[0])]

    def scores(self, query: str) -> list[float]:
        """How well each passage matches the query."""
        return self._scores(self._weights(query))

    def _weights(self, query: str) -> dict[str, float]:
        return {
            term: math.log1p(len(self.passages) / len(self._postings[term])) ** 2
            for term in dict.fromkeys(self._terms(query))
            if term in self._postings
        }

    def _scores(self, weights: dict[str, float]) -> list[float]:
        scores = [0.0] * len(self.passages)
        for term, weight in weights.items():
            for number, times in self._postings[term]:
                scores[number] += weight * times / (times + _SATURATION)
        return scores

    def _ordered(self, weights: dict[str, float]) -> list[int]:
        scores = self._scores(weights)
        return sorted(range(len(scores)), key=lambda number: -scores[number])
