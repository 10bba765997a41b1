"""Tokenized examples as a file, and as padded batches."""

import json
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np

from calibration.rows import REAL_TRAINING_TASKS

Term = tuple[int, int, int]
"""A question's segment, and two bit masks over the labels: those on offer, and the right ones."""

SHARES = {
    "plan": 7,
    "checked plan": 2.5,
    "short plan": 0.4,
    "contrast": 28,
    "no contrast": 1,
    "whole": 2,
    "shared": 14,
    "joint claims": 11,
    "shared claims": 11,
    "public": 3,
    "real": 9,
    "short": 3.5,
    "options": 2,
    "weak": 32,
    "off topic": 3,
}
"""Of a sample's tokens. Two texts that differ in the deciding detail teach most for a token."""
_CHEAP = {"shared": 35, "shared claims": 40, "public": 150, "real": 330}
"""Tokens for a label. What costs more is sampled less often."""
_SOUND = 0b1001
"""The labels "yes" and "none"."""
_SORTED_TOGETHER = 120
"""Packs are sorted by length within this many batches of the shuffled data."""


@dataclass(frozen=True)
class Pack:
    """One shared part with its questions: one row of a batch."""

    task: str
    unit: int
    """Packs of one unit differ in little but their label, so they are batched together."""
    shared: int
    terms: Sequence[Term]
    joint: bool = False
    """The shared part sees its one question."""
    all_right: bool = True
    """Otherwise some term is not as marked, and nobody said which."""
    written: int | None = None
    """The segment that the model should write, in place of a label."""


