"""Write the commands' own help into command-line.md: ``python docs/update_command_line.py``."""

import re
from pathlib import Path

from typer.main import get_command

from localjudge.cli.app import build_app

PAGE = Path(__file__).parent / "reference" / "command-line.md"
MARK = "<!-- Everything below is written by `python docs/update_command_line.py`. -->"


def updated(page):
    """The page with its reference as the commands describe themselves now."""
    sections = describe(get_command(build_app()), "localjudge")
    return "\n\n".join([page[: page.index(MARK)] + MARK, *sections]) + "\n"


def describe(command, name):
    # Not the text of --help itself, whose layout changes with the terminal and with Typer.
    shown = [p for p in command.params if not getattr(p, "hidden", False)]
    arguments = [usage(p) for p in shown if p.param_type_name == "argument"]
    yield f"### `{' '.join([name, *arguments])}`"
    for paragraph in (command.help or "").split("\n\n"):
        if paragraph.strip():
            yield markdown(paragraph)
    if shown:
        rows = [f"| `{usage(p)}` | {meaning(p)} |" for p in shown]
        yield "\n".join(["| Parameter | Meaning |", "|---|---|", *rows])
    for word, subcommand in getattr(command, "commands", {}).items():
        yield from describe(subcommand, f"{name} {word}")


def usage(parameter):
    value = (parameter.metavar or parameter.name.upper()).strip("[]").replace("|", "/")
    if parameter.param_type_name == "argument":
        value += "..." if parameter.nargs == -1 and not value.endswith("...") else ""
        return value if parameter.required else f"[{value}]"
    flags = ", ".join(sorted(parameter.opts, key=len) + parameter.secondary_opts)
    return flags if parameter.is_flag else f"{flags} {value}"


def meaning(parameter):
    words = markdown(parameter.help or "").replace("|", "\\|")
    if parameter.required:
        return f"{words} Required."
    if parameter.default is None or isinstance(parameter.default, bool):
        return words
    return f"{words} Default: `{getattr(parameter.default, 'value', parameter.default)}`."


def markdown(text):
    """One line, with what Markdown would swallow escaped outside code."""
    return re.sub(
        r"(`[^`]*`)|[<*]", lambda found: found[1] or f"\\{found[0]}", " ".join(text.split())
    )


if __name__ == "__main__":
    PAGE.write_text(updated(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
