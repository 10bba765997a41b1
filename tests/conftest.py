"""Tests share the installed models, which are slow to make, and nothing else of the user's."""

import os
import shutil
import sys
import tempfile
import tomllib
from importlib import metadata
from pathlib import Path

import pytest

# ONNX Runtime has no wheel for the newest Python.
NEED_ONNX = ["engine/test_onnx_t5.py", "readout/test_localjudge_2.py", "readout/test_hard_kinds.py"]
collect_ignore = NEED_ONNX if sys.version_info >= (3, 15) else []
EXPECT_THE_NEWEST_DEFAULT = (
    "test_the_default_model_passes_a_true_reply_in_under_1_5_gb",
    "test_json_stands_alone_on_standard_output_and_warnings_beside_it",
    "test_a_terminal_that_lacks_a_character_still_gets_the_verdict",
    "test_a_closed_pipe_is_not_a_failed_text",
    "test_evaluate_prints_figures_as_text_or_json_and_writes_a_page",
    "test_the_argument_ranks_above_the_environment_and_that_above_the_project",
    "test_offline_without_the_model_the_error_gives_the_command",
    "test_a_missing_model_is_an_error_that_says_how_to_install_it",
    "test_nothing_is_resumed_after_the_calibration_file_changed",
    "test_every_kind_of_check_can_be_written",
    "test_the_examples_run[docs/reference/criteria.md]",
)


def pytest_collection_modifyitems(items):
    for item in items if collect_ignore else ():
        if item.name.startswith(EXPECT_THE_NEWEST_DEFAULT):
            item.add_marker(pytest.mark.skip(reason="An earlier default model stands in here."))


def pytest_configure(config):
    # For judges made at import, or by a fixture that outlives one test.
    cache = tempfile.TemporaryDirectory(prefix="localjudge-tests-")
    config.add_cleanup(cache.cleanup)
    patch = pytest.MonkeyPatch()
    config.add_cleanup(patch.undo)
    patch.setenv("LOCALJUDGE_CACHE", cache.name)
    for name in ("LOCALJUDGE_MODEL", "LOCALJUDGE_DEBUG", "FORCE_COLOR"):
        patch.delenv(name, raising=False)
    # A child process imports this checkout, wherever it is started and whatever is installed.
    patch.setenv("PYTHONPATH", str(config.rootpath), prepend=os.pathsep)
    if not metadata.entry_points(group="pytest11", name="localjudge"):
        patch.setenv("PYTHONPATH", _announce_plugin(config, Path(cache.name)), prepend=os.pathsep)


def _announce_plugin(config, folder):
    """Where the checkout is not installed, let a child pytest find the plugin as if it were."""
    project = tomllib.loads((config.rootpath / "pyproject.toml").read_text())["project"]
    (info := folder / "checkout-0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: checkout\nVersion: 0\n")
    lines = [f"{name} = {module}" for name, module in project["entry-points"]["pytest11"].items()]
    (info / "entry_points.txt").write_text("\n".join(["[pytest11]", *lines]))
    return str(folder)


@pytest.fixture(autouse=True)
def cache_folder(tmp_path_factory, monkeypatch):
    """An empty cache for each test."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("LOCALJUDGE_CACHE", str(folder))
    return folder


@pytest.fixture(scope="session")
def program():
    """Finds a program that pip cannot install. Without it a test is skipped, but in CI it fails."""

    def find(*names):
        if path := next(filter(None, map(shutil.which, names)), None):
            return path
        give_up = pytest.fail if os.environ.get("LOCALJUDGE_SKIP_NOTHING") else pytest.skip
        return give_up(f"This test needs {names[0]} on PATH. .ci/run installs it.")

    return find


def _installed(name):
    from localjudge.store import resolve

    resolve(name).path()
    return name


@pytest.fixture(scope="session")
def small_model():
    """The name of a small encoder-decoder model, which is installed if it is missing."""
    return _installed("flan-t5-small")


@pytest.fixture(scope="session")
def chat_model():
    """The name of a small chat model, which is installed if it is missing."""
    return _installed("smollm2-135m")


@pytest.fixture(scope="session", params=["small_model", "chat_model"])
def each_model(request):
    """The name of each kind of model in turn."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def cli():
    """``cli("check", ..., stdin=...)`` runs a command in this process, and gives Typer's result."""
    from typer.testing import CliRunner

    from localjudge.cli.app import build_app

    def run(*arguments, stdin=None):
        words = [str(argument) for argument in arguments]
        return CliRunner().invoke(build_app(), words, input=stdin, catch_exceptions=False)

    return run
