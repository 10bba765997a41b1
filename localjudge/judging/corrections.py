"""A file of labels that overrules the judge, for exactly the inputs and criteria in it."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

from localjudge.backends.cache import digest
from localjudge.calibration import criterion_key
from localjudge.judging.events import warn
from localjudge.values.answers import RawLogits, YesNoAnswer
from localjudge.values.characters import as_text, composed
from localjudge.values.messages import numbered_calls
from localjudge.values.questions import Question, YesNo
from localjudge.values.state import Message, State
from localjudge.values.verdicts import Status, Verdict

# In JSON, a run of spaces, tabs and line ends.
_SPACE = re.compile(r"(?:\s|\\[nrt])+")


@dataclass(frozen=True)
class Corrections:
    """The yes/no labels of a file, as it was when the judge was made."""

    path: Path
    labels: Mapping[str, Mapping[str, tuple[int, str]]] = field(repr=False, hash=False)
    """By the two hashes of an input with its criterion, the label and its place in the file."""

    def apply(self, state: State, question: YesNo, verdict: Verdict) -> Verdict:
        """The verdict, or its correction if a label says otherwise."""
        look, exact = _keys(state, question)
        if not (alike := self.labels.get(look)):
            return verdict
        label, where = alike.get(exact) or next(iter(alike.values()))
        status: Status = "pass" if bool(label) == verdict.expected else "fail"
        if verdict.status == status:
            return verdict
        if exact not in alike:
            doubt = (
                f"The correction at {where} was not applied: its input differs from this one in "
                "its reference, in the criterion's context or definitions, or in white space, line "
                "ends or the form of an accent. Copy the row from a CSV report."
            )
            warn(doubt)
            warned = replace(verdict.answer, warnings=(*verdict.warnings, doubt))
            return replace(verdict, answer=warned)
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
def _read(path: Path, content_hash: bytes) -> Corrections:
    """Each test has a judge of its own, so the rows are read only when the content changes."""
    from localjudge.labels import COLUMNS, NAMES_A_CHECK, read_labels
    from localjudge.tables import read_rows

    labels: dict[str, dict[str, tuple[int, str]]] = {}
    if all("label" in r and not r.word("label") for r in read_rows(path, COLUMNS)):
        return Corrections(path, labels)
    examples = read_labels(path)
    for note in examples.notes:
        if note.startswith(NAMES_A_CHECK):
            warn(f"In {path.name}: {note}")
    for example in examples:
        where = example.where.replace(str(path), path.name)
        look, exact = _keys(example.state, example.question)
        label, first = labels.setdefault(look, {}).setdefault(exact, (example.label, where))
        if label != example.label:
            raise ValueError(f"The corrections contradict each other: {first} and {where}.")
    return Corrections(path, labels)


def _keys(state: State, question: Question) -> tuple[str, str]:
    """A hash of what is easily copied from a failure, and one of the whole input."""
    # A sheet may write a question as one user message, and loses space around a text.
    text = state.text.strip() if isinstance(state.text, str) else state.text
    given = state.given
    if isinstance(given, str):
        given = (Message("user", given),) if given.strip() else None
    data = replace(state, text=text, given=given).keyed()
    data["given"] = numbered_calls(given) if given else None
    exact = json.dumps([data, question.kind, criterion_key(question)], ensure_ascii=False)
    data.pop("reference", None)
    look = json.dumps([data, as_text(question.instructions).split()], ensure_ascii=False)
    return digest(_SPACE.sub(" ", composed(look))).hex(), digest(exact).hex()
