import os

import pytest

from localjudge.engine import threads
from localjudge.judging.settings import read_settings

V1 = "4:cpu,cpuacct:/docker/abc\n3:memory:/docker/abc"


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("", {}, 8),
        ("0::/", {"cpu.max": "max 100000"}, 8),
        ("0::/", {"cpu.max": "250000 100000"}, 2),
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        ("0::/", {"cpu.max": "6400000 100000"}, 8),
        ("0::/", {"cpu.max": "nonsense"}, 8),
        ("0::/a/b", {"a/cpu.max": "300000 100000", "a/b/cpu.max": "500000 100000"}, 3),
        (V1, {"cpu/cpu.cfs_quota_us": "400000", "cpu/cpu.cfs_period_us": "100000"}, 4),
        (V1, {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 8),
    ],
)
def test_usable_cores_honour_affinity_and_container_limits(
    tmp_path, monkeypatch, membership, files, cores
):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)), raising=False)
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {"proc/self/cgroup": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert threads.usable_cores(tmp_path) == cores


@pytest.mark.parametrize(
    ("capacities", "allowed", "cores"),
    [
        ([446] * 4 + [1024] * 4, range(8), 4),
        ([250] * 4 + [870] * 3 + [1024], range(8), 4),
        ([446] * 4 + [1024] * 4, range(3), 3),
        ([1024] * 8, range(8), 8),
    ],
)
def test_efficiency_cores_count_only_where_there_are_no_others(
    tmp_path, monkeypatch, capacities, allowed, cores
):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(allowed), raising=False)
    for number, capacity in enumerate(capacities):
        (folder := tmp_path / f"sys/devices/system/cpu/cpu{number}").mkdir(parents=True)
        (folder / "cpu_capacity").write_text(f"{capacity}\n")
    assert threads.usable_cores(tmp_path) == cores


@pytest.mark.parametrize(
    ("requested", "setting", "workers", "count"),
    [
        (None, "", "", 8),
        (None, "", "3", 2),
        (None, "", "16", 1),
        (None, "5", "4", 5),
        (3, "5", "", 3),
    ],
)
def test_threads_come_from_the_argument_the_environment_or_a_share_of_the_cores(
    monkeypatch, requested, setting, workers, count
):
    monkeypatch.setattr(threads, "usable_cores", lambda: 8)
    monkeypatch.setenv("LOCALJUDGE_THREADS", setting)
    monkeypatch.setenv("PYTEST_XDIST_WORKER_COUNT", workers)
    assert threads.thread_count(requested) == count


@pytest.mark.parametrize(("setting", "count"), [("", 7), ("5", 5)])
def test_the_environment_ranks_above_the_project_file(tmp_path, monkeypatch, setting, count):
    (tmp_path / "pyproject.toml").write_text("[tool.localjudge]\nthreads = 7")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOCALJUDGE_THREADS", setting)
    assert threads.thread_count(read_settings().threads) == count


@pytest.mark.parametrize("setting", ["0", "-1", "two", "1.5", "513"])
def test_a_bad_thread_setting_is_named(monkeypatch, setting):
    monkeypatch.setenv("LOCALJUDGE_THREADS", setting)
    with pytest.raises(ValueError, match=r"LOCALJUDGE_THREADS.*1 to 512"):
        threads.thread_count()
