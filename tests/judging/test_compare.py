import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from localjudge import Criterion, Judge
from localjudge.calibration import sigmoid, yes_no_answer
from localjudge.testing import ScriptedModel
from localjudge.values.answers import RawLogits


def judge():
    """Each text is its own log-odds."""

    def answer(state, question):
        negated = question.instructions.startswith("is not")
        return yes_no_answer(RawLogits((float(state.text),), negated=negated))

    return Judge(ScriptedModel(default=answer))


@given(st.floats(-50, 50), st.floats(-50, 50))
def test_swapping_gives_exactly_the_complement(a, b):
    one, other = (judge().compare(str(x), str(y), "is good") for x, y in ((a, b), (b, a)))
    assert (one.probability, other.probability) == (1 - other.probability, 1 - one.probability)


@pytest.mark.parametrize(
    ("a", "b", "criterion", "probability", "status"),
    [
        ("3", "1", "is good", sigmoid(2), "pass"),
        ("45", "43", "is good", sigmoid(2), "pass"),
        ("-1", "-3", "is good", sigmoid(2), "pass"),
        ("3", "1", "is not rude", sigmoid(-2), "fail"),
        ("3", "1", Criterion("is rude", expected=False), sigmoid(-2), "fail"),
        ("3", "3", "is good", 0.5, "abstain"),
        ("0", "-9", "is good", 0.5, "abstain"),
        ("", " ", "is good", 0.5, "abstain"),
        ("-2", "", "is good", 1, "pass"),
    ],
)
def test_the_better_text(a, b, criterion, probability, status):
    result = judge().compare(a, b, criterion)
    assert (result.probability, result.status) == (pytest.approx(probability), status)
    assert bool(result) == (status == "pass")
    assert json.loads(json.dumps(result.to_dict()))["model"] == "scripted"


@pytest.mark.parametrize("arguments", [("1", None, "is good"), ("1", "2", ["is good", "is short"])])
def test_misuse_asks_nothing(arguments):
    with pytest.raises(TypeError):
        (asked := judge()).compare(*arguments)
    assert asked.model.calls == []
