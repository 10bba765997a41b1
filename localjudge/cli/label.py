"""``localjudge label``: a walk through a report's verdicts in a terminal."""

import sys
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from localjudge.cli import options
from localjudge.cli.terminal import print_json, print_text
from localjudge.labels import key_of
from localjudge.labels.journal import Journal
from localjudge.reports import Report, read_report
from localjudge.values.characters import as_text, printable
from localjudge.values.questions import YesNo
from localjudge.values.state import State, make_state


def label(
    report: Annotated[
        Path, typer.Argument(help="A .json report from pytest or from `localjudge run`.")
    ],
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="FILE", help="The .jsonl or .csv file to add to."),
    ] = Path("labels.jsonl"),
    shuffle: Annotated[
        bool,
        typer.Option(
            "--shuffle",
            help="Take the verdicts in random order, so that a part of them is a fair sample for "
            "error rates and guarantees.",
        ),
    ] = False,
    as_json: options.AsJson = False,
) -> None:
    """Label a report's verdicts with one key each, the least certain first.

    Each key is saved at once. Run it again to go on where you stopped.
    """
    read, journal = read_report(report), Journal(output)
    if not any(read.verdicts()):
        raise ValueError(f"{report} holds no verdict on a criterion, so there is nothing to label.")
    waiting = open_verdicts(read, journal.labelled, shuffle=shuffle)
    added = walk(waiting, journal)
    left, total = len(waiting) - added, len(journal.labelled) + added
    if as_json:
        print_json({"file": str(output), "added": added, "labelled": total, "left": left})
    else:
        print_text(f"Added {added} to {output}, which now has {total}. {left} left to label.")


_KEYS = "[y]es  [n]o  [s]kip  [u]ndo  [q]uit"


@dataclass(frozen=True)
class Item:
    """A verdict that has no label yet."""

    case: str
    state: State
    question: YesNo
    probability: float


def open_verdicts(report: Report, labelled: set[str], *, shuffle: bool) -> list[Item]:
    """Each text and criterion that is still to be labelled, once, in the order to ask."""
    from localjudge.reports.model import image_files

    items: dict[str, Item] = {}
    for case, check in report.verdicts():
        if (subject := check.subject) and (subject.text is not None or subject.images):
            context = subject.given, subject.sources, subject.reference
            state = make_state(subject.text, *context, images=image_files(subject))
            question = YesNo(
                check.name, check.satisfied_when, check.not_satisfied_when, context=check.context
            )
            if (key := key_of(state, question)) not in labelled:
                items.setdefault(key, Item(case.id, state, question, check.probability or 0.0))
    if shuffle:
        # A key is a hash, so its order is random, and the same when the walk is taken up again.
        return [items[key] for key in sorted(items)]
    return sorted(items.values(), key=lambda item: abs(item.probability - 0.5))


def walk(items: Sequence[Item], journal: Journal) -> int:
    """Ask about each item until the end or a q. Returns how many labels were added."""
    keys: list[str] = []
    while len(keys) < len(items):
        item = items[len(keys)]
        _show(f"\n{len(keys) + 1} of {len(items)}: {item.case}\n{_describe(item)}\n{_KEYS}")
        key = _read_key()
        if key == "q":
            break
        if key == "u":
            if keys and keys.pop() != "s":
                journal.undo()
            continue
        if key != "s":
            journal.add(item.state, item.question, key == "y", item.case)
        keys.append(key)
    return len(keys) - keys.count("s")


def _describe(item: Item) -> str:
    """All that the judge was shown. Its answer is left out, since it would sway the label."""
    from localjudge.readout.render import render_message

    state, question = item.state, item.question
    given = state.given
    sections = {
        "Given": "\n".join(map(render_message, given)) if isinstance(given, tuple) else given,
        "Sources": "(none)" if state.sources == () else "\n\n".join(state.sources or ()),
        "Reference": state.reference,
        "Images": "\n".join(image.path or "(see the HTML report)" for image in state.images),
        "Text": None if state.text is None else as_text(state.text).strip() or "(empty)",
        "Does the text satisfy this?": question.instructions,
        "Yes when": question.yes,
        "No when": question.no,
    }
    return "\n".join(
        f"{name}\n{textwrap.indent(as_text(body), '  | ', lambda _: True)}"
        for name, body in sections.items()
        if body
    )


def _show(text: str) -> None:
    typer.echo(printable(text), err=True)


def _read_key() -> str:
    """One of y, n, s, u and q. The end of the input and Ctrl-C both quit."""
    try:
        while key := typer.getchar() if sys.stdin.isatty() else _piped_key():
            if key.lower() in ("y", "n", "s", "u", "q"):
                return key.lower()
            if key.strip():
                _show(_KEYS)
    except (KeyboardInterrupt, EOFError):
        pass
    return "q"


def _piped_key() -> str:
    key = sys.stdin.read(1)
    if key.strip() and key.lower() not in "ynsuq":
        # The s of a piped "yes" would skip a row, and put each later label on the wrong text.
        raise ValueError(f"Found {key!r} in the input. Send one letter for each verdict: {_KEYS}.")
    return key
