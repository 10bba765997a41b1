"""``localjudge check``."""

from typing import Annotated

import typer

from localjudge.cli import options
from localjudge.cli.exits import FAILED
from localjudge.cli.inputs import Inputs
from localjudge.cli.output import print_json, print_text

Required = Annotated[
    list[str] | None,
    typer.Option(
        "--criterion", "-c", metavar="TEXT", help="What the text must satisfy. Repeatable."
    ),
]
Forbidden = Annotated[
    list[str] | None,
    typer.Option("--not", "-n", metavar="TEXT", help="What the text must not satisfy. Repeatable."),
]


def check(
    *,
    inputs: Inputs,
    criteria: Required = None,
    forbidden: Forbidden = None,
    threshold: options.Threshold = None,
    judging: options.JudgeOptions,
    as_json: options.AsJson = False,
) -> None:
    """Judge a text by criteria. Exits 1 unless all of them pass."""
    from localjudge.judging.message import summary
    from localjudge.values.criteria import Criterion

    listed = [Criterion(wording) for wording in criteria or ()]
    listed += [Criterion(wording, expected=False) for wording in forbidden or ()]
    if not listed:
        raise ValueError('There are no criteria. Give at least one, as in -c "is polite".')
    judge = judging.judge().using(threshold=threshold)
    text, given, sources = inputs.read()
    judgment = judge.evaluate(text, listed, given, sources)
    if as_json:
        print_json(judgment.to_dict())
    else:
        print_text(summary(judgment))
    if not judgment.passed:
        raise typer.Exit(FAILED)
