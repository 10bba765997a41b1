"""A suite's cases, and the judging of one of them."""

import time
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from localjudge.checks import Check, all_of
from localjudge.checks.base import Need, Target
from localjudge.judging.judge import Judge
from localjudge.reports import Case
from localjudge.reports.model import reported, subject_of
from localjudge.suites.nodes import SuiteError, suggestion
from localjudge.values.errors import CalibrationError, ModelNotInstalledError
from localjudge.values.state import State

# These would be the same for every case, so they stop the run.
FATAL = (ModelNotInstalledError, CalibrationError)

_LISTED_IDS = 8
_SUPPLIED_BY: dict[Need, str] = {
    "workspace": "a `workspace`",
    "messages": "a list of messages as `given`",
    "reference": "a `reference`",
}


@dataclass(frozen=True)
class SuiteCase:
    """A case that is ready to be judged, here or in another process."""

    id: str
    check: Check
    state: State
    workspace: Path | None = None


@dataclass(frozen=True)
class Suite:
    """The chosen cases of a file. One that cannot be read is already a report's error row."""

    path: Path
    name: str
    count: int
    cases: Callable[[], Iterable[SuiteCase | Case]]
    only: tuple[str, ...] = ()
    threshold: float | None = None
    min_pass_rate: float | None = None
    notes: tuple[str, ...] = ()


def make_case(
    name: str,
    checks: Sequence[Check],
    state: State,
    workspace: Path | None = None,
    run_all: bool = False,
) -> SuiteCase:
    """A case, or a ``ValueError`` if it lacks what one of its checks needs."""
    if not checks:
        raise ValueError("the case has no checks. Add `checks:` to it, or to the suite.")
    case = SuiteCase(name, all_of(checks, run_all=run_all), state, workspace)
    target = Target.of(state, None, workspace)
    for need, check in case.check.needs().items():
        if need in _SUPPLIED_BY and getattr(target, need) is None:
            raise ValueError(f"the check {check!r} needs {_SUPPLIED_BY[need]}. Add it to the case.")
    return case


def judge_case(judge: Judge, case: SuiteCase) -> Case:
    """Run a case's checks. It raises only what is ``FATAL``."""
    started = time.perf_counter()
    result = case.check.evaluate(Target.of(case.state, judge, case.workspace))
    for part in result.walk():
        if isinstance(part.error, FATAL):
            raise part.error
    skipped = f"Not run, as a cheaper check did not pass: {'; '.join(result.skipped)}"
    return Case(
        case.id,
        result.status,
        tuple(map(reported, result.checks)),
        message=skipped if result.skipped else None,
        seconds=time.perf_counter() - started,
        subject=None if case.state == State(None) else subject_of(case.state),
    )


def check_chosen(path: Path, ids: Collection[str], only: Iterable[str]) -> None:
    """Refuse a file without cases, and an id that it does not have: nothing would be judged."""
    if not ids:
        raise SuiteError(f"{path} has no cases, so there is nothing to judge. Add one.")
    for wanted in only:
        if wanted not in ids:
            listed = ", ".join(list(ids)[:_LISTED_IDS]) + ", ..." * (len(ids) > _LISTED_IDS)
            raise SuiteError(
                f"{path} has no case {wanted!r}.{suggestion(wanted, ids)} Its cases are {listed}."
            )


def check_rate(rate: float | None) -> float | None:
    """Validate a minimum pass rate."""
    if rate is not None and not 0 < rate <= 1:
        raise ValueError(
            f"A minimum pass rate is above 0 and at most 1, such as 0.9, not {rate:g}."
        )
    return rate
