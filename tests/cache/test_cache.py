import math
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from localjudge import JudgeWarning
from localjudge.backends.cache import Cache, digest

pytestmark = pytest.mark.filterwarnings("error::localjudge.JudgeWarning")

KEY = digest("key")
WORKER = """
import sys, warnings
from pathlib import Path
from localjudge.backends.cache import Cache, digest

warnings.simplefilter(sys.argv[3])
cache, me = Cache(Path(sys.argv[1])), int(sys.argv[2])
print(flush=True)
sys.stdin.read()
for number in range(25):
    cache.put(digest(me, number), [me, number])
    cache.put(digest("shared", number), ["shared", number])
    keys = {digest(who, number): [who, number] for who in ["shared", *range(8)]}
    assert all(value == keys[key] for key, value in cache.get(keys).items())
"""


def run_eight_at_once(folder, warnings):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    command = [sys.executable, "-c", WORKER, str(folder)]
    workers = [subprocess.Popen([*command, str(me), warnings], **pipes) for me in range(8)]
    for worker in workers:
        worker.stdout.readline()
    for worker in workers:
        worker.stdin.close()
    for worker in workers:
        with worker:
            assert (worker.stdout.read(), worker.wait()) == (b"", 0)


def execute(cache, statement):
    with closing(sqlite3.connect(cache.path, isolation_level=None)) as db:
        return db.execute(statement).fetchall()


@pytest.fixture
def cache(tmp_path):
    return Cache(tmp_path / "mon cache ?#%")


def test_a_value_comes_back_to_the_last_bit(cache):
    value = {"logits": [math.nextafter(0.1, 1), 5e-324], "sentence": "a\0b \ud83d\ude00 \U0001f600"}
    cache.put(KEY, value)
    assert Cache(cache.path.parent).get([KEY, digest("absent")]) == {KEY: value}


def test_what_a_model_could_tell_apart_has_different_keys():
    parts = [("ab", "c"), ("a", "bc"), (None,), ([],), ("",), ("\ud83d\ude00",), ("\U0001f600",)]
    parts += [({"a": 1, "b": 2},), ({"b": 2, "a": 1},)]
    assert len({digest(*part) for part in parts}) == len(parts)


def test_the_file_stays_bounded_and_the_oldest_entries_go(tmp_path):
    cache = Cache(tmp_path, max_bytes=64_000)
    for number in range(400):
        cache.put(digest(number), "x" * 1000)
    assert cache.path.stat().st_size < 80_000
    assert list(cache.get([digest(0), digest(399)])) == [digest(399)]


def test_eight_processes_share_a_new_cache_and_lose_nothing(cache):
    run_eight_at_once(cache.path.parent, "error")
    expected = {digest(who, n): [who, n] for who in ["shared", *range(8)] for n in range(25)}
    assert cache.get(expected) == expected


def test_eight_processes_that_find_a_damaged_cache_leave_a_sound_one(tmp_path):
    cache = Cache(tmp_path)
    cache.path.write_bytes(b"not a database" * 1000)
    run_eight_at_once(tmp_path, "ignore")
    assert execute(cache, "PRAGMA integrity_check") == [("ok",)]
    assert cache.get([digest("shared", 24)]) == {digest("shared", 24): ["shared", 24]}


@pytest.mark.parametrize(
    "damage",
    [
        lambda cache: cache.path.write_bytes(b"not a database" * 1000),
        lambda cache: cache.path.write_bytes(cache.path.read_bytes()[:5000]),
        lambda cache: cache.path.write_bytes(cache.path.read_bytes()[:4096] + b"\xff" * 8192),
        lambda cache: execute(cache, "DROP TABLE entries"),
    ],
    ids=["overwritten", "cut short", "pages scribbled on", "table dropped"],
)
def test_a_damaged_cache_is_rebuilt(cache, damage):
    cache.put(KEY, 1)
    damage(cache)
    with pytest.warns(JudgeWarning, match="damaged.*rebuilt"):
        assert cache.get([KEY]) == {}
    cache.put(KEY, 2)
    assert cache.get([KEY]) == {KEY: 2}


def test_a_changed_digit_is_a_miss_not_a_wrong_answer(cache):
    cache.put(KEY, -1.234567)
    content = cache.path.read_bytes()
    cache.path.write_bytes(content.replace(b"-1.234567", b"91.234567"))
    assert cache.get([KEY]) == {}


def test_a_cache_of_a_newer_version_is_left_alone(cache):
    cache.put(KEY, 1)
    execute(cache, "PRAGMA user_version = 99")
    before = cache.path.read_bytes()
    with pytest.warns(JudgeWarning, match="newer localjudge"):
        cache.put(KEY, 2)
    assert cache.path.read_bytes() == before


def test_an_unusable_folder_warns_once_with_the_remedy(tmp_path):
    (tmp_path / "file").touch()
    cache = Cache(tmp_path / "file" / "cache")
    with pytest.warns(JudgeWarning, match="goes on without it.*LOCALJUDGE_CACHE"):
        cache.put(KEY, 1)
    assert cache.get([KEY]) == {}
