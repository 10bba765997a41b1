from docs.update_command_line import PAGE, updated
from localjudge.cli.app import COMMANDS


def test_the_reference_in_the_docs_is_that_of_the_commands():
    page = PAGE.read_text(encoding="utf-8")
    assert page == updated(page), "It is stale. Run: python docs/update_command_line.py"
    assert all(f"- `{name}`: " in page for name in COMMANDS)