@dataclass
class Packs:
    """Packs, and the segments of tokens to which they refer by number."""

    packs: list[Pack]
    segments: list[np.ndarray]
    """Each has two rows: ids and roles."""
    labels: list[int]
    """The token of each bit."""

    def length(self, pack: Pack) -> int:
        """Its tokens."""
        return sum(self.segments[n].shape[1] for n in (pack.shared, *(t[0] for t in pack.terms)))

    def save(self, path: Path) -> None:
        """Write an .npz file."""
        np.savez_compressed(
            path,
            tokens=np.concatenate(self.segments, axis=1).astype(np.uint16),
            ends=np.cumsum([segment.shape[1] for segment in self.segments]),
            packs=np.frombuffer(
                json.dumps([[*vars(p).values()] for p in self.packs]).encode(), np.uint8
            ),
            labels=self.labels,
        )

    @classmethod
    def load(cls, path: Path) -> "Packs":
        """Read what ``save`` wrote."""
        with np.load(path) as file:
            packs = [Pack(*fields) for fields in json.loads(file["packs"].tobytes())]
            segments = np.split(file["tokens"], file["ends"][:-1], axis=1)
            return cls(packs, segments, file["labels"].tolist())

    def sample(self, tokens: int, chance: random.Random, plans: float = 1) -> "Packs":
        """About this many tokens, for a short stage. ``plans`` multiplies the share of plans."""
        units = [list(same) for _, same in groupby(self.packs, lambda pack: pack.unit)]
        chance.shuffle(units)
        shares = {kind: share * (plans if "plan" in kind else 1) for kind, share in SHARES.items()}
        left = {kind: tokens * share / sum(shares.values()) for kind, share in shares.items()}
        chosen: list[Pack] = []
        for unit in units:
            if left[kind := _kind(unit)] > 0:
                few = self._few(unit, kind, chance)
                cost, labels = sum(map(self.length, few)), sum(len(pack.terms) for pack in few)
                if cost * chance.random() < _CHEAP.get(kind, 250) * labels:
                    chosen += few
                    left[kind] -= cost
        return Packs(chosen, self.segments, self.labels)

    def _few(self, unit: list[Pack], kind: str, chance: random.Random) -> list[Pack]:
        """The packs of a unit that differ most in their label, and least otherwise."""
        if not unit[0].joint or len(unit) == 1:
            return chance.sample(unit, min(2, len(unit)))
        claims = "claims" in unit[0].task and kind != "whole"
        sides = [[p for p in unit if bool(p.terms[0][2] & _SOUND) == s] for s in (False, True)]
        if not all(sides):
            return chance.sample(unit, 1 if claims else 2)
        fault = chance.choice(sides[0])
        twin = max(sides[1], key=lambda pack: self._likeness(pack, fault))
        others = [pack for pack in sides[1] if pack is not twin and claims]
        return [fault, twin, *chance.sample(others, min(1, len(others)))]

    def _likeness(self, *pair: Pack) -> float:
        one, other = (
            {int(n) for at in (pack.shared, pack.terms[0][0]) for n in self.segments[at][0]}
            for pack in pair
        )
        return len(one & other) / len(one | other)

    def batches(self, tokens: int, chance: random.Random) -> Iterator[list[Pack]]:
        """One pass in shuffled batches of about this many tokens."""
        units = [
            (max(map(self.length, unit)), unit)
            for unit in (list(same) for _, same in groupby(self.packs, lambda pack: pack.unit))
        ]
        chance.shuffle(units)
        ends = np.cumsum([length * len(unit) for length, unit in units]) // (
            _SORTED_TOGETHER * tokens
        )
        for _, near in groupby(zip(ends, units, strict=True), lambda pair: pair[0]):
            batches: list[list[Pack]] = [[]]
            # Those that write are kept apart, since the decoder is padded to the longest answer.
            ordered = sorted((u for _, u in near), key=lambda u: (u[1][0].written is None, u[0]))
            longest = 0
            for length, unit in ordered:
                for pack in unit:
                    if (len(batches[-1]) + 1) * max(longest, length) > tokens and batches[-1]:
                        batches.append([])
                        longest = 0
                    batches[-1].append(pack)
                    longest = max(longest, length)
            chance.shuffle(batches)
            yield from batches

    def pad(self, packs: Sequence[Pack]) -> dict[str, np.ndarray]:
        """A batch as arrays. An ``owner`` is 0 for the shared part, and counts the questions."""
        answers = [
            len(p.terms) if p.written is None else self.segments[p.written].shape[1] for p in packs
        ]
        width, steps = -(-max(map(self.length, packs)) // 8) * 8, max(answers)
        batch = {name: np.zeros((len(packs), width), np.int64) for name in ("ids", "roles", "at")}
        batch["owner"] = np.full((len(packs), width), -1)
        for name in ("last", "asker", "step", "offered", "right"):
            batch[name] = np.zeros((len(packs), steps), np.int64)
        batch["next"] = np.full((len(packs), steps), -100)
        for row, pack in enumerate(packs):
            end, shared = 0, self.segments[pack.shared].shape[1]
            for owner, number in enumerate((pack.shared, *(term[0] for term in pack.terms))):
                ids, roles = self.segments[number]
                span = row, slice(end, end := end + len(ids))
                batch["ids"][span], batch["roles"][span], batch["owner"][span] = ids, roles, owner
                batch["at"][span] = np.arange(len(ids)) + (shared if owner else 0)
            span = row, slice(answers[row])
            if pack.written is None:
                batch["asker"][span] = np.arange(1, answers[row] + 1)
                _, batch["offered"][span], batch["right"][span] = zip(*pack.terms, strict=True)
            else:
                written = self.segments[pack.written][0]
                batch["asker"][span], batch["step"][span] = 1, np.arange(len(written))
                batch["next"][span], batch["last"][span] = written, [0, *written[:-1]]
        batch["real"] = np.array([pack.task.startswith(REAL_TRAINING_TASKS) for pack in packs])
        batch["joint"] = np.array([pack.joint for pack in packs])
        batch["all_right"] = np.array([pack.all_right for pack in packs])
        return batch


def _kind(unit: Sequence[Pack]) -> str:
    pack, task = unit[0], unit[0].task
    if pack.written is not None:
        own = "short plan" if task.startswith("short") else "plan"
        return "checked plan" if "checked" in task else own
    if task.startswith("weak"):
        return "weak"
    if task == "off topic":
        return task
    if task.startswith("short"):
        return "options" if "options" in task else "short"
    if not task.startswith(("scenario", "generated")):
        return "real" if task.startswith(REAL_TRAINING_TASKS) else "public"
    if "claims" in task and "whole" not in task:
        return "joint claims" if pack.joint else "shared claims"
    if not pack.joint:
        return "shared"
    if pack.terms[0][2] == unit[-1].terms[0][2]:
        return "no contrast"
    return "whole" if "whole" in task else "contrast"
