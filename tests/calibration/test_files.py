import json
from dataclasses import replace

import pytest

from localjudge import CalibrationError, Choice, Judge, Score, YesNo, YesNoAnswer, store
from localjudge.calibration import (
    Calibration,
    CertifiedThreshold,
    Fit,
    Isotonic,
    ModelInfo,
    Platt,
    Temperature,
    build_answer,
    sigmoid,
)
from localjudge.testing import ScriptedModel
from localjudge.values.answers import RawLogits

CALIBRATION = Calibration(
    "mine",
    ModelInfo("scripted"),
    [
        Fit("yes_no", Platt(0.5, 1.0), n=100),
        Fit("yes_no", Platt(2.0, 0.0), n=50, reading="support"),
        Fit("yes_no", Isotonic((0.0,), (0.125,)), n=20, criterion="is brief"),
        Fit("choice", Temperature(2.0), n=100),
    ],
    [CertifiedThreshold(threshold=0.7, max_false_pass=0.1, confidence=0.95, n=29)],
    {"data": "labels.csv"},
)


def calibrated(raw, wording="is polite"):
    return build_answer(YesNo(wording), raw, CALIBRATION).probability


def test_a_file_reads_back_equal_and_carries_its_version(tmp_path):
    CALIBRATION.save(path := tmp_path / "c.json")
    assert Calibration.load(path) == CALIBRATION
    assert json.loads(path.read_text())["version"] == 1
    assert list(tmp_path.iterdir()) == [path]


def test_a_judge_applies_a_file_and_each_answer_says_whether_it_did(tmp_path):
    CALIBRATION.save(path := tmp_path / "c.json")
    model = ScriptedModel({"yes": sigmoid(2), "team": {"a": 0.9, "b": 0.1}, "mood": [0.9, 0.1]})
    questions = {
        "yes": YesNo("A?"),
        "team": Choice("B?", ["a", "b"]),
        "mood": Score("C?", ["a", "b"]),
    }
    answers = Judge(model, calibration=str(path)).ask("Hi", questions)
    assert answers["yes"].probability == pytest.approx(sigmoid(0.5 * 2 + 1))
    assert answers["team"].probabilities["a"] == pytest.approx(0.75)
    assert answers["mood"].probabilities[0] == 0.9
    assert [answer.calibration for answer in answers.values()] == ["mine", "mine", None]


def test_the_most_specific_fit_applies():
    assert calibrated(RawLogits((2.0,), "support")) == sigmoid(4)
    assert calibrated(RawLogits((2.0,), "unheard of")) == sigmoid(2)
    assert calibrated(RawLogits((2.0,), "unheard of"), "is  brief") == 0.125
    # The criterion's fit was made on the logits of another reading, which have another scale.
    assert calibrated(RawLogits((2.0,), "support"), "is brief") == sigmoid(4)


def test_a_criterion_and_its_negation_add_up_to_one():
    assert calibrated(RawLogits((1.0,))) + calibrated(RawLogits((1.0,), negated=True)) == 1


def test_no_calibration_turns_cannot_tell_into_a_pass():
    assert calibrated(RawLogits((0.0,), certain=True)) == 0.5
    judge = Judge(ScriptedModel(default=0.5), calibration=CALIBRATION)
    assert judge.evaluate("Hi", "is polite").status == "abstain"


def test_a_models_own_calibration_is_kept_replaced_or_taken_off():
    model = ScriptedModel(default=YesNoAnswer(0.6, raw=RawLogits((4.0,)), calibration="shipped"))
    results = [
        Judge(model, calibration=choice).evaluate("Hi", "is polite").verdicts[0]
        for choice in (None, CALIBRATION, False)
    ]
    assert [(verdict.probability, verdict.calibration) for verdict in results] == [
        (0.6, "shipped"),
        (sigmoid(3), "mine"),
        (sigmoid(4), None),
    ]


def test_the_judges_calibration_is_not_applied_to_a_calls_other_model():
    judge = Judge(ScriptedModel(), calibration=CALIBRATION)
    other = ScriptedModel(default=0.6, name="other")
    assert judge.probability("Hi", "is polite", model=other) == 0.6


@pytest.mark.parametrize("change", [{"prompt": "0"}, {"identity": "0" * 64}])
def test_a_calibration_for_another_prompt_or_other_weights_is_refused(change):
    stale = replace(CALIBRATION, model=replace(Judge("flan-t5-small").model.info(), **change))
    with pytest.raises(CalibrationError, match=r"was fitted for.*localjudge calibrate"):
        Judge("flan-t5-small", calibration=stale).evaluate("Hi", "is polite")


def test_a_calibration_for_another_model_is_refused_before_that_model_is_asked():
    model = ScriptedModel(default=0.9, name="other")
    with pytest.raises(CalibrationError, match="fitted for scripted, not for other"):
        Judge(model, calibration=CALIBRATION).evaluate("Hi", "is polite")
    assert model.calls == []


@pytest.mark.parametrize("name", store.builtin_names())
def test_a_built_in_model_takes_the_calibration_that_is_shipped_for_it(name):
    path = store.builtin_folder(name) / "calibration.json"
    assert Judge(name).model.calibration == (Calibration.load(path) if path.exists() else None)


def changed(**fields):
    return json.dumps(CALIBRATION.to_dict() | fields)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such file"),
        ("", "Expecting value"),
        ("[]", "format"),
        ("[" * 100_000, "while decoding a JSON array"),
        (changed(version=2), "version 2.*upgrade"),
        (changed().replace('"slope":', '"slope": 9, "slope":'), "'slope' appears twice"),
        (changed(fits=[{"type": "yes_no"}]), "'method' is missing"),
        (changed(fits=[CALIBRATION.fits[0].to_dict() | {"type": "score"}]), "does not suit"),
        (changed(fits=[CALIBRATION.fits[0].to_dict()] * 2), "Two fits"),
        (changed(thresholds=[vars(CALIBRATION.thresholds[0]) | {"threshold": 7}]), "at most 1"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_is_an_error_that_names_it(content, message, tmp_path):
    path = tmp_path / "mine.json"
    if content is not None:
        path.write_text(content)
    with pytest.raises(CalibrationError, match=rf"mine\.json.*{message}"):
        Judge(ScriptedModel(default=0.9), calibration=path).evaluate("Hi", "is polite")
