"""The list of commands, and the program that runs one."""

import atexit
import functools
import gc
import inspect
import io
import os
import sys
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from localjudge.cli.terminal import reporting_problems
from localjudge.engine import ENDS_SOON

# Each command's "module:attribute" in this package: a function, or a Typer of subcommands.
# `--help` imports all these modules, so they import what is heavy inside their functions.
COMMANDS = {
    "check": "check:check",
    "ask": "check:ask",
    "run": "run:run",
    "serve": "serve:serve",
    "label": "label:label",
    "evaluate": "evaluate:evaluate",
    "calibrate": "evaluate:calibrate",
    "pull": "models:pull",
    "models": "models:app",
}


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        with reporting_problems():
            return super().invoke(ctx)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"localjudge {version('localjudge-llm')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Show the version and exit."
        ),
    ] = False,
) -> None:
    """Judge text with a small local model.

    The exit code is 0 if the text passed, 1 if it failed, and 2 if it could not be judged.
    """


def build_app(*only: str) -> typer.Typer:
    """The program with all its commands, or with just those that are named."""
    app = typer.Typer(
        name="localjudge",
        cls=_Commands,
        callback=_root,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        # Rich would read brackets in help texts and in users' arguments as markup.
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in only or COMMANDS:
        module, attribute = COMMANDS[name].split(":")
        command = getattr(import_module(f"{__package__}.{module}"), attribute)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(flattened(command))
    return app


def main() -> None:
    """Run the command in ``sys.argv``, and exit."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A terminal that lacks a character of the text must not cost the verdict.
        sys.stdout.reconfigure(errors="backslashreplace")
    # Start-up makes many objects and little garbage, and at exit all memory goes anyway.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if sys.argv[1:2] in (["check"], ["ask"]):  # The others may run the user's own code.
        # Pydantic would search every package, and NumPy's threads would spin as the model loads.
        os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
        os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
        ENDS_SOON.set()
    try:
        with reporting_problems():
            app = build_app(*COMMANDS.keys() & sys.argv[1:2])
            app(prog_name="localjudge", windows_expand_args=False)
    except typer.Exit as stop:
        sys.exit(stop.exit_code)


def flattened(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer needs it, with each field of a dataclass as a parameter of its own."""
    groups: dict[str, Any] = {}
    flat: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        if isinstance(kind := parameter.annotation, type) and is_dataclass(kind):
            groups[name] = kind
            flat += inspect.signature(kind).parameters.values()
        else:
            flat.append(parameter)

    @functools.wraps(command)
    def call(**values: Any) -> None:
        built = {
            name: kind(**{field.name: values.pop(field.name) for field in fields(kind)})
            for name, kind in groups.items()
        }
        command(**values, **built)

    signature = inspect.Signature([item.replace(kind=item.KEYWORD_ONLY) for item in flat])
    vars(call)["__signature__"] = signature
    call.__annotations__ = {item.name: item.annotation for item in flat}
    return call
