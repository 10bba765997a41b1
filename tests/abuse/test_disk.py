"""A disk that fills, and a cache that another program holds."""

import sqlite3
from contextlib import closing

import pytest

from localjudge import JudgeWarning
from localjudge.backends import cache
from localjudge.backends.cache import Cache, digest
from localjudge.labels import read_labels

FILLS = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))\n"
CACHE = """
import warnings
from pathlib import Path
from localjudge.backends.cache import Cache, digest

warnings.simplefilter("always")
cache = Cache(Path.cwd())
for number in range(100):
    cache.put(digest(number), [number] * 300)
"""
LABELS = """
import sys
from pathlib import Path
from localjudge import YesNo
from localjudge.labels.journal import Journal
from localjudge.values.state import make_state

journal = Journal(Path(sys.argv[1]))
for number in range(3):
    journal.add(make_state(f"Reply {number}. " * 2000), YesNo("is polite"), True, "all")
"""
REPORT = """
from localjudge.reports import Case, Report, write_report

write_report(Report("nightly", (Case("long", "fail", message="why " * 20_000),)), "report.json")
"""


def test_a_full_disk_costs_the_cache_one_warning_and_no_entry(capped, tmp_path):
    result = capped(FILLS + CACHE)
    assert result.returncode == 0, result.stderr
    assert result.stderr.count("judging goes on without it") == 1
    kept = Cache(tmp_path).get(map(digest, range(100)))
    assert 0 < len(kept) < 100
    assert kept == {digest(number): [number] * 300 for number in range(len(kept))}


@pytest.mark.parametrize("name", ["labels.csv", "labels.jsonl"])
def test_a_full_disk_leaves_the_labels_so_far_whole(capped, tmp_path, name):
    assert f"File too large: '{name}'" in capped(FILLS + LABELS, name).stderr
    texts = [example.state.text for example in read_labels(tmp_path / name).examples]
    assert texts == ["Reply 0. " * 2000, "Reply 1. " * 2000]


def test_a_full_disk_leaves_the_earlier_report(capped, tmp_path):
    (tmp_path / "report.json").write_text("earlier")
    assert "File too large" in capped(FILLS + REPORT).stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        "report.json": "earlier"
    }


def test_a_cache_that_stays_locked_is_waited_for_once(tmp_path, monkeypatch):
    waits, connect = [], sqlite3.connect

    def noting(*arguments, timeout, **options):
        waits.append(timeout)
        return connect(*arguments, timeout=timeout, **options)

    Cache(tmp_path).put(digest("first"), 1)
    monkeypatch.setattr(cache, "_BUSY_SECONDS", 0.01)
    monkeypatch.setattr(sqlite3, "connect", noting)
    with closing(connect(Cache(tmp_path).path, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        for number in range(3):
            with pytest.warns(JudgeWarning, match="locked"):
                Cache(tmp_path).put(digest(number), number)
    Cache(tmp_path).put(digest("last"), 2)
    assert Cache(tmp_path).get([digest("last")]) == {digest("last"): 2}
    assert waits == [0.01, 0, 0, 0, 0.01]
