"""``localjudge evaluate`` and ``localjudge calibrate``."""

from pathlib import Path
from typing import Annotated

import typer

from localjudge.cli import options
from localjudge.cli.terminal import print_json, print_text

LABELS_HELP = "CSV, TSV, JSON Lines or xlsx, with the columns text, criterion and label."
STYLES = {r"(?m)^(?:Not shown to beat chance|Could not judge.*|Note:)": "bold yellow"}


def evaluate(
    *,
    labels: Annotated[Path, typer.Argument(help=LABELS_HELP)],
    page: Annotated[
        Path | None,
        typer.Option(
            "--html",
            metavar="FILE",
            help="Also write a page with a reliability diagram and a threshold curve.",
        ),
    ] = None,
    rival: Annotated[
        str | None,
        typer.Option("--compare", metavar="MODEL", help="A second model, for the same rows."),
    ] = None,
    rival_calibration: Annotated[
        Path | None,
        typer.Option(
            "--compare-calibration",
            metavar="FILE",
            help="A calibration for the second model, or a second one for the same model.",
        ),
    ] = None,
    mistakes: Annotated[
        int, typer.Option("--mistakes", metavar="N", min=0, help="How many mistakes to list.")
    ] = 10,
    encoding: options.Encoding = None,
    threshold: options.Threshold = None,
    judging: options.JudgeOptions,
    as_json: options.AsJson = False,
) -> None:
    """Measure the judge on your labels, overall and by criterion."""
    from localjudge import evaluation
    from localjudge.cli.terminal import judging_progress
    from localjudge.evaluation.measuring import describe_comparison, describe_evaluation
    from localjudge.labels import read_labels
    from localjudge.values.files import check_writable

    if page and page.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"The name of the page {page} must end in .html.")
    if page:
        check_writable(page)
    judges = [judging.judge().using(threshold=threshold)]
    if rival is not None or rival_calibration:
        # The first judge's calibration was fitted for the first model.
        own = rival_calibration or not judging.no_calibration
        judges.append(judges[0].using(model=rival, calibration=own))
    read = read_labels(labels, encoding=encoding)
    with judging_progress() as progress:
        first, *others = (evaluation.evaluate(read, judge, progress=progress) for judge in judges)
    result = evaluation.compare(first, *others) if others else first
    if page:
        evaluation.write_page(result, page, mistakes)
    if as_json:
        print_json(result.to_dict(mistakes))
    elif isinstance(result, evaluation.Comparison):
        print_text(describe_comparison(result, mistakes), STYLES)
    else:
        print_text(describe_evaluation(result, mistakes), STYLES)


def calibrate(
    *,
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="The calibration to write. One that is already there is built on.",
        ),
    ],
    labels: Annotated[Path | None, typer.Argument(help=LABELS_HELP, show_default=False)] = None,
    builtin: Annotated[
        bool,
        typer.Option(
            "--builtin", help="Use the labels that come with localjudge, for a new model."
        ),
    ] = False,
    max_false_pass: Annotated[
        float | None,
        typer.Option(
            "--max-false-pass",
            metavar="RATE",
            help="Certify a threshold that at most this share of bad texts pass, such as 0.05.",
        ),
    ] = None,
    max_false_fail: Annotated[
        float | None,
        typer.Option(
            "--max-false-fail",
            metavar="RATE",
            help="Also certify one that at most this share of good texts fail. Between the two, "
            "a verdict abstains.",
        ),
    ] = None,
    confidence: Annotated[
        float, typer.Option("--confidence", metavar="P", help="That of a certified threshold.")
    ] = 0.95,
    head: Annotated[
        bool,
        typer.Option(
            "--head", help="Also try a linear head for each criterion with 100 rows or more."
        ),
    ] = False,
    encoding: options.Encoding = None,
    judging: options.ModelOptions,
    as_json: options.AsJson = False,
) -> None:
    """Fit the judge's probabilities to your labels, and certify thresholds."""
    from localjudge import evaluation
    from localjudge.cli.terminal import judging_progress
    from localjudge.labels import builtin_labels, read_labels
    from localjudge.values.files import check_writable

    if builtin == (labels is not None):
        raise ValueError("Name a file of labels, or give --builtin, but not both.")
    if builtin and max_false_pass is not None:
        raise ValueError("A guarantee holds only for texts like the labelled ones. Use your own.")
    check_writable(output)
    judge = judging.judge().using(calibration=output if _holds_calibration(output) else None)
    read = read_labels(labels, encoding=encoding) if labels else builtin_labels()
    with judging_progress() as progress:
        result = evaluation.calibrate(
            read,
            judge,
            name=output.stem,
            max_false_pass=max_false_pass,
            max_false_fail=max_false_fail,
            confidence=confidence,
            head=head,
            progress=progress,
        )
    result.save(output)
    if as_json:
        print_json(result.to_dict() | {"file": str(output)})
    else:
        use = f'calibration = "{output.as_posix()}"'
        print_text(
            f"{result}\n\nWrote {output}. To use it, put {use} in [tool.localjudge].", STYLES
        )


def _holds_calibration(path: Path) -> bool:
    """Whether there is one already. Any other file is refused, as it could be the labels."""
    from localjudge.calibration import Calibration
    from localjudge.values.errors import CalibrationError

    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return False
    try:
        Calibration.load(path)
    except CalibrationError as error:
        raise ValueError(
            f"{path} is not a calibration that this localjudge can read, so it is not written "
            "over. Remove it, or name another file."
        ) from error
    return True
