"""A file of labels that overrules the judge, for exactly the inputs and criteria in it."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

from localjudge.calibration import criterion_key
from localjudge.values.answers import RawLogits, YesNoAnswer
from localjudge.values.questions import Question, YesNo
from localjudge.values.state import Message, State
from localjudge.values.verdicts import Status, Verdict


@dataclass(frozen=True)
class Corrections:
    """The yes/no labels of a file, as it was when the judge was made."""

    path: Path
    labels: Mapping[str, tuple[int, str]] = field(repr=False, hash=False)
    """By a hash of the input and the criterion, the label and its place in the file."""

    def apply(self, state: State, question: YesNo, verdict: Verdict) -> Verdict:
        """The verdict, or its correction if a label says otherwise."""
        if (found := self.labels.get(_key(state, question))) is None:
            return verdict
        label, where = found
        status: Status = "pass" if bool(label) == verdict.expected else "fail"
        if verdict.status == status:
            return verdict
        answer = YesNoAnswer(
            float(label),
            explanation=f"Corrected by {where}. The judge's own verdict: {verdict.status}, "
            f"P(yes) {verdict.probability:.2f}.",
            raw=RawLogits((30.0 if label else -30.0,), "correction", certain=True),
            **{name: getattr(verdict, name) for name in ("model", "tokens", "seconds", "cached")},
        )
        return replace(verdict, status=status, answer=answer, overruled=verdict)


def read_corrections(path: Path) -> Corrections:
    """Read a file of labels. It may have none yet."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise ValueError(f"Cannot read the corrections {path}: {error.strerror}.") from error
    return (
        _read(path, hashlib.sha256(content).digest()) if content.strip() else Corrections(path, {})
    )


@lru_cache(maxsize=8)
def _read(path: Path, digest: bytes) -> Corrections:
    """Each test has a judge of its own, so the rows are read only when the content changes."""
    from localjudge.labels import COLUMNS, read_labels
    from localjudge.tables import read_rows

    labels: dict[str, tuple[int, str]] = {}
    if all("label" in r and not r.word("label") for r in read_rows(path, COLUMNS)):
        return Corrections(path, labels)
    for example in read_labels(path):
        where = example.where.replace(str(path), path.name)
        label, first = labels.setdefault(
            _key(example.state, example.question), (example.label, where)
        )
        if label != example.label:
            raise ValueError(f"The corrections contradict each other: {first} and {where}.")
    return Corrections(path, labels)


def _key(state: State, question: Question) -> str:
    """A sheet may write a question as one user message, and loses space around a text."""
    text = state.text.strip() if isinstance(state.text, str) else state.text
    given = state.given
    if isinstance(given, str):
        given = (Message("user", given),) if given.strip() else None
    data = replace(state, text=text, given=given).to_dict()
    return hashlib.sha256(
        json.dumps([data, question.kind, criterion_key(question)]).encode()
    ).hexdigest()
