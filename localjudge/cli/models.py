"""``localjudge pull`` and ``localjudge models``."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from localjudge.cli.options import AsJson
from localjudge.cli.terminal import FAILED, print_json, print_text

app = typer.Typer(help="List, verify, remove and carry models.")

_MODEL = "A built-in name, hf:owner/repo with an optional /file.gguf, or a folder of safetensors."
Model = Annotated[str, typer.Argument(help=_MODEL, show_default=False)]


def pull(
    model: Annotated[str | None, typer.Argument(help=_MODEL, show_default=False)] = None,
    as_json: AsJson = False,
) -> None:
    """Install a model, so that judging needs no network. Without a name, the default model."""
    from localjudge.store import resolve

    source = resolve(_configured_model() if model is None else model)
    path = source.tried_path()
    result = {"name": source.name, "path": str(path), "identity": source.identity()}
    _report(as_json, result, f"{source.name} is ready: {path}")


@app.callback(invoke_without_command=True)
def _list_by_default(context: typer.Context, as_json: AsJson = False) -> None:
    if context.invoked_subcommand is None:
        list_(as_json)
    elif as_json:
        raise typer.BadParameter(f"put --json after {context.invoked_subcommand}")


@app.command("list")
def list_(as_json: AsJson = False) -> None:
    """Show the built-in models and everything that is installed."""
    from localjudge.store import home
    from localjudge.store.inventory import list_models
    from localjudge.store.progress import human_size

    entries = list_models()
    rows = [("MODEL", "STATUS", "ON DISK", "DOWNLOAD", "NOTES")] + [
        (
            entry.name + (" (default)" if entry.default else ""),
            entry.status,
            human_size(entry.size) if entry.size else "-",
            human_size(entry.download_size) if entry.download_size else "-",
            entry.problem or entry.description,
        )
        for entry in entries
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    table = "\n".join([*lines, "", f"Models are kept in {home()}"])
    _report(as_json, [asdict(entry) for entry in entries], table)


@app.command()
def verify(
    model: Annotated[str | None, typer.Argument(help=_MODEL, show_default=False)] = None,
    as_json: AsJson = False,
) -> None:
    """Hash a model's file again, or every installed model's. Exits 1 if one is damaged."""
    from localjudge.store import inventory

    entries = inventory.verify(model)
    lines = [
        f"{entry.name} is damaged: {entry.problem}. Run: localjudge "
        # Without a manifest, nothing says where a model that is not built in came from.
        f"{'pull' if entry.identity else 'models remove'} {shlex.quote(entry.name)}"
        if entry.problem
        else f"{entry.name} is intact."
        for entry in entries
    ]
    text = "\n".join(lines) or "No model is installed."
    _report(as_json, [asdict(entry) for entry in entries], text)
    if any(entry.problem for entry in entries):
        raise typer.Exit(FAILED)


@app.command()
def remove(model: Model, as_json: AsJson = False) -> None:
    """Delete an installed model and any partial download. Your own files are never deleted."""
    from localjudge.store import inventory
    from localjudge.store.progress import human_size

    freed = inventory.remove(model)
    _report(as_json, {"name": model, "freed": freed}, f"Removed {model} ({human_size(freed)}).")


@app.command()
def export(
    model: Annotated[str, typer.Argument(help="A built-in name, or an hf: address.")],
    file: Annotated[Path, typer.Argument(help="The bundle to write, such as model.tar.")],
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
    as_json: AsJson = False,
) -> None:
    """Write a model to one file, for a machine that has no network."""
    from localjudge.store.inventory import export_model

    export_model(model, file, overwrite=force)
    command = f"localjudge models import {shlex.quote(file.name)}"
    text = f"Wrote {file}. On the other machine, run: {command}"
    _report(as_json, {"name": model, "path": str(file)}, text)


@app.command("import")
def import_(
    file: Annotated[Path, typer.Argument(help="A bundle from `localjudge models export`.")],
    as_json: AsJson = False,
) -> None:
    """Check and install an exported model, without the network."""
    from localjudge.store.inventory import import_model

    pull(import_model(file).spec, as_json)


def _configured_model() -> str:
    from localjudge.judging.route import Route
    from localjudge.judging.settings import read_settings
    from localjudge.store import DEFAULT_MODEL

    return str(Route(read_settings()).choice or DEFAULT_MODEL)


def _report(as_json: bool, result: object, text: str) -> None:
    if as_json:
        print_json(result)
    else:
        print_text(text)
