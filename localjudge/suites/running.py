"""A run over a suite: its cases stream through the judge into a report."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import closing
from functools import partial

from localjudge.batch import map_rows
from localjudge.judging.judge import Judge
from localjudge.judging.message import counted
from localjudge.reports import Case, Report
from localjudge.suites.cases import FATAL, Suite, SuiteCase, judge_case
from localjudge.suites.journal import Journal
from localjudge.suites.nodes import SuiteError
from localjudge.values.verdicts import Status


def run_suite(
    suite: Suite,
    judge: Judge,
    *,
    executor: Executor | None = None,
    resume: bool = True,
    on_case: Callable[[Case, bool], None] = lambda case, judged: None,
    on_report: Callable[[Report], None] = lambda report: None,
) -> Report:
    """Judge every case, or take it from an earlier run that did not end.

    Args:
        on_case: Gets each case when it is done, and whether it took any judging.
        on_report: Gets the report while the run could still be resumed, to write it.
    """
    started = time.perf_counter()
    if judge.settings.threshold is None and suite.threshold is not None:
        judge = judge.using(threshold=suite.threshold)
    journal = Journal(suite, judge, resume)
    done: dict[int, Case] = {}
    waiting: deque[tuple[int, str | None]] = deque()
    resumed = 0

    def unjudged() -> Iterator[SuiteCase]:
        nonlocal resumed
        for index, case in enumerate(suite.cases()):
            if isinstance(case, SuiteCase):
                key = journal.key(case)
                if (saved := journal.take(key)) is None:
                    waiting.append((index, key))
                    yield case
                    continue
                case, resumed = saved, resumed + 1
            done[index] = case
            on_case(case, False)

    with closing(map_rows(partial(judge_case, judge), unjudged(), executor=executor)) as outcomes:
        for outcome in outcomes:
            if isinstance(outcome.error, FATAL):
                raise outcome.error
            index, key = waiting.popleft()
            message = f"{type(outcome.error).__name__}: {outcome.error}"
            done[index] = outcome.value or Case(outcome.row.id, "error", message=message)
            journal.add(key, done[index])
            on_case(done[index], True)

    if len(done) != suite.count:
        raise SuiteError(f"The rows of {suite.path} changed during the run. Run it again.")
    cases = tuple(done[index] for index in range(len(done)))
    notes = (*suite.notes, *_resume_notes(resumed, len(journal)), *_rate_notes(suite, cases))
    report = Report(suite.name, cases, seconds=time.perf_counter() - started, notes=notes)
    on_report(report)
    journal.discard()
    return report


def run_status(cases: tuple[Case, ...], min_pass_rate: float | None) -> Status:
    """An error in any case is an error, whatever the rate. Abstentions count against the rate."""
    if not cases or any(case.status == "error" for case in cases):
        return "error"
    return "pass" if _passes(cases) / len(cases) >= (min_pass_rate or 1) else "fail"


def _passes(cases: tuple[Case, ...]) -> int:
    return sum(case.status == "pass" for case in cases)


def _resume_notes(resumed: int, outdated: int) -> Iterator[str]:
    if resumed:
        yield f"Resumed {counted(resumed, 'case')} from a run that did not end (see --no-resume)."
    if outdated:
        yield (
            f"Did not resume {counted(outdated, 'case')} from a run that did not end: "
            "the text, the checks or the judge changed."
        )


def _rate_notes(suite: Suite, cases: tuple[Case, ...]) -> Iterator[str]:
    if suite.min_pass_rate is None:
        return
    minimum = f"the minimum pass rate of {100 * suite.min_pass_rate:g}%"
    ending = {
        "pass": f", which meets {minimum}.",
        "fail": f", which is below {minimum}.",
        "error": f", but {minimum} does not excuse a case that could not be judged.",
    }[run_status(cases, suite.min_pass_rate)]
    yield f"{_passes(cases):,} of {len(cases):,} passed{ending}"
