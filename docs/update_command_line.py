"""Write each command's summary into command-line.md: ``python docs/update_command_line.py``."""

from pathlib import Path

from typer.main import get_command

from localjudge.cli.app import build_app

PAGE = Path(__file__).parent / "reference" / "command-line.md"
MARK = "<!-- Everything below is written by `python docs/update_command_line.py`. -->"


def updated(page):
    lines = [
        f"- `{name}`: " + " ".join(command.help.split("\n\n")[0].split())
        for name, command in get_command(build_app()).commands.items()
    ]
    return "\n".join([page[: page.index(MARK)] + MARK, "", *lines]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(updated(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
