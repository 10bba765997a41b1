"""``localjudge run``."""

import json
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from localjudge.cli import options
from localjudge.cli.check import Forbidden, Required
from localjudge.cli.terminal import COULD_NOT_JUDGE, FAILED, PASSED, print_json, print_text
from localjudge.judging.events import warn
from localjudge.values.criteria import names_ready_check
from localjudge.values.errors import JudgeError

if TYPE_CHECKING:
    from localjudge.checks import Check
    from localjudge.suites.running import Progress

_CASES_SHOWN = 20

File = Annotated[
    Path,
    typer.Argument(
        help="A YAML suite, or a CSV, TSV, JSON Lines or xlsx file of outputs.", show_default=False
    ),
]
Only = Annotated[
    list[str] | None, typer.Option("--case", metavar="ID", help="Run only this case. Repeatable.")
]
MinPassRate = Annotated[
    float | None,
    typer.Option("--min-pass-rate", metavar="SHARE", help="The share of cases that must pass."),
]
AllowCode = Annotated[
    bool,
    typer.Option("--allow-code", help="Let the suite run commands and Python, and call servers."),
]
RunAll = Annotated[
    bool, typer.Option("--run-all", help="Run a case's dear checks also after a cheap one failed.")
]
Reports = Annotated[
    list[Path] | None,
    typer.Option(
        "--report", metavar="FILE", help="Write .html, .json, .xml, .md, .csv or .txt. Repeatable."
    ),
]
Compare = Annotated[
    Path | None,
    typer.Option(
        "--compare", metavar="FILE", help="Show flips and win rates against this JSON report."
    ),
]
NoResume = Annotated[
    bool, typer.Option("--no-resume", help="Take nothing from an earlier run that did not end.")
]
Dask = Annotated[
    str | None,
    typer.Option("--dask", metavar="ADDRESS", help="Judge on the workers of this Dask scheduler."),
]
IdColumn = Annotated[str | None, typer.Option(metavar="NAME", help="The column of ids.")]
TextColumn = Annotated[str | None, typer.Option(metavar="NAME", help="The column to judge.")]
GivenColumn = Annotated[
    str | None, typer.Option(metavar="NAME", help="The column that the text replies to.")
]
SourcesColumn = Annotated[str | None, typer.Option(metavar="NAME", help="The column of sources.")]
ReferenceColumn = Annotated[
    str | None, typer.Option(metavar="NAME", help="The column of expected answers.")
]
ImagesColumn = Annotated[str | None, typer.Option(metavar="NAME", help="The column of images.")]


def run(
    *,
    file: File,
    criteria: Required = None,
    forbidden: Forbidden = None,
    only: Only = None,
    min_pass_rate: MinPassRate = None,
    allow_code: AllowCode = False,
    run_all: RunAll = False,
    reports: Reports = None,
    compare: Compare = None,
    no_resume: NoResume = False,
    dask: Dask = None,
    id_column: IdColumn = None,
    text_column: TextColumn = None,
    given_column: GivenColumn = None,
    sources_column: SourcesColumn = None,
    reference_column: ReferenceColumn = None,
    images_column: ImagesColumn = None,
    reasoning: options.Reasoning = False,
    encoding: options.Encoding = None,
    threshold: options.Threshold = None,
    corrections: options.Corrections = None,
    judging: options.JudgeOptions,
    as_json: options.AsJson = False,
) -> None:
    """Judge the cases of a suite, or the rows of a file of outputs.

    Exits 1 if too few cases pass, and 2 if any could not be judged. After a kill, the same
    command goes on where it stopped.
    """
    from localjudge.batch import dask_executor
    from localjudge.reports import Report, read_report, win_rates, write_report
    from localjudge.reports.formats import check_report_path
    from localjudge.reports.model import mismatched
    from localjudge.reports.stored import to_json
    from localjudge.reports.text import to_text
    from localjudge.suites.reading import Request, check_rate, read_suite
    from localjudge.suites.running import Progress, run_status, run_suite

    for path in reports or ():
        if check_report_path(path).resolve() == file.resolve():
            raise ValueError(f"The report would overwrite {file}. Name another file.")
    earlier = None if compare is None else read_report(compare)
    columns = {"id": id_column, "text": text_column, "given": given_column}
    columns |= {"sources": sources_column, "reference": reference_column, "images": images_column}
    request = Request(
        checks=(*map(_check, criteria or ()), *(~_check(item) for item in forbidden or ())),
        only=tuple(only or ()),
        allow_code=allow_code,
        run_all=run_all,
        columns={role: name for role, name in columns.items() if name is not None},
        encoding=encoding,
        reasoning=reasoning,
    )
    judge = judging.judge().using(threshold=threshold, corrections=corrections)

    def write(report: Report) -> None:
        for path in reports or ():
            write_report(report, path, earlier=earlier)

    # What a suite's Python prints must not get into the JSON.
    with redirect_stdout(sys.stderr):
        suite = read_suite(file, request)
        suite = replace(suite, min_pass_rate=check_rate(min_pass_rate) or suite.min_pass_rate)
        with (
            nullcontext() if dask is None else dask_executor(dask) as executor,
            _stoppable(Progress(suite.count, sys.stderr)) as progress,
        ):
            report = run_suite(
                suite,
                judge,
                executor=executor,
                resume=not no_resume,
                on_case=progress,
                on_report=write,
            )
    if earlier is not None and (moved := mismatched(earlier, report)):
        warn(
            f"In {compare}, {len(moved):,} of these ids, such as {moved[0]!r}, had another "
            "`given`, so their flips and win rates compare different inputs. Give each row an id."
        )
    if as_json:
        data = json.loads(to_json(report, tables=False))
        if earlier is not None:
            rates = win_rates(earlier, report)
            data["win_rates"] = {name: rate.to_dict() for name, rate in rates.items()}
        print_json(data)
    else:
        print_text(to_text(report, earlier, most=_CASES_SHOWN).rstrip())
    status = run_status(report.cases, suite.min_pass_rate)
    raise typer.Exit({"pass": PASSED, "fail": FAILED}.get(status, COULD_NOT_JUDGE))


def _check(wording: str) -> "Check":
    from localjudge import checks

    return getattr(checks, wording)() if names_ready_check(wording) else checks.criterion(wording)


@contextmanager
def _stoppable(progress: "Progress") -> Iterator["Progress"]:
    """Treat CI's SIGTERM as Ctrl-C, so that a check's command does not outlive the run."""
    in_main = threading.current_thread() is threading.main_thread()
    before = signal.signal(signal.SIGTERM, signal.default_int_handler) if in_main else None
    try:
        yield progress
    except KeyboardInterrupt:
        raise JudgeError(
            f"Stopped after {progress.done:,} cases, and no report was written. "
            "Run the same command to go on from there."
        ) from None
    finally:
        progress.clear()
        if before is not None:
            signal.signal(signal.SIGTERM, before)
