"""What the adapters share: a judge and criteria as other tools hold them, a score and a reason."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeAlias

from localjudge.judging.judge import Judge
from localjudge.judging.message import origin, verdict_text
from localjudge.values.characters import printable
from localjudge.values.criteria import Criterion, read_criteria
from localjudge.values.verdicts import Judgment, Verdict

JudgeArgument: TypeAlias = Judge | Mapping[str, Any] | None
CriterionArgument: TypeAlias = str | Criterion | Mapping[str, Any]
CriteriaArgument: TypeAlias = CriterionArgument | Iterable[CriterionArgument]


def open_judge(judge: JudgeArgument) -> Judge:
    """The judge itself, one made from a mapping of its arguments, or the default one."""
    if isinstance(judge, Judge):
        return judge
    if not isinstance(judge, Mapping | None):
        raise TypeError(
            'judge is a Judge, or a mapping of its arguments such as {"threshold": 0.8}, '
            f"not {judge!r}."
        )
    return Judge(**(judge or {}))


def judge_as_data(judge: Judge) -> dict[str, Any]:
    """The arguments that decide a judge's verdicts. An object among them is only described."""
    settings = judge.settings
    chosen = {
        "model": settings.model,
        "threshold": settings.threshold,
        "calibration": None if settings.calibration is True else settings.calibration,
        "corrections": settings.corrections and settings.corrections.path,
        "vision_model": settings.vision_model,
        "fallback_model": settings.fallback_model,
    }
    return {name: _plain(item) for name, item in chosen.items() if item is not None}


def _plain(value: object) -> object:
    if isinstance(value, str | float | bool):
        return value
    return str(value) if isinstance(value, Path) else f"<{type(value).__name__}>"


def criteria_from_data(criteria: CriteriaArgument) -> tuple[Criterion, ...]:
    """Validate one criterion or several. A mapping holds the arguments of a ``Criterion``."""
    if isinstance(criteria, str | Mapping) or not isinstance(criteria, Iterable):
        criteria = [criteria]
    return read_criteria([_criterion(item) for item in criteria])


def _criterion(item: CriterionArgument) -> str | Criterion:
    if not isinstance(item, Mapping):
        return item
    known = [field.name for field in fields(Criterion)]
    if "text" not in item or item.keys() - known:
        raise ValueError(
            f'A criterion has the key "text" and may have {known[1:]}, but this has {list(item)}. '
            "In YAML, put a criterion that contains a colon in quotes."
        )
    return Criterion(**item)


def criteria_as_data(criteria: Iterable[Criterion]) -> list[str | dict[str, Any]]:
    """What ``criteria_from_data`` reads back unchanged."""
    return [item.text if item == Criterion(item.text) else item.to_dict() for item in criteria]


def sources_in(metadata: object, name: str | None) -> object:
    """The sources under this key or attribute of a case's metadata. No name means no sources."""
    if name is None:
        return None
    found = metadata.get(name) if isinstance(metadata, Mapping) else getattr(metadata, name, None)
    if found is None:
        raise ValueError(
            f"The metadata has no {name!r}. Put the sources there, or an empty list for none."
        )
    return found


def as_output(output: object) -> object:
    """A task's output as a text to judge. A bare number or bool is spelt as in JSON."""
    return json.dumps(output) if isinstance(output, int | float) else output


def score(verdicts: Iterable[Verdict]) -> float:
    """The weakest probability of meeting a requirement. An abstention counts as 0."""
    # Tools apply thresholds of their own, and 0.5 would reach the usual one.
    return min(v.pass_probability if _rests_on_its_probability(v) else 0.0 for v in verdicts)


def _rests_on_its_probability(verdict: Verdict) -> bool:
    # A missing text fails even a criterion that it must not satisfy, whose probability is then 1.
    reaches = verdict.pass_probability >= verdict.threshold
    return verdict.status != "abstain" and verdict.passed == reaches


def requirement(verdict: Verdict) -> str:
    """What a report calls the verdict."""
    return verdict.criterion if verdict.expected else f"not: {verdict.criterion}"


def reason(judgment: Judgment, verdicts: Iterable[Verdict] | None = None) -> str:
    """Each verdict with its numbers, and what produced them."""
    shown = judgment.verdicts if verdicts is None else verdicts
    lines = map(verdict_text, shown)
    return printable("\n".join([*lines, origin(judgment.model, judgment.calibration)]))
