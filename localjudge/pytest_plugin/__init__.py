"""The pytest plugin: the ``judge`` fixture and marker, reports, recording and replay.

pytest loads this in every project where localjudge is installed. So each module that is imported
here leaves the rest of the package alone until a test judges or an option asks for it.
"""

import sys
from typing import TYPE_CHECKING

import pytest

from localjudge import hooks
from localjudge.pytest_plugin.closing import Closing
from localjudge.pytest_plugin.options import (
    MARKER_HELP,
    Options,
    add_options,
    marker_settings,
    read_options,
)
from localjudge.pytest_plugin.phases import Phases, Watcher

if TYPE_CHECKING:
    from localjudge import Judge

_WATCHER = pytest.StashKey[Watcher]()


def pytest_addoption(parser: pytest.Parser) -> None:
    add_options(parser)


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    # A conftest.py may make a judge, and even use it, before pytest_configure.
    _watch(early_config, read_options(early_config, early_config.known_args_namespace))


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", MARKER_HELP)
    watcher = config.stash.get(_WATCHER, None)
    watcher = watcher or _watch(config, read_options(config, config.option))
    config.pluginmanager.register(Phases(watcher), "localjudge-phases")
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(Closing(config, watcher), "localjudge-closing")


def pytest_assertrepr_compare(op: str, left: object, right: object) -> list[str] | None:
    # If the module is not loaded there are no answers, and no reason to load it.
    if (answers := sys.modules.get("localjudge.values.answers")) is None:
        return None
    kinds = (answers.ChoiceAnswer, answers.ScoreAnswer)
    if isinstance(left, kinds) == isinstance(right, kinds):
        return None
    if any(isinstance(side, kinds) and side.abstained for side in (left, right)):
        return None
    from localjudge.pytest_plugin.evidence import comparison_lines

    if isinstance(left, kinds):
        return comparison_lines(left, right, lambda name: f"{name} {op} {right!r}")
    return comparison_lines(right, left, lambda name: f"{left!r} {op} {name}")  # type: ignore[arg-type]


@pytest.fixture
def judge(request: pytest.FixtureRequest) -> "Judge":
    """A judge set up by the `judge` marker, the --judge-* options and [tool.localjudge]."""
    __tracebackhide__ = True
    from localjudge import Judge

    settings = marker_settings(request.node)
    token = hooks.project_folder.set(request.path.parent)
    try:
        return Judge(**settings)
    finally:
        hooks.project_folder.reset(token)


def _watch(config: pytest.Config, chosen: Options) -> Watcher:
    watcher = config.stash[_WATCHER] = Watcher(chosen)
    patch = pytest.MonkeyPatch()
    config.add_cleanup(patch.undo)
    patch.setattr(hooks, "current", watcher)
    # A pytest that runs inside a test keeps its events from the outer one.
    others = [listener for listener in hooks.listeners if not isinstance(listener, Watcher)]
    patch.setattr(hooks, "listeners", [*others, watcher])
    if chosen.skip_missing:
        patch.setenv("LOCALJUDGE_OFFLINE", "1")
    return watcher
