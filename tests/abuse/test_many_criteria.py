"""Thousands of criteria in one call."""

import functools
import json
import tracemalloc
from dataclasses import replace

import pytest

from localjudge import Judge, YesNo, checks
from localjudge.readout.patterns.reader import Reader
from localjudge.testing import ScriptedModel
from localjudge.values.state import make_state
from tests.readout.conftest import RuleEngine

CRITERIA = [f"mentions item {number}" for number in range(10_000)]
ODD_ONE = CRITERIA[7321]
COMMAND = f"""
from localjudge.cli import main
from localjudge.judging import route
from localjudge.testing import ScriptedModel

route.open_model = lambda *_, **__: ScriptedModel({{{ODD_ONE!r}: 0.1}}, default=0.9)
main()
"""


def test_the_message_names_only_the_criterion_that_failed():
    judge = Judge(ScriptedModel({ODD_ONE: 0.1}, default=0.9))
    with pytest.raises(AssertionError, match="1 of 10000 criteria") as failure:
        judge.assert_that("A list.").satisfies(CRITERIA)
    assert str(failure.value).count("mentions item") == 1
    assert ODD_ONE in str(failure.value)


def test_checks_folded_into_each_other_are_refused():
    folded = functools.reduce(checks.all_of, map(checks.contains, CRITERIA))
    with pytest.raises(ValueError, match="nested too deeply"):
        folded.run("A list.")


def test_a_suite_reports_every_one(capped, tmp_path):
    suite = {"cases": [{"id": "list", "text": "A list.", "checks": CRITERIA}]}
    (tmp_path / "suite.yaml").write_text(json.dumps(suite, indent=1))
    reports = [f"--report=report.{suffix}" for suffix in ("json", "html")]
    result = capped(COMMAND, "run", "suite.yaml", *reports)
    assert result.returncode == 1, result.stderr
    (case,) = json.loads((tmp_path / "report.json").read_text())["cases"]
    assert [check["name"] for check in case["checks"]] == CRITERIA
    assert [check["name"] for check in case["checks"] if check["status"] != "pass"] == [ODD_ONE]


def test_a_call_does_not_keep_the_features_of_each_pass():
    class WithFeatures(RuleEngine):
        def read(self, prompt):
            return replace(super().read(prompt), features=tuple(map(float, range(1024))))

    reader = Reader(WithFeatures(), make_state("A list."))
    reader.read(YesNo(CRITERIA[0]))
    tracemalloc.start()
    try:
        for criterion in CRITERIA[:300]:
            reader.read(YesNo(criterion))
        kept, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert kept / 300 < 4000
