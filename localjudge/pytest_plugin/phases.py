"""Follows each test where it runs, and sends what it judged along with pytest's own reports.

Under pytest-xdist those reports are all that the controller sees of a worker.
"""

import inspect
import json
from collections import deque
from collections.abc import Callable, Generator
from pathlib import Path
from traceback import walk_tb
from types import TracebackType
from typing import TYPE_CHECKING, Any, TypeAlias

import pytest

from localjudge.hooks import Hooks, Pending, loose_end
from localjudge.pytest_plugin.options import Options, marker_settings
from localjudge.values.errors import JudgeError, ModelNotInstalledError

if TYPE_CHECKING:
    from localjudge.calibration import ModelInfo
    from localjudge.pytest_plugin.evidence import Found
    from localjudge.recording import Entry

__tracebackhide__ = True


PAYLOAD = "localjudge"
"""The attribute of a test's report, and the key in a worker's output, that holds our JSON."""


_PLUGIN = Path(__file__).parent
_PACKAGE = _PLUGIN.parent
# Any other error is a fault of ours, and its frames are needed to report it.
_ON_PURPOSE = (AssertionError, JudgeError, TypeError, ValueError)


Chain: TypeAlias = tuple[Pending, str]
"""An assertion or a conversation, and the line that began it."""


class Watcher(Hooks):
    """Hears every judge of this process, on any thread, and keeps that until it is taken."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.defaults = options.settings
        self.found: deque[Found] = deque()
        self.chains: deque[Chain] = deque()
        self._entries: deque[Entry] = deque()
        self._default_judges: dict[str, Any] = {}

    def __call__(self, event: object) -> None:
        """Keep an event, which belongs to whichever test is running."""
        if isinstance(event, Pending):
            frame = inspect.currentframe()
            while frame and frame.f_globals.get("__name__", "").startswith("localjudge."):
                frame = frame.f_back
            place = f"{frame.f_code.co_filename}:{frame.f_lineno}" if frame else ""
            self.chains.append((event, place))
        else:
            from localjudge.pytest_plugin.evidence import found_in

            self.found.extend(found_in(event))

    def model(self, spec: Any, opened: Callable[[], Any]) -> Any:
        """The real model, one that records it, or one that replays it."""
        if (recording := self.options.recording) is None:
            return opened()
        from localjudge.judging import Judge
        from localjudge.recording import Player, Recorder
        from localjudge.testing import ScriptedModel

        # A script needs no model, and all scripts have the same name.
        if isinstance(spec, ScriptedModel):
            return spec
        if self.options.replay:
            return Player(spec, recording, self.options.replay)
        recorder = Recorder(spec, opened(), self._keep)
        if spec is None:
            name = recording.default = recording.default or recorder.name
            if name != recorder.name:  # Its other tests would no longer replay with a new default.
                if name not in self._default_judges:
                    self._default_judges[name] = Judge(name)
                return self._default_judges[name].model
        return recorder

    def take_entries(self) -> dict[str, Any] | None:
        """What was recorded since this was last called, as plain data."""
        if not self._entries or self.options.recording is None:
            return None
        from localjudge.recording import to_data

        return to_data(self.options.recording, _take(self._entries))

    def _keep(self, entry: "Entry", info: "ModelInfo") -> None:
        if self.options.recording is not None:
            self.options.recording.add_model(entry.model, info)
        self._entries.append(entry)


class Phases:
    """The hooks around a test's setup, call and teardown."""

    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher
        self._outside: list[Found] = []
        self._events: list[Found] = []
        self._chains: list[Chain] = []

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if "judge" in getattr(item, "fixturenames", ()) and not item.get_closest_marker("judge"):
            item.add_marker("judge")

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        events = self._take_outside()
        # Every worker collects every module, so the first speaks for all.
        if getattr(session.config, "workerinput", {}).get("workerid", "gw0") == "gw0":
            self._outside += events

    def pytest_runtest_logstart(self) -> None:
        self._outside += self._take_outside()
        self._events, self._chains = [], []

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, object, object]:
        # Not during setup, where a fixture that outlives this test would keep its settings.
        self._watcher.defaults = self._watcher.options.settings | marker_settings(item)
        self._gather()
        first = len(self._chains)
        try:
            result = yield
        finally:
            self._watcher.defaults = self._watcher.options.settings
            self._gather()
            chains, self._chains = self._chains[first:], self._chains[:first]
        require_finished(chains)
        return result

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self) -> Generator[None, object, object]:
        result = yield
        self._gather()
        require_finished(self._chains)
        return result

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        trim(item, call)
        report = yield
        self._gather()
        error = call.excinfo.value if call.excinfo else None
        if error is not None:
            # The test stopped early, which excuses the chains that its fixtures began.
            self._chains.clear()
            self._settle(item, report, error)
        payload: dict[str, Any] = {"entries": self._watcher.take_entries()}
        if self._events or item.get_closest_marker("judge"):
            payload["problem"] = problem(report, error)
            if call.when == "teardown":
                payload["checks"] = self._checks(self._events)
        if len(payload) > 1 or payload["entries"]:
            setattr(report, PAYLOAD, json.dumps(payload))
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        events = self._outside + self._take_outside()
        payload = json.dumps(
            {"entries": self._watcher.take_entries(), "checks": self._checks(events)}
        )
        if (output := getattr(session.config, "workeroutput", None)) is not None:
            output[PAYLOAD] = payload
        elif closing := session.config.pluginmanager.get_plugin("localjudge-closing"):
            closing.add_outside(payload)

    def _gather(self) -> None:
        self._events += _take(self._watcher.found)
        self._chains += _take(self._watcher.chains)

    def _take_outside(self) -> list["Found"]:
        self._watcher.chains.clear()
        return _take(self._watcher.found)

    def _checks(self, events: list["Found"]) -> str | None:
        if not events:
            return None
        from localjudge.pytest_plugin.evidence import to_payload

        return to_payload(events, keep_texts=bool(self._watcher.options.reports))

    def _settle(self, item: pytest.Item, report: pytest.TestReport, error: BaseException) -> None:
        refuse_excuse(item, report, error)
        if self._watcher.options.skip_missing:
            skip_if_missing(item, report, error)
        if report.failed and self._events and not is_ours(error):
            from localjudge.pytest_plugin.evidence import to_section

            report.sections.append(("Judged in this test", to_section(self._events)))


