"""Collect examples as the very prompts that the readout puts to the model."""

import json
import random
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import count
from pathlib import Path

import numpy as np

from calibration.training.packs import Pack, Packs, Term
from localjudge.engine.onnx_t5.tokens import Vocabulary
from localjudge.engine.spans import Question, Role, Spans
from localjudge.readout.conditions import prompts
from localjudge.readout.conditions.plan import NOTHING, Condition, line_prompts, lines, read_plan
from localjudge.readout.spelling import spell

LABELS = (*prompts.CLAIM_LABELS, *prompts.LETTERS)
ROW = 1500
"""The most tokens in a pack."""

Asked = tuple[Question, tuple[int, ...]]
"""A question, and the places of the labels that are right."""


def yes_no(words: str, holds: bool, yes: str = "", no: str = "") -> Asked:
    """A condition with its label."""
    return prompts.yes_no(words, yes, no), (0 if holds else 1,)


class Examples:
    """Packs while they are being collected."""

    def __init__(self, base: Path, seed: int) -> None:
        pieces = json.loads((base / "tokenizer.json").read_bytes())["model"]["vocab"]
        self._vocabulary = Vocabulary(pieces)
        self._vocabulary.ids = cache(self._vocabulary.ids)
        can_read = cache(self._vocabulary.can_read)
        self._spell = cache(lambda text: spell(text, can_read))
        self._ids = cache(lambda text: self._vocabulary.ids(self._spell(text).text))
        self._numbers: dict[Spans, int] = {}
        self._units = count()
        self.data = Packs([], [], [self._vocabulary.ids(label)[0] for label in LABELS])
        self.chance = random.Random(seed)

    def count(self, text: str) -> int:
        """The length of a text in tokens."""
        return len(self._ids(text))

    def fits(self, shared: Spans) -> bool:
        """Whether the readout would show all of this at once."""
        readable = not any(self._spell(words).refusal for _, words in shared)
        return readable and sum(self.count(words) for _, words in shared) <= prompts.SHARED_TOKENS

    def jointly(self, task: str, alike: Iterable[tuple[Spans, Asked]]) -> None:
        """Examples in which the shared part sees the question. They are batched together."""
        unit = next(self._units)
        for shared, asked in alike:
            if self.fits(shared):
                self._add(Pack(task, unit, self._segment(shared), [self._term(asked)], joint=True))

    def apart(
        self, task: str, alike: Iterable[tuple[Spans, Sequence[Asked]]], all_right: bool = True
    ) -> None:
        """Shared parts, each read once for its questions."""
        unit = next(self._units)
        for shared, questions in alike:
            if not (questions and self.fits(shared)):
                continue
            terms = [*dict.fromkeys(map(self._term, questions))]
            whole = Pack(task, unit, self._segment(shared), terms, all_right=all_right)
            rows = 1 if not all_right or self.data.length(whole) <= ROW else 3
            for first in range(min(rows, len(terms))):
                self._add(Pack(task, unit, whole.shared, terms[first::rows], all_right=all_right))

    def plan(self, task: str, criterion: str, anchored: Sequence[tuple[int, Condition]]) -> None:
        """What to write for each line. Each condition comes with its place in the criterion."""
        starts = [start for start, _ in lines(criterion)]
        ends = zip([0, *starts[1:]], [*starts[1:], len(criterion)], strict=True)
        by_line = [[c for at, c in anchored if start <= at < end] for start, end in ends]
        written = ["\n".join(c.written() for c in own) or NOTHING for own in by_line]
        if not read_plan(criterion, written):
            return
        asked = zip(line_prompts(criterion), written, by_line, strict=True)
        for (shared, question), words, own in asked:
            name = f"{task}, checked" if any(c.check for c in own) else task
            term, target = (self._segment(question), 0, 0), self._segment(((Role.PROMPT, words),))
            self._add(
                Pack(name, next(self._units), self._segment(shared), [term], True, True, target)
            )

    def _add(self, pack: Pack) -> None:
        if self.data.length(pack) <= (prompts.JOINT_TOKENS + 60 if pack.joint else ROW):
            self.data.packs.append(pack)

    def _term(self, asked: Asked) -> Term:
        question, right = asked
        bits = [1 << LABELS.index(label) for label in question.labels]
        return self._segment(question.spans), sum(bits), sum(bits[place] for place in right)

    def _segment(self, spans: Spans) -> int:
        if spans not in self._numbers:
            self._numbers[spans] = len(self.data.segments)
            spelled = tuple((role, self._spell(words).text) for role, words in spans)
            self.data.segments.append(self._vocabulary.encode(spelled).astype(np.uint16))
        return self._numbers[spans]
