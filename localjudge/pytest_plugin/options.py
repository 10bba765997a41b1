"""The command line's options and the marker, checked before any test runs."""

import argparse
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from localjudge.recording import Recording
    from localjudge.reports import Report

__tracebackhide__ = True

MARKER_HELP = (
    "judge(model=None, threshold=None, calibration=None): settings for this test's judge. "
    "Each test that uses the judge fixture has this marker."
)


@dataclass(frozen=True)
class Options:
    """What the command line asks for. Its paths do not depend on the working directory."""

    settings: dict[str, Any]
    reports: tuple[Path, ...]
    earlier: "Report | None"
    record: Path | None
    replay: Path | None
    """As it was typed, for messages."""
    recording: "Recording | None"
    """The content of the file to record into or to replay."""
    skip_missing: bool


def add_options(parser: pytest.Parser) -> None:
    """Declare the options."""
    add = parser.getgroup("localjudge", "judging text with a local model").addoption
    add("--judge-model", metavar="MODEL", help="The model for each judge that names none.")
    add("--judge-threshold", metavar="P", type=float, help="The probability needed to pass.")
    add("--judge-calibration", metavar="FILE", help="A calibration file, or 'none'.")
    add("--judge-corrections", metavar="FILE", help="Labels that overrule the judge's verdicts.")
    add(
        "--judge-report",
        metavar="FILE",
        action="append",
        help="Write a report: .html, .json, .xml (JUnit), .md, .csv or .txt. May be repeated.",
    )
    add("--judge-compare", metavar="FILE", help="Show what flipped since this JSON report.")
    add("--judge-record", metavar="FILE", help="Add every answer of the model to this file.")
    add("--judge-replay", metavar="FILE", help="Answer from this recording, with no model.")
    add(
        "--judge-skip-missing",
        action="store_true",
        help="Download no model, and skip the tests whose model is not installed.",
    )


def read_options(config: pytest.Config, given: argparse.Namespace) -> Options:
    """Check the options. What is wrong with one stops pytest with a usage error."""
    from localjudge.values.errors import JudgeError

    try:
        return _read(given, config.invocation_params.dir)
    except (ValueError, JudgeError) as error:
        raise pytest.UsageError(f"localjudge: {error}") from None


def marker_settings(item: pytest.Item) -> dict[str, Any]:
    """The settings in a test's markers. The function's beat the class's and the module's."""
    settings: dict[str, Any] = {}
    for mark in item.iter_markers("judge"):
        if mark.args:
            raise TypeError(
                f"The judge marker takes only keywords, not {mark.args[0]!r}. "
                "Write it as @pytest.mark.judge(model=..., threshold=0.8)."
            )
        settings = {
            key: value for key, value in mark.kwargs.items() if value is not None
        } | settings
    return _checked(settings, item.config.rootpath)


def _read(given: argparse.Namespace, folder: Path) -> Options:
    calibration = given.judge_calibration
    settings = {
        "model": given.judge_model,
        "threshold": given.judge_threshold,
        "calibration": False if calibration == "none" else calibration,
        "corrections": given.judge_corrections,
    }
    settings = _checked(
        {key: value for key, value in settings.items() if value is not None}, folder
    )
    if isinstance(settings.get("calibration"), Path):
        from localjudge.calibration import Calibration

        settings["calibration"] = Calibration.load(settings["calibration"])

    def located(name: str) -> Path:
        return (folder / Path(name).expanduser()).resolve()

    reports = tuple(dict.fromkeys(map(located, given.judge_report or ())))
    earlier = None
    if reports or given.judge_compare is not None:
        from localjudge.reports import read_report
        from localjudge.reports.formats import check_report_path

        reports = tuple(map(check_report_path, reports))
        earlier = None if given.judge_compare is None else read_report(located(given.judge_compare))

    record, replay, recording = given.judge_record, given.judge_replay, None
    if record is not None and replay is not None:
        raise ValueError("--judge-record and --judge-replay exclude each other. Give one.")
    if (name := replay if record is None else record) is not None:
        if located(name) in reports:
            raise ValueError(f"{name} is both the recording and a report. Name two files.")
        recording = _open_recording(located(name), to_write=record is not None)
    return Options(
        settings=settings,
        reports=reports,
        earlier=earlier,
        record=None if record is None else located(record),
        replay=None if replay is None else Path(replay),
        recording=recording,
        skip_missing=given.judge_skip_missing,
    )


def _open_recording(path: Path, *, to_write: bool) -> "Recording":
    from localjudge.recording import Recording, read_recording
    from localjudge.values.files import check_writable

    if to_write:
        check_writable(path)
        if not path.exists() or not path.stat().st_size:
            return Recording()
    elif not path.exists():
        raise ValueError(
            f"There is no recording {path}. Make it on a machine that has the model, with "
            "--judge-record in place of --judge-replay, and commit it."
        )
    return read_recording(path)


def _checked(settings: dict[str, Any], folder: Path) -> dict[str, Any]:
    if not settings:
        return settings
    from localjudge.judging.settings import settings_at

    return settings_at(folder, settings)
