import subprocess
import sys

import pytest

from localjudge.store import install, resolve
from tests.engine import tiny_models


@pytest.fixture
def trials(monkeypatch):
    install.try_out.cache_clear()
    commands, run = [], subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda *a, **k: commands.append(a) or run(*a, **k))
    return commands


def test_a_file_that_aborts_llama_cpp_is_an_error_and_the_judge_lives(tmp_path):
    path = tiny_models.write(tmp_path / "même jeton.gguf")
    path.write_bytes(path.read_bytes().replace(b"\3\0\0\0\0\0\0\0yes", b"\3\0\0\0\0\0\0\0Yes", 1))
    command = [sys.executable, "-m", "localjudge", "check", "yes", "-c", "is due", "-m", path]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 2
    assert "crashes llama.cpp" in result.stderr
    assert "GGML_ASSERT" in result.stderr


def test_pull_does_not_call_a_truncated_file_ready(tmp_path, cli):
    path = tiny_models.write(tmp_path / "coupé.gguf")
    path.write_bytes(path.read_bytes()[:-1000])
    result = cli("pull", path)
    assert result.exit_code == 2
    assert "coupé.gguf cannot be loaded" in result.stderr
    assert "download it again" in result.stderr


def test_a_file_is_tried_once_until_it_changes(tmp_path, trials):
    path = tiny_models.write(tmp_path / "m.gguf")
    assert resolve(path).tried_path() == path
    install.try_out.cache_clear()
    resolve(path).tried_path()
    assert len(trials) == 1
    resolve(tiny_models.write(path, "t5")).tried_path()
    assert len(trials) == 2


def test_a_built_in_model_needs_no_trial(pin, trials):
    assert resolve("tiny").tried_path() == resolve("tiny").path()
    assert trials == []
