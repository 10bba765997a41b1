"""A real model in a home folder with an awkward name."""

import json
import os
import subprocess
import sys

import pytest

from localjudge import Judge, ModelError, store
from localjudge.store.inventory import export_model

TEXT, CRITERION = "Your booking is cancelled.", "mentions a booking"
ASCII_LOCALE = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}


@pytest.mark.model
def test_spaces_accents_and_signs_in_the_home_change_nothing(small_model, tmp_path):
    expected = Judge(small_model).probability(TEXT, CRITERION)
    export_model(small_model, bundle := tmp_path / "le modèle.tar")
    home = tmp_path / "Zoë O'Brien" / "mes mode\u0300les [50%] #1? 模型"
    environment = os.environ | {"LOCALJUDGE_HOME": str(home), "LOCALJUDGE_OFFLINE": "1"}
    del environment["LOCALJUDGE_CACHE"]

    def run(*arguments, locale=()):
        command = [sys.executable, "-m", "localjudge", *arguments, "--json"]
        result = subprocess.run(command, env=environment | dict(locale), capture_output=True)
        assert result.returncode in (0, 1)
        assert result.stderr == b""
        return json.loads(result.stdout)

    run("models", "import", bundle)
    bundle.unlink()
    check = ("check", TEXT, "-c", CRITERION, "--model", small_model)
    verdicts = [run(*check, locale=locale)["verdicts"][0] for locale in (ASCII_LOCALE, {})]
    assert [(v["probability"], v["cached"]) for v in verdicts] == [
        (expected, False),
        (expected, True),
    ]
    assert run("models", "remove", small_model)["freed"] > 10**7
    assert os.listdir(home.parent) == [home.name]  # noqa: PTH208


def test_a_tilde_that_stands_for_no_home_is_explained(monkeypatch):
    with pytest.raises(ValueError, match=r"no home folder.*~no-such-user/cache"):
        Judge(cache="~no-such-user/cache")
    monkeypatch.setenv("LOCALJUDGE_HOME", "~no-such-user")
    with pytest.raises(ModelError, match="Set LOCALJUDGE_HOME"):
        store.home()
