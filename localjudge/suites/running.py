"""A run over a suite: its cases stream through the judge into a report, and survive a kill."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import closing, suppress
from dataclasses import asdict
from datetime import timedelta
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import TextIO

from localjudge import store
from localjudge.backends.cache import digest
from localjudge.backends.protocol import describe
from localjudge.batch import map_rows
from localjudge.calibration import Calibration
from localjudge.checks.base import Target
from localjudge.checks.judged import CriterionCheck
from localjudge.judging.events import warn
from localjudge.judging.judge import Judge
from localjudge.judging.message import counted, one_line
from localjudge.recording import recorded_name
from localjudge.reports import Case, Report
from localjudge.reports.model import reported, subject_of
from localjudge.reports.stored import from_json, to_json
from localjudge.suites.document import SuiteError
from localjudge.suites.reading import Suite, SuiteCase
from localjudge.suites.syntax import Imported
from localjudge.values.errors import CalibrationError, JudgeError, ModelNotInstalledError
from localjudge.values.state import State
from localjudge.values.verdicts import Status

# These would be the same for every case, so they stop the run.
FATAL = (ModelNotInstalledError, CalibrationError)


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


_HEADER = b"localjudge-journal 1\n"


class Journal:
    """One line for each finished case: its key, then a report of that one case."""

    def __init__(self, suite: Suite, judge: Judge, resume: bool) -> None:
        name = digest(str(suite.path.resolve()), sorted(suite.only)).hex()[:32]
        self._path = store.home() / "runs" / f"{name}.journal"
        self._judge = judge
        self._judges: dict[str | None, object] = {}
        self._version = _version()
        self._writable = True
        if not resume:
            self.discard()
        self._saved = self._read()

    def __len__(self) -> int:
        """The number of cases from an earlier run that have not been taken."""
        return len(self._saved)

    def key(self, case: SuiteCase) -> str | None:
        """``None`` for a case that depends on files or code, which may have changed unseen."""
        parts = list(case.check.walk())
        if "workspace" in case.check.needs() or any(isinstance(p, Imported) for p in parts):
            return None
        models = [part.by for part in parts if isinstance(part, CriterionCheck)]
        try:
            judges = [self._fingerprint(None if model is None else str(model)) for model in models]
        except JudgeError:
            if None in models:
                self._fingerprint(None)  # Without the run's own model, no case can be judged.
            return None
        return digest(self._version, judges, case.id, repr(case.check), case.state.keyed()).hex()

    def take(self, key: str | None) -> Case | None:
        """The case as an earlier run left it."""
        line = self._saved.pop(key or "", None)
        try:
            return None if line is None else from_json(line).cases[0]
        except (ValueError, IndexError):  # The kill came in the middle of this line.
            return None

    def add(self, key: str | None, case: Case) -> None:
        """Keep a case, unless a part of it broke: that is worth another try."""
        broke = case.status == "error" or any(check.status == "error" for check in case.walk())
        if key is None or broke or not self._writable:
            return
        line = f"\n{key} {to_json(Report('', (case,)))}".encode(errors="backslashreplace")
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with open(self._path, "ab", opener=_private) as file:
                file.write(line if file.tell() else _HEADER + line)
        except OSError as error:
            self._writable = False
            warn(f"Cannot write {self._path} ({error.strerror}), so a kill would lose this run.")

    def discard(self) -> None:
        """Forget the run."""
        with suppress(OSError):
            self._path.unlink()

    def _read(self) -> dict[str, bytes]:
        try:
            header, *lines = self._path.read_bytes().split(b"\n")
        except OSError:
            return {}
        if lines and header + b"\n" != _HEADER:
            raise ValueError(
                f"The unfinished run in {self._path} is damaged, or from a newer localjudge. "
                "Pass --no-resume to start again."
            )
        pairs = (line.partition(b" ") for line in lines if line)
        return {key.decode(errors="replace"): report for key, _, report in pairs}

    def _fingerprint(self, model: str | None) -> object:
        if model not in self._judges:
            settings = self._judge.settings
            chosen = settings.calibration
            fit = Calibration.load(chosen) if isinstance(chosen, Path) else chosen
            self._judges[model] = [
                asdict(describe(self._judge.using(model=model).model)),
                model or (settings.model if isinstance(settings.model, str) else None),
                fit if isinstance(fit, bool) else fit.to_dict(),
                settings.threshold,
                settings.project_threshold,
                settings.gpu_layers,
                *([settings.corrections.labels] if settings.corrections else []),
                *map(recorded_name, filter(None, [settings.vision_model, settings.fallback_model])),
            ]
        return self._judges[model]


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _version() -> str | None:
    try:
        return metadata.version("localjudge-llm")
    except metadata.PackageNotFoundError:
        return None


# A terminal's line is redrawn, while every line stays in a log.
_SECONDS_APART = {True: 0.1, False: 10.0}
_NAMED_CASES = 20


class Progress:
    """Call it with each finished case. It names the first that do not pass as they come."""

    def __init__(
        self, total: int, stream: TextIO, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.done = 0
        self._total = total
        self._stream = stream
        self._clock = clock
        self._on_terminal = stream.isatty()
        self._troubled = 0
        self._judged = 0
        self._first_at = 0.0
        self._shown_at = clock()
        self._width = 0
        self._show(self._line(self._shown_at))

    def __call__(self, case: Case, judged: bool) -> None:
        now = self._clock()
        self.done += 1
        self._judged += judged
        if judged and self._judged == 1:
            self._first_at = now
        if case.status != "pass":
            self._troubled += 1
            if self._troubled <= _NAMED_CASES:
                self.clear()
                print(
                    f"{case.status.upper():<5} {one_line(case.id)}", file=self._stream, flush=True
                )
        if self.done < self._total and now - self._shown_at >= _SECONDS_APART[self._on_terminal]:
            self._shown_at = now
            self._show(self._line(now))

    def clear(self) -> None:
        """Take the line off the terminal."""
        if self._width:
            print(f"\r{' ' * self._width}\r", end="", file=self._stream, flush=True)
            self._width = 0

    def _line(self, now: float) -> str:
        line = f"{self.done:,} of {self._total:,} cases done"
        if self._troubled:
            line += f", {self._troubled:,} did not pass"
        # The first case also loads the model, and resumed cases take no time, so neither counts.
        if self._judged > 1:
            left = (now - self._first_at) / (self._judged - 1) * (self._total - self.done)
            line += f", about {timedelta(seconds=round(left))} left"
        return line

    def _show(self, line: str) -> None:
        self.clear()
        print(line, end="" if self._on_terminal else "\n", file=self._stream, flush=True)
        self._width = len(line) if self._on_terminal else 0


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
