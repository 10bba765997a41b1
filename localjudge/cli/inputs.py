"""The text and its context, from arguments, files and standard input."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from localjudge.cli.options import Reasoning, at_most_one
from localjudge.values.files import decode, read_json

MAX_BYTES = 32 * 2**20

Text = Annotated[
    str | None,
    typer.Argument(
        help="The text. Without it or --file, or as -, it is read from standard input.",
        show_default=False,
    ),
]
TextFile = Annotated[
    list[Path] | None,
    typer.Option("--file", "-f", metavar="FILE", help="Read the text from a file."),
]
Given = Annotated[
    list[str] | None,
    typer.Option("--given", "-g", metavar="TEXT", help="The message that the text replies to."),
]
GivenFile = Annotated[
    list[Path] | None,
    typer.Option(
        "--given-file",
        metavar="FILE",
        help="The same from a file. A .json or .jsonl file holds a conversation's messages.",
    ),
]
Sources = Annotated[
    list[str] | None,
    typer.Option("--source", "-s", metavar="TEXT", help="A source of the text. Repeatable."),
]
SourceFiles = Annotated[
    list[Path] | None,
    typer.Option("--source-file", metavar="FILE", help="A file that is one source. Repeatable."),
]
Reference = Annotated[
    list[str] | None, typer.Option("--reference", "-r", metavar="TEXT", help="The expected answer.")
]
ReferenceFile = Annotated[
    list[Path] | None,
    typer.Option("--reference-file", metavar="FILE", help="The same from a file."),
]
Images = Annotated[
    list[str] | None,
    typer.Option("--image", metavar="FILE", help="An image, with or without a text. Repeatable."),
]


@dataclass(frozen=True)
class Inputs:
    """What the options say is to be judged."""

    text: Text = None
    file: TextFile = None
    given: Given = None
    given_file: GivenFile = None
    sources: Sources = None
    source_files: SourceFiles = None
    reference: Reference = None
    reference_file: ReferenceFile = None
    images: Images = None
    reasoning: Reasoning = False

    def read(self) -> dict[str, Any]:
        """The text and its context, as keywords for a judge."""
        file = at_most_one(self.file, "--file")
        given = [*(self.given or ()), *map(_read_given, self.given_file or ())]
        if len(given) > 1:
            raise ValueError(
                "Give one --given or --given-file. A conversation goes in a .json file."
            )
        passages = [*(self.sources or ()), *map(read_file, self.source_files or ())]
        references = [*(self.reference or ()), *map(read_file, self.reference_file or ())]
        return {
            "given": given[0] if given else None,
            "sources": passages or None,
            "reference": at_most_one(references, "A reference"),
            "images": self.images,
            "reasoning": self.reasoning,
            # Last, so that a mistake in the context does not wait for standard input.
            "text": _read_text(self.text, file, optional=bool(self.images)),
        }


def read_file(path: Path) -> str:
    """The text of a file in UTF-8, or in UTF-16 or UTF-32 with a byte-order mark."""
    with path.open("rb") as file:
        return _decode(file.read(MAX_BYTES + 1), str(path))


def parse_json(text: str, where: str) -> Any:
    """JSON data. A repeated key is refused, since one of its values would be lost."""
    try:
        return read_json(text)
    except ValueError as error:
        raise ValueError(f"Cannot read {where} as JSON: {error}. Correct the file.") from error


def _read_text(text: str | None, file: Path | None, *, optional: bool) -> str | None:
    if text is not None and file is not None:
        raise ValueError("There is both a text and a --file. Give one of them.")
    if file is not None and str(file) != "-":
        return read_file(file)
    if text is not None and text != "-":
        _warn_if_a_file(text)
        return text
    asked = text == "-" or file is not None
    if sys.stdin is not None and (asked or not sys.stdin.isatty()):
        content = sys.stdin.buffer.read(MAX_BYTES + 1)
        # CI closes standard input, and an empty text would pass every negative criterion.
        if content or asked:
            return _decode(content, "standard input")
    if optional:
        return None
    raise ValueError("There is no text. Give it as an argument, with --file, or on standard input.")


def _warn_if_a_file(text: str) -> None:
    try:
        is_file = Path(text).suffix and Path(text).is_file()
    except (OSError, ValueError):
        return
    if is_file:
        typer.echo(f"Warning: judging the name {text!r}. To judge the file, use --file.", err=True)


def _read_given(path: Path) -> object:
    if not (content := read_file(path)).strip():
        raise ValueError(f"{path} is empty. Fill it, or leave out --given-file.")
    if path.suffix.lower() == ".jsonl":
        lines = enumerate(content.split("\n"), 1)
        return [parse_json(line, f"line {n} of {path}") for n, line in lines if line.strip()]
    if path.suffix.lower() != ".json":
        return content
    data = parse_json(content, str(path))
    return data.get("messages", data) if isinstance(data, dict) else data


def _decode(content: bytes, where: str) -> str:
    if len(content) > MAX_BYTES:
        raise ValueError(f"There are over {MAX_BYTES >> 20} MiB in {where}. Judge it in parts.")
    remedy = "Save a document as plain text in UTF-8, and pass an image with --image."
    text = decode(content, where, ["utf-8"], remedy)
    if "\0" in text or text.startswith("%PDF-"):
        raise ValueError(f"Cannot read {where}: it has binary content. {remedy}")
    return text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\n")
