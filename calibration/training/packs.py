"""Tokenized examples as a file, and as padded batches."""

import json
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np

Term = tuple[int, int, int]
"""A question's segment, and two bit masks over the labels: those on offer, and the right ones."""

SHARES = {
    "plan": 6,
    "checked plan": 3.5,
    "short plan": 0.7,
    "contrast": 34,
    "no contrast": 2,
    "whole": 4,
    "shared": 11,
    "joint claims": 7,
    "shared claims": 10,
    "public": 7,
    "short": 3,
    "options": 1.5,
}
"""Of a sample's tokens. Two texts that differ in the deciding detail teach most for a token."""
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
                # A joint unit begins with a yes and ends with a no.
                pair = [unit[0], unit[-1]] if unit[0].joint else chance.sample(unit, len(unit))
                chosen += (pair := pair[: min(2, len(unit))])
                left[kind] -= sum(map(self.length, pair))
        return Packs(chosen, self.segments, self.labels)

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
        batch["joint"] = np.array([pack.joint for pack in packs])
        batch["all_right"] = np.array([pack.all_right for pack in packs])
        return batch


def _kind(unit: Sequence[Pack]) -> str:
    pack, task = unit[0], unit[0].task
    if pack.written is not None:
        own = "short plan" if task.startswith("short") else "plan"
        return "checked plan" if "checked" in task else own
    if task.startswith("short"):
        return "options" if "options" in task else "short"
    if not task.startswith(("scenario", "generated")):
        return "public"
    if "claims" in task and "whole" not in task:
        return "joint claims" if pack.joint else "shared claims"
    if not pack.joint:
        return "shared"
    if pack.terms[0][2] == unit[-1].terms[0][2]:
        return "no contrast"
    return "whole" if "whole" in task else "contrast"
