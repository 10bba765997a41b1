"""Gathers what all tests judged, in one process: the summary, the reports and the recording."""

import json
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from localjudge.pytest_plugin.phases import PAYLOAD, Watcher
from localjudge.values.errors import JudgeError

if TYPE_CHECKING:
    from localjudge.reports.model import Case, CaseStatus, Report

_OUTSIDE = "(outside any test)"


@dataclass
class Trace:
    """What the reports on one test's phases have said."""

    checks: list[str] = field(default_factory=list)
    problems: list[tuple[str, str | None]] = field(default_factory=list)
    seconds: float = 0.0
    judges: bool = False
    failed: bool = False
    ended: bool = False


class Closing:
    """The hooks of the process that the user started, which under pytest-xdist runs no test."""

    def __init__(self, config: pytest.Config, watcher: Watcher) -> None:
        self._config = config
        self._options = watcher.options
        self._started = time.monotonic()
        self._traces: dict[str, Trace] = {}
        self._order: dict[str, int] = {}
        self._entries: list[dict[str, Any]] = []
        self._lines: list[str] = []
        self._errors: list[str] = []

    def add_outside(self, payload: str) -> None:
        """Take what a process judged at import, or between and after its tests."""
        data = json.loads(payload)
        self._entries += filter(None, [data["entries"]])
        if data["checks"]:
            trace = self._traces.setdefault(_OUTSIDE, Trace(judges=True, ended=True))
            trace.checks.append(data["checks"])

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        self._order = {name: index for index, name in enumerate([*ids, _OUTSIDE])}

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: object) -> None:
        if payload := getattr(node, "workeroutput", {}).pop(PAYLOAD, None):
            self.add_outside(payload)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:  # Left out, its tests would be missing from a report that is all green.
            problem = ("error", f"It could not be collected.\n{report.longreprtext}")
            self._traces[report.nodeid] = Trace(problems=[problem], judges=True)

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "setup":  # A test that is run again starts afresh.
            self._traces[report.nodeid] = Trace()
        trace = self._traces.setdefault(report.nodeid, Trace())
        trace.seconds += report.duration
        trace.failed |= report.failed
        trace.ended = report.when == "teardown"
        data = json.loads(vars(report).pop(PAYLOAD, "{}"))
        self._entries += filter(None, [data.get("entries")])
        trace.judges |= "problem" in data
        trace.checks += filter(None, [data.get("checks")])
        if data.get("problem"):
            trace.problems.append(tuple(data["problem"]))
        elif report.failed and not trace.problems:
            # It failed before it judged anything, or its worker crashed.
            trace.problems.append(("error", report.longreprtext))

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        options = self._options
        judged = any(trace.checks for trace in self._traces.values())
        idle = self._config.option.collectonly or exitstatus == pytest.ExitCode.USAGE_ERROR
        if idle or not (judged or options.reports or options.record or options.earlier):
            return
        from localjudge.reports.text import summary_text

        report = self._report(
            stopped=exitstatus == pytest.ExitCode.INTERRUPTED or bool(session.shouldfail)
        )
        self._lines = [summary_text(report, options.earlier)]
        self._write_files(report)
        if self._errors and exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.INTERNAL_ERROR

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if self._lines:
            terminalreporter.section("localjudge")
            terminalreporter.line("\n\n".join(self._lines))
        for error in self._errors:
            terminalreporter.line(error, red=True)

    def _report(self, *, stopped: bool) -> "Report":
        from localjudge.judging.message import counted
        from localjudge.reports import Report

        traces = sorted(self._traces.items(), key=lambda pair: self._order.get(pair[0], -1))
        others = sum(trace.failed and not trace.judges for _, trace in traces)
        notes = {
            f"Replayed from {self._options.replay}, with no model": self._options.replay,
            f"{counted(others, 'other test')} failed without judging anything": others,
            "The run stopped early": stopped,
        }
        return Report(
            self._config.rootpath.name or "pytest",
            tuple(to_case(name, trace) for name, trace in traces if trace.judges),
            seconds=time.monotonic() - self._started,
            notes=tuple(note for note, applies in notes.items() if applies),
        )

    def _write_files(self, report: "Report") -> None:
        from localjudge.reports import write_report

        written = []
        for path in filter(None, [self._options.record, *self._options.reports]):
            try:
                if path == self._options.record:
                    written += save_entries(path, self._entries)
                else:
                    write_report(report, path, earlier=self._options.earlier)
                    written.append(f"Report: {path}")
            except (OSError, ValueError, JudgeError) as error:
                self._errors.append(f"localjudge could not write {path}: {error}")
        self._lines += ["\n".join(written)] * bool(written)


def to_case(name: str, trace: Trace) -> "Case":
    """A test as a case. It passes if pytest says so, whatever its verdicts were."""
    from localjudge.reports.model import WORST_FIRST, Case
    from localjudge.reports.stored import from_json

    checks = tuple(check for sent in trace.checks for check in from_json(sent).cases[0].checks)
    problems = trace.problems
    if not trace.ended and not problems:
        problems = [("error", "The test did not finish.")]
    status: CaseStatus = next((s for s in WORST_FIRST if s in dict(problems)), "pass")
    found = {check.status for check in checks}
    if status == "fail" and "fail" not in found:
        # `assert result` is an AssertionError also where the judge could not judge or tell.
        status = "error" if "error" in found else "abstain" if "abstain" in found else status
    said = {check.reasoning for check in checks}
    message = "\n\n".join(text for _, text in problems if text and text not in said) or None
    return Case(name, status, checks, message=message, seconds=trace.seconds)


def save_entries(path: Path, sent: list[dict[str, Any]]) -> list[str]:
    """Add what was recorded to the file, and give the lines that say so."""
    from localjudge.judging.message import counted, one_line
    from localjudge.recording import Recording, from_data, update_recording

    new = Recording()
    unsteady = set()
    for known, entries in map(from_data, sent):
        new.default = new.default or known.default
        for entry in entries:
            new.add_model(entry.model, known.models[entry.model])
            if new.entries.setdefault(entry.key, entry) != entry:
                unsteady.add(entry.key)
    # Either answer could turn the other's failure into a pass, so neither is kept.
    new.entries = {key: entry for key, entry in new.entries.items() if key not in unsteady}
    kept = len(update_recording(path, new, without=unsteady).entries) - len(new.entries)
    return [
        f"Recorded {counted(len(new.entries), 'answer')} in {path}"
        + f", and kept {kept:,} from earlier runs" * bool(kept),
        *(
            f"Warning: {one_line(model)} gave one input different answers, so that input is not "
            "recorded. If these are different models, give each its own `name`."
            for model in sorted({key[0] for key in unsteady})
        ),
    ]
