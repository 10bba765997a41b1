"""What is public may grow, and nothing that users wrote against it may break."""

import re

import pytest

from tests.compatibility.surface import MODULES, PINNED, broken, surface

PROMISED = PINNED.read_text(encoding="utf-8").splitlines()


def test_every_promise_is_kept():
    kinds = {line.split()[0].partition(".")[0] for line in PROMISED}
    assert kinds == {"localjudge", "async", "json", "command", "pytest", "route"}
    assert broken(PROMISED, surface()) == []


@pytest.mark.parametrize(
    ("now", "breaks"),
    [
        ("f(a, b=1, *, c=None)", False),
        ("f(a, b=1, d=2, *, e=3, c=None)", False),
        ("f(a=None, b=1, c=None)", False),
        ("g(a, b=1, *, c=None)", True),
        ("async f(a, b=1, *, c=None)", True),
        ("f", True),
        ("f(a, b=1)", True),
        ("f(x, b=1, *, c=None)", True),
        ("f(a, d=0, b=1, *, c=None)", True),
        ("f(a, *, b=1, c=None)", True),
        ("f(a, b=2, *, c=None)", True),
        ("f(a, b, *, c=None)", True),
        ("f(a, b=1, *, c=None, d)", True),
    ],
)
def test_a_signature_may_only_accept_more(now, breaks):
    assert bool(broken(["f(a, b=1, *, c=None)"], [now, "new.name"])) == breaks


def test_a_line_that_is_gone_is_a_broken_promise():
    assert broken(["route GET /a", "route GET /b"], ["route GET /b"]) == ["route GET /a"]


def test_the_manual_names_the_public_modules_and_imports_only_from_them(pytestconfig):
    root = pytestconfig.rootpath
    page = (root / "docs/compatibility.md").read_text(encoding="utf-8")
    assert [module for module in MODULES if f"`{module}`" not in page] == []
    files = [root / "README.md", *root.glob("docs/**/*.md"), *root.glob("examples/**/*.py")]
    imports = re.findall(
        r"from (localjudge[\w.]*) import (\([^)]*\)|[\w, ]+)",
        "\n".join(file.read_text(encoding="utf-8") for file in files),
    )
    used = {f"{module}.{name}" for module, names in imports for name in re.findall(r"\w+", names)}
    assert "localjudge.Judge" in used
    assert used - {re.split(r"[( ]", line)[0] for line in PROMISED} == set()
