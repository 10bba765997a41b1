"""What a command prints, and how it ends. Users' text is never read as markup or terminal codes.

Exit code 1 only ever means that something was judged, and failed: a command raises
``typer.Exit(FAILED)`` for that. Any other error it lets out, to be printed with exit code 2.
"""

import json
import os
import sys
import time
import traceback
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress

import typer

from localjudge.values.characters import printable
from localjudge.values.errors import JudgeError

PASSED = 0
FAILED = 1
COULD_NOT_JUDGE = 2


@contextmanager
def reporting_problems() -> Iterator[None]:
    """Turn warnings and errors into plain lines on standard error, and errors into exit code 2."""
    shown = warnings.showwarning
    warnings.showwarning = _show_warning
    try:
        yield
    except typer.Exit:
        raise
    except BrokenPipeError:
        # Python flushes once more on its way out, and would complain of the same pipe.
        with suppress(OSError, ValueError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise typer.Exit(COULD_NOT_JUDGE) from None
    except Exception as error:
        if getattr(error, "exit_code", None) == COULD_NOT_JUDGE and hasattr(error, "show"):
            raise  # A usage error, which Typer prints under the command's usage.
        if os.environ.get("LOCALJUDGE_DEBUG") == "1":
            traceback.print_exc()
        typer.echo(printable(f"Error: {_explain(error)}"), err=True)
        raise typer.Exit(COULD_NOT_JUDGE) from error
    finally:
        warnings.showwarning = shown


def _explain(error: Exception) -> str:
    if isinstance(error, typer.Abort | EOFError):
        return "Stopped before the end."
    if hasattr(error, "format_message"):
        return str(error.format_message())
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"Cannot use {error.filename}: {error.strerror}. Check the path and its permissions."
    if isinstance(error, JudgeError | ValueError | TypeError | OSError | ImportError | Warning):
        return str(error)
    return (
        f"localjudge failed unexpectedly ({type(error).__name__}: {error}). "
        "Set LOCALJUDGE_DEBUG=1 for the traceback."
    )


def _show_warning(message: Warning | str, *args: object, **kwargs: object) -> None:
    typer.echo(printable(f"Warning: {message}"), err=True)


STATUS_STYLES = {
    r"(?m)^PASS\b": "bold green",
    r"(?m)^(?:FAIL|ERROR)\b": "bold red",
    r"(?m)^ABSTAIN\b": "bold yellow",
}


def print_json(data: object) -> None:
    """Print plain data as JSON, in ASCII so that no terminal's encoding can damage it."""
    typer.echo(json.dumps(data, indent=2, allow_nan=False))


def print_text(text: str, styles: Mapping[str, str] = STATUS_STYLES) -> None:
    """Print lines unwrapped. On a terminal, each pattern in ``styles`` gets its Rich style."""
    if not (sys.stdout.isatty() or os.environ.get("FORCE_COLOR")):
        typer.echo(printable(text))  # Rich takes longer to import than a cached verdict takes.
        return
    from rich.console import Console
    from rich.text import Text

    styled = Text(printable(text))
    for pattern, style in styles.items():
        styled.highlight_regex(pattern, style)
    # Rich exits with code 1 when its pipe is closed, so it only renders.
    console = Console(soft_wrap=True)
    with console.capture() as rendered:
        console.print(styled)
    typer.echo(rendered.get(), nl=False, color=True)


_LOG_EVERY_SECONDS = 30


@contextmanager
def judging_progress() -> Iterator[Callable[[int, int], None]]:
    """Give a function of the rows done and all rows: a bar on a terminal, a rare line in a log."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress

        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task("Judging", total=None)
            yield lambda done, total: bar.update(task, completed=done, total=total)
        return
    shown = time.monotonic()

    def log(done: int, total: int) -> None:
        nonlocal shown
        if time.monotonic() - shown > _LOG_EVERY_SECONDS:
            shown = time.monotonic()
            print(f"localjudge: judged {done:,} of {total:,} rows", file=sys.stderr, flush=True)

    yield log
