"""The rows of a task, by its name: our own data, or a file in the folder of public data."""

from collections.abc import Iterator
from pathlib import Path

from calibration.rows import CONTRASTS, DATA, Row, find, group_number, read_rows
from calibration.scenarios import MARK, Scenario, all_scenarios
from localjudge.readout.conditions.plan import IS_SUPPORTED

FILES = {
    "assertions": DATA / "assertions.jsonl",
    **{name: DATA / "contrasts" / f"{name}.jsonl" for name in CONTRASTS},
}


def _rubrics(scenario: Scenario) -> Iterator[tuple[str, str, list[str]]]:
    for rubric in scenario.rubrics:
        yield rubric.words, rubric.form, [*map(rubric.label, range(len(scenario.texts)))]


def _grounding(scenario: Scenario) -> Iterator[tuple[str, str, list[str]]]:
    yield IS_SUPPORTED, "grounding", [*map(scenario.supported, scenario.texts)]


def _code(scenario: Scenario) -> Iterator[tuple[str, str, list[str]]]:
    if all("```" in text for text in scenario.texts):
        yield from _rubrics(scenario)


DERIVED = {"scenario-rubrics": _rubrics, "scenario-grounding": _grounding, "scenario-code": _code}
OURS = (*FILES, *DERIVED)


def task_rows(task: str, data: Path | None, split: str, limit: int | None = None) -> list[Row]:
    """The rows of one split, in a fixed shuffled order. ``data`` holds those that are not ours."""
    if task in DERIVED:
        rows = [row for scenario in all_scenarios(split) for row in _pairs(task, scenario)]
        return sorted(rows, key=lambda row: group_number(row.fields["id"][:-1]))[:limit]
    if task in FILES:
        return read_rows(FILES[task], split, limit)
    if data is None:
        raise ValueError(f"The task {task} is not one of {OURS}, so it needs --data.")
    return read_rows(find(data, task), split, limit)


def named_rows(named: str, data: Path | None, split: str) -> tuple[str, list[Row]]:
    """The task and the rows that a command line names as TASK or TASK=ROWS."""
    task, _, limit = named.partition("=")
    return task, task_rows(task, data, split, int(limit) if limit else None)


def _pairs(task: str, scenario: Scenario) -> Iterator[Row]:
    """For each criterion, one text that meets it and one that does not."""
    context = {
        "given": scenario.conversation,
        "sources": scenario.sources or None,
        "reference": scenario.reference or None,
    }
    for number, (criterion, form, labels) in enumerate(DERIVED[task](scenario)):
        for side in "yn" if {"y", "n"} <= {*labels} else "":
            texts = [t for t, label in zip(scenario.texts, labels, strict=True) if label == side]
            name = f"{scenario.group}-{number}{side}"
            text = MARK.sub("", texts[group_number(name) % len(texts)])
            own = {"id": name, "task": task, "group": scenario.group, "split": scenario.split}
            asked = {"type": "yes_no", "form": form, "criterion": criterion, "label": side == "y"}
            yield Row(own | asked | context | {"text": text})
