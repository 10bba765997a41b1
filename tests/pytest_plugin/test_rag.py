import json

TESTS = """
import os
from localjudge import checks

class Model:
    name = "own"

    def decide(self, state, questions):
        assert not os.environ.get("NO_MODEL")
        p = 0.1 if "bad" in state.text else 0.9
        return {name: YesNoAnswer(p) for name in questions}

def test_all():
    judge, outputs = Judge(Model()), ["good", "bad", "good too"]
    names = "faithful relevant matches_reference covers_reference cites_sources context_recall"
    ready = [getattr(checks, name)() for name in (*names.split(), "context_precision")]
    checks.all_of(ready).require(
        "It is so [1].", "Why?", ["good", "bad"], reference="It is so. That is why.", judge=judge
    )
    checks.repeat(outputs.pop, "is good", runs=3, at_least=2).require(judge=judge)
    assert judge.compare("good", "bad", "is good")
    judge.assert_that("not bad").satisfies("is good")
"""


def test_everything_is_reported_and_replayed_with_its_corrections(project):
    project.write("test_it.py", TESTS)
    project.write("l.jsonl", json.dumps({"text": "not bad", "criterion": "is good", "label": True}))
    assert project.run("--judge-record=answers.json").code == 1
    options = "--judge-corrections=l.jsonl", "--judge-report=report.json"
    run = project.run("--judge-replay=answers.json", *options, NO_MODEL="1")
    assert run.code == 0, run.output
    assert "1 correction" in run.output
    ready, repeated, compared, corrected = project.cases()["test_all"].checks
    assert ready.find("passage 2").subject.text == "bad"
    assert [one.subject.text for one in repeated.checks] == ["good too", "bad", "good"]
    assert [side.subject.text for side in compared.checks] == ["good", "bad"]
    assert corrected.corrected