def require_finished(chains: list[Chain]) -> None:
    """Fail the running test if one of the chains has a loose end."""
    if lines := [f"{place}: {end}" for pending, place in chains if (end := loose_end(pending))]:
        pytest.fail("\n".join(lines), pytrace=False)


def _take(queue: deque[Any]) -> list[Any]:
    return [queue.popleft() for _ in range(len(queue))]


def skip_if_missing(item: pytest.Item, report: pytest.TestReport, error: BaseException) -> None:
    """Turn a failure into a skip if a missing model stopped the test, and nothing had failed."""
    if not (report.failed and isinstance(error, ModelNotInstalledError)):
        return
    from localjudge.judging.assertion import EARLIER_FAILURES

    if not any(note.startswith(EARLIER_FAILURES) for note in getattr(error, "__notes__", ())):
        report.outcome = "skipped"
        reason = f"Skipped: --judge-skip-missing: {str(error).splitlines()[0]}"
        report.longrepr = (str(item.path), (item.location[1] or 0) + 1, reason)


def refuse_excuse(item: pytest.Item, report: pytest.TestReport, error: BaseException) -> None:
    """An ``xfail`` says that the text will fail. It covers a ``JudgeError`` only by naming it."""
    named = any(mark.kwargs.get("raises") for mark in item.iter_markers("xfail"))
    if hasattr(report, "wasxfail") and isinstance(error, JudgeError) and not named:
        del report.wasxfail
        report.outcome = "failed"


def problem(report: pytest.TestReport, error: BaseException | None) -> tuple[str, str] | None:
    """The status and the message of a phase that did not pass."""
    if report.passed:
        return None
    if hasattr(report, "wasxfail"):
        return "skip", f"Expected to fail. {report.wasxfail}".strip()
    if isinstance(report.longrepr, tuple):
        return "skip", report.longrepr[2]
    if error is None:
        return "fail", str(report.longrepr)
    failed = isinstance(error, AssertionError | pytest.fail.Exception) and report.when == "call"
    if failed and is_ours(error):
        return "fail", ""  # Its checks say it all.
    if isinstance(error, JudgeError):
        return "error", f"{type(error).__name__}: {error}"
    crash = getattr(report.longrepr, "reprcrash", None)
    return "fail" if failed else "error", crash.message if crash else repr(error)


def is_ours(error: BaseException) -> bool:
    """Whether this package wrote the error, whose message then shows what was judged."""
    return type(error).__module__.startswith("localjudge.")


def trim(item: pytest.Item, call: pytest.CallInfo[None]) -> None:
    """Trim the errors of a phase before pytest renders them, unless it runs with --full-trace."""
    # A unittest case holds its errors back until the report is made.
    for info in filter(None, [call.excinfo, *(getattr(item, "_excinfo", None) or ())]):
        if isinstance(info.value, _ON_PURPOSE) and not item.config.option.fulltrace:
            _trim(info, item.config.rootpath)


def _trim(info: pytest.ExceptionInfo[BaseException], root: Path) -> None:
    steps: list[TracebackType] = [info.tb]
    while steps[-1].tb_next:
        steps.append(steps[-1].tb_next)
    paths = [Path(step.tb_frame.f_code.co_filename) for step in steps]
    first = next((i for i, path in enumerate(paths) if _is_library(path)), None)
    if first is None:
        return
    kept = None  # A new chain, since pytest follows the links and not its list of entries.
    for i, step in reversed(list(enumerate(steps))):
        # Below our first frame only the project's own code stays, such as its model or its check.
        if i < first or _is_project(paths[i], root):
            kept = TracebackType(kept, step.tb_frame, step.tb_lasti, step.tb_lineno)
    info.traceback = type(info.traceback)(kept or info.tb)
    cause = info.value.__cause__ or info.value.__context__
    frames = walk_tb(cause.__traceback__) if cause else ()
    if not any(_is_project(Path(frame.f_code.co_filename), root) for frame, _ in frames):
        # Our errors state their cause, and its traceback is all libraries.
        info.value.__cause__ = None


def _is_library(path: Path) -> bool:
    """The plugin's own frames do not count: they stand above every test."""
    return path.is_relative_to(_PACKAGE) and not path.is_relative_to(_PLUGIN)


def _is_project(path: Path, root: Path) -> bool:
    installed = path.is_relative_to(_PACKAGE) or "site-packages" in path.parts
    return path.is_relative_to(root) and not installed
