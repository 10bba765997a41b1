"""The conditions of a rubric and the claims of a text, from a model's answer to the verdict."""

import json

import pytest

from localjudge import Claim, Criterion, Judge, Part, YesNo, YesNoAnswer
from localjudge.testing import ScriptedModel
from localjudge.values.answers import RawLogits, read_breakdown
from localjudge.values.questions import question_from_dict


def part(line, probability, expected=True, any_of=None):
    return Part(line, expected, YesNoAnswer(probability), any_of)


def verdict(scripted, **options):
    return Judge(ScriptedModel(default=scripted)).evaluate("Hi", "rubric", **options).verdicts[0]


def test_a_part_passes_when_its_line_is_honoured():
    parts = [part("greets", 0.7), part("swears", 0.9, False), part("lies", 0.1, False)]
    judged = verdict([*parts, part("rhymes", 0.5)])
    assert [one.status for one in judged.parts] == ["pass", "fail", "pass", "abstain"]
    assert [one.criterion for one in judged.failed_parts] == ["swears", "rhymes"]
    assert judged.probability == pytest.approx(0.1)
    assert [one.passed for one in verdict(parts, threshold=0.8).parts] == [False, False, True]


def test_one_alternative_is_enough():
    met = verdict([part("a", 0.1, any_of=0), part("b", 0.9, any_of=0), part("c", 0.8)])
    assert (met.probability, met.failed_parts) == (0.8, ())
    unmet = verdict([part("a", 0.1, any_of=0), part("b", 0.9, any_of=1)])
    assert [one.criterion for one in unmet.failed_parts] == ["a"]


def test_a_verdict_as_data_has_its_parts_and_claims():
    data = verdict([part("swears", 0.9, False), Claim("It is 9.", 0.2, 1, "It is 8.")]).to_dict()
    assert [(one["criterion"], one["passed"]) for one in data["parts"]] == [("swears", False)]
    assert [(one["source"], one["evidence"]) for one in data["claims"]] == [(1, "It is 8.")]
    assert (verdict(0.9).parts, verdict(0.9).claims) == ((), ())
    assert {"parts", "claims"}.isdisjoint(YesNoAnswer(0.9).to_dict())


def test_parts_and_claims_are_read_back_whole():
    claim = Claim("It is 9.", 0.2, 0, "It is 8.", raw=RawLogits((-1.5,), "claim"))
    inner = YesNoAnswer(0.2, claims=[claim], raw=RawLogits((-1.5,)), explanation="Why.")
    answer = YesNoAnswer(0.2, parts=[Part("is grounded", True, inner, 2)], claims=[claim])
    data = json.loads(json.dumps(answer.to_dict()))
    assert YesNoAnswer(0.2, **read_breakdown(data)).to_dict() == data


@pytest.mark.parametrize(
    "data",
    [
        {"parts": [{}]},
        {"parts": "ab"},
        {"claims": [{"sentence": "a", "probability": 2}]},
        {"claims": [{"sentence": "a", "probability": 1, "source": -1}]},
    ],
)
def test_malformed_parts_and_claims_are_refused(data):
    with pytest.raises(ValueError, match=r"malformed|probability|source"):
        read_breakdown(data)


def test_named_context_is_checked_and_kept():
    criterion = Criterion("suits the diet", context=["reference", "given"])
    assert criterion.context == ("given", "reference")
    assert Criterion(**criterion.to_dict()) == criterion
    assert question_from_dict(criterion.to_question().to_dict()).context == criterion.context
    assert (YesNo("?", context="given").context, YesNo("?", context=[]).context) == (("given",), ())
    assert "context" not in YesNo("?").to_dict()
    with pytest.raises(ValueError, match="'source'"):
        Criterion("a", context=["source"])
    with pytest.raises(TypeError, match="list of names"):
        YesNo("a", context=True)
