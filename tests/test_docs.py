"""The examples in README.md and docs/ run, and the links between the pages lead somewhere.

A page's Python blocks form one module, which pytest runs in an empty folder with the default
model. So a block sees the names of those above it, and `test_` functions run with their fixtures.
A comment on the line above a block changes what happens to it:

    <!-- not run: it needs a server -->   A Python block is only compiled. The reason is required.
    <!-- file: labels.csv -->             The block is written to this file before anything runs.
    <!-- prints -->                       The page must print this block.
"""

import ast
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
MARK = re.compile(r"<!-- (?:not run: (?P<reason>\S.*)|file: (?P<file>\S+)|(?P<prints>prints)) -->")


@dataclass(frozen=True)
class Block:
    line: int
    python: bool
    content: str
    reason: str | None = None
    file: str | None = None
    prints: str | None = None

    @property
    def runs(self):
        return self.python and not (self.reason or self.file or self.prints)


def tokens(page):
    return MarkdownIt().parse(page.read_text(encoding="utf-8"))


def blocks(page):
    found, above = [], ""
    for token in tokens(page):
        if token.type == "fence":
            mark = MARK.fullmatch(above)
            python = token.info.lower().split()[:1] in (["python"], ["py"])
            marks = mark.groupdict() if mark else {}
            found.append(Block(token.map[0] + 1, python, token.content, **marks))
        above = token.content.strip() if token.type == "html_block" else ""
    return found


def run_page(page, folder):
    """What went wrong, or None."""
    module = ""
    for block in blocks(page):
        if block.runs:
            # Line numbers in a traceback are those of the page.
            module += "\n" * (block.line - module.count("\n")) + block.content
        elif block.file:
            (folder / block.file).parent.mkdir(parents=True, exist_ok=True)
            (folder / block.file).write_text(block.content, encoding="utf-8")
    script = folder / f"test_page_{page.stem.replace('-', '_')}.py"
    script.write_text(module, encoding="utf-8")
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-qs", "-p", "no:cacheprovider", script.name],
        cwd=folder,
        env=os.environ | {"PYTHONUTF8": "1"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
    )
    if result.returncode not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
        return result.stdout + result.stderr
    for block in blocks(page):
        if block.prints and block.content.strip() not in result.stdout:
            return f"The block at line {block.line} is not in the output:\n{result.stdout}"
    return None


def name(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.model
@pytest.mark.parametrize("page", [p for p in PAGES if any(b.runs for b in blocks(p))], ids=name)
def test_the_examples_run(page, tmp_path):
    if problem := run_page(page, tmp_path):
        pytest.fail(f"{name(page)}:\n{problem}", pytrace=False)


def test_the_examples_that_are_not_run_are_python():
    for page in PAGES:
        for block in blocks(page):
            if block.python:
                ast.parse("\n" * block.line + block.content, name(page))


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    if not (anchor and target.exists()):
        return target.exists()
    headings = [b.content for a, b in pairwise(tokens(target)) if a.type == "heading_open"]
    return anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def links(page):
    children = [child for token in tokens(page) for child in token.children or ()]
    return [str(child.attrs["href"]) for child in children if child.type == "link_open"]


def test_links_lead_to_files_and_headings_that_exist():
    others = [*ROOT.glob("*/README.md"), *ROOT.glob("*/*/README.md")]
    pages = [*PAGES, *(page for page in others if not name(page).startswith("."))]
    inner = [(page, to) for page in pages for to in links(page) if ":" not in to]
    assert [(name(page), to) for page, to in inner if not leads_somewhere(page, to)] == []
    assert not leads_somewhere(PAGES[0], "#no-such-heading")


def test_the_readme_lists_every_page():
    listed = {link.partition("#")[0] for link in links(PAGES[0])}
    assert [name(page) for page in PAGES[1:] if name(page) not in listed] == []


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("Words.\n\n```python\nx = 1\n```\n\n```python\nassert x == 2\n```\n", "page.py:8"),
        ("```python\ndef test_it():\n    assert 1 == 2\n```\n", "1 failed"),
        ("```python\nprint('a')\n```\n<!-- prints -->\n```text\nbee\n```\n", "not in the output"),
        ("<!-- not run: -->\n```python\nassert False\n```\n", "assert False"),
    ],
    ids=["statement", "test function", "output", "no reason"],
)
def test_a_wrong_example_is_noticed(text, problem, tmp_path):
    (page := tmp_path / "page.md").write_text(text)
    assert problem in run_page(page, tmp_path)
