"""The real model on the example suite. None of its texts is in the training data."""

import subprocess
import sys

import pytest

from localjudge.judging.message import causes
from localjudge.reports import read_report

pytestmark = pytest.mark.model


@pytest.fixture(scope="module")
def cases(pytestconfig, tmp_path_factory):
    report = tmp_path_factory.mktemp("rubrics") / "report.json"
    suite = pytestconfig.rootpath / "examples" / "rubrics" / "suite.yaml"
    command = ["run", suite, "--model", "localjudge-2", "--report", report, "--no-resume"]
    done = subprocess.run(
        [sys.executable, "-m", "localjudge", *command], capture_output=True, text=True, check=False
    )
    assert done.returncode == 1, done.stderr
    return {case.id: case for case in read_report(report).cases}


@pytest.mark.parametrize("name", ["good-delay", "good-reset", "good-fares"])
def test_a_good_reply_passes(name, cases):
    assert cases[name].status == "pass"


@pytest.mark.parametrize(
    ("name", "cause"),
    [("bad-delay", "a refund"), ("bad-reset", "current password"), ("bad-fares", "Students")],
)
def test_a_failure_names_its_line_or_claim(name, cause, cases):
    (check,) = cases[name].checks
    assert cause in next(causes(check))
