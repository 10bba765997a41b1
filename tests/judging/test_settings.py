import pickle
import re

import pytest

from localjudge import Judge, ModelError, ModelNotInstalledError, store
from localjudge.testing import ScriptedModel


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """Write ``[tool.localjudge]`` for a project whose tests start in a subfolder."""
    (tmp_path / "tests").mkdir()
    monkeypatch.chdir(tmp_path / "tests")
    monkeypatch.setenv("LOCALJUDGE_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("LOCALJUDGE_OFFLINE", "1")
    return lambda table: (tmp_path / "pyproject.toml").write_text(f"[tool.localjudge]\n{table}")


def test_the_argument_ranks_above_the_environment_and_that_above_the_project(project, monkeypatch):
    assert Judge().model.name == store.DEFAULT_MODEL
    project('model = "flan-t5-base"')
    assert Judge().model.name == "flan-t5-base"
    monkeypatch.setenv("LOCALJUDGE_MODEL", "flan-t5-small")
    assert Judge().model.name == "flan-t5-small"
    assert Judge("smollm2-135m").model.name == "smollm2-135m"


def test_the_projects_paths_start_at_its_file(project, tmp_path, monkeypatch):
    monkeypatch.delenv("LOCALJUDGE_CACHE")
    project('model = "m.gguf"\ncalibration = "c.json"\ncache = "cache"\ngpu-layers = -1')
    settings = Judge().settings
    assert settings.model == str(tmp_path / "m.gguf")
    assert (settings.calibration, settings.cache) == (tmp_path / "c.json", tmp_path / "cache")
    assert settings.gpu_layers == -1


def test_a_project_outside_the_repository_is_not_read(project, tmp_path):
    project("threshold = 0.9")
    assert Judge().settings.project_threshold == 0.9
    (tmp_path / "tests" / ".git").mkdir()
    assert Judge().settings.project_threshold is None


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("treshold = 0.9", "treshold"),
        ("threshold = 90", "at most 1"),
        ('threads = "2"', "whole number"),
        ("threshold =", "line 2"),
    ],
)
def test_a_bad_project_setting_names_its_file(project, table, cause):
    project(f"{table}\n")
    with pytest.raises(ValueError, match=rf"pyproject\.toml.*{cause}"):
        Judge()


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        ({"model": " "}, ValueError),
        ({"model": 5}, TypeError),
        ({"model": ScriptedModel}, TypeError),
        ({"calibration": 0.5}, TypeError),
        ({"cache": ""}, ValueError),
        ({"threads": 0}, ValueError),
        ({"threads": 513}, ValueError),
        ({"gpu_layers": -2}, ValueError),
        ({"listeners": ["print"]}, TypeError),
    ],
)
def test_a_bad_argument_is_refused_when_the_judge_is_made(settings, error):
    with pytest.raises(error):
        Judge(**settings)


def test_the_environment_moves_the_cache_or_turns_it_off(cache_folder, monkeypatch):
    assert Judge().settings.cache == Judge(cache=True).settings.cache == cache_folder
    assert Judge(cache=False).using(cache=True).settings.cache == cache_folder
    monkeypatch.setenv("LOCALJUDGE_CACHE", "0")
    assert Judge().settings.cache is False


def test_making_a_judge_neither_finds_its_model_nor_writes(tmp_path):
    judge = Judge("flan-t5-smal")
    assert not (tmp_path / "home").exists()
    with pytest.raises(ModelError, match="Did you mean flan-t5-small"):
        judge.evaluate("Hello.", "is polite")


@pytest.mark.parametrize("variable", ["LOCALJUDGE_OFFLINE", "HF_HUB_OFFLINE"])
def test_offline_without_the_model_the_error_gives_the_command(variable, monkeypatch):
    monkeypatch.delenv("LOCALJUDGE_OFFLINE")
    monkeypatch.setenv(variable, "1")
    with pytest.raises(ModelNotInstalledError, match=f"localjudge pull {store.DEFAULT_MODEL}"):
        Judge().assert_that("Hello.").does_not_satisfy("is rude")


def test_a_file_that_is_not_a_gguf_is_named(tmp_path):
    (path := tmp_path / "model.gguf").write_text("<html>404</html>" * 10)
    with pytest.raises(ModelError, match=f"{re.escape(str(path))}.*not a GGUF"):
        Judge(path).evaluate("Hello.", "is polite")


def test_using_gives_another_judge_and_leaves_the_first():
    judge = Judge(ScriptedModel(default=0.7))
    assert not judge.using(threshold=0.9).evaluate("Hello.", "is polite")
    assert judge.evaluate("Hello.", "is polite")


def test_a_judge_pickles_as_its_settings():
    judge = Judge(ScriptedModel(default=0.7), threshold=0.9, listeners=[lambda event: None])
    (verdict,) = pickle.loads(pickle.dumps(judge)).evaluate("Hello.", "is polite").verdicts
    assert (verdict.probability, verdict.threshold) == (0.7, 0.9)
