import json

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from localjudge import CalibrationError, Choice, Judge, Score, YesNo
from localjudge.calibration import Calibration, Fit, Head, Isotonic, ModelInfo, sigmoid
from localjudge.evaluation import calibrate
from localjudge.recording import (
    NotRecordedError,
    Player,
    Recorder,
    Recording,
    read_recording,
    update_recording,
)


def tuned(judge, rows, **options):
    return judge.using(calibration=calibrate(rows, judge, **options).calibration)


def test_with_many_rows_the_judge_gives_what_logistic_regression_does(simulated, draw, tmp_path):
    model, rows = simulated(shipped=(0.8, 0.5)), draw(700)
    result = calibrate(rows, Judge(model), name="mine")
    result.save(tmp_path / "mine.json")
    x = [[float(row["text"].split()[1])] for row in rows]
    oracle = LogisticRegression(C=1e6).fit(x, [row["label"] for row in rows])

    judge = Judge(model, calibration=tmp_path / "mine.json")
    for logit in (-4, 0, 2, 8):
        expected = oracle.predict_proba([[logit]])[0, 1]
        assert judge.probability(f"new {logit}", "is polite") == pytest.approx(expected, abs=0.02)
    assert judge.evaluate("new 1", "is polite").calibration == "mine"
    (outcome,) = result.outcomes
    assert outcome.change.high < 0
    assert outcome.after.ece < outcome.after.ece_floor + 0.02 < outcome.before.ece


def test_few_rows_stay_near_the_shipped_fit_and_are_not_worse_than_none(simulated, draw):
    judge = Judge(simulated(shipped=(0.4, -1.0)))
    logits = np.random.default_rng(0).normal(2, 6, 2000)
    truth = 1 / (1 + np.exp(1 - 0.4 * logits))

    def loss(fit):
        z = fit.map.slope * logits + fit.map.intercept
        return np.mean(np.logaddexp(0, z) - truth * z)

    fits = [
        calibrate(draw(20, seed=seed), judge).calibration.fit_for(YesNo("is polite"))
        for seed in range(25)
    ]
    assert np.mean([loss(fit) for fit in fits]) < loss(judge.model.calibration.fits[0]) + 0.01


def test_the_old_fit_is_kept_when_the_new_one_is_no_better(simulated, draw):
    model = simulated(shipped=(0.4, -1.0))
    result = calibrate(draw(300), Judge(model))
    assert result.calibration.fits == model.calibration.fits
    assert "not clearly better" in str(result)


def test_a_criterion_with_enough_rows_gets_its_own_fit_and_the_others_share_one(judge, draw):
    rows = draw(200, "is harsh", shift=-3) + draw(200, "is mild", seed=1, shift=2)
    for seed in range(2, 8):
        rows += draw(8, f"is rare {seed}", seed=seed)
    calibration = calibrate(rows, judge).calibration
    assert {fit.criterion for fit in calibration.fits} == {None, "is harsh", "is mild"}
    judge = judge.using(calibration=calibration)
    harsh, rare, mild = (
        judge.probability("new 0", c) for c in ("is harsh", "is rare 2", "is mild")
    )
    assert harsh < 0.15 < rare < 0.75 < mild


def test_what_is_learnt_on_one_criterion_is_kept_from_the_others(simulated, draw):
    judge = Judge(simulated(shipped=(1, 0)))
    after = tuned(judge, draw(200, shift=3))
    assert after.probability("new 0.1", "is polite") > 0.85
    assert after.probability("new 0.1", "is true") == judge.probability("new 0.1", "is true")


def test_a_negative_criterion_is_fitted_in_its_positive_form(judge, draw):
    result = calibrate(draw(500, "not rude", slope=-0.4, shift=1), judge)
    probability = judge.using(calibration=result.calibration).probability("new 5", "not rude")
    assert probability == pytest.approx(sigmoid(-0.4 * 5 + 1), abs=0.06)
    assert result.outcomes[0].after.accuracy > 0.75


def test_isotonic_regression_is_picked_where_no_sigmoid_fits(judge, draw):
    random, rows = np.random.default_rng(0), draw(2000)
    for row in rows:
        row["label"] = bool(random.random() < (0.7 if float(row["text"].split()[1]) > 1 else 0.05))
    result = calibrate(rows, judge)
    assert result.outcomes[0].method == "isotonic regression"
    assert isinstance(result.calibration.fit_for(YesNo("is polite")).map, Isotonic)
    probability = judge.using(calibration=result.calibration).probability("new 4", "is polite")
    assert probability == pytest.approx(0.7, abs=0.06)


def test_choices_and_scores_get_a_temperature(judge, draw_choices):
    calibration = calibrate(draw_choices(400) + draw_choices(400, "levels", 1), judge).calibration
    for question in (Choice("Which?", list("abc")), Score("Which?", list("abc"))):
        assert calibration.fit_for(question).map.temperature == pytest.approx(3, rel=0.2)


def test_a_judge_that_ranks_backwards_is_reported_and_not_turned_round(judge, draw):
    result = calibrate(draw(200, slope=-0.4), judge)
    after = judge.using(calibration=result.calibration)
    assert after.probability("new -9", "is polite") < after.probability("new 9", "is polite")
    assert "right way round" in str(result)


def test_figures_come_from_groups_that_the_fit_did_not_see(judge):
    # Each criterion is one group, all yes or nearly so: only a fit that saw it could tell.
    rows = [
        {
            "text": f"{g}-{i} 0.1",
            "criterion": f"is {g}",
            "label": (g % 2 == 0) != (i == 0),
            "group": g,
        }
        for g in range(10)
        for i in range(30)
    ]
    assert calibrate(rows, judge).outcomes[0].after.log_loss > 0.68


def test_one_class_is_a_clear_error_before_any_model_work(judge, draw):
    with pytest.raises(CalibrationError, match=r"one class.*'yes'"):
        calibrate([row | {"label": True} for row in draw(30)], judge)
    assert judge.model.calls == 0


def test_too_few_groups_keep_the_old_fit_and_say_so(judge, draw):
    result = calibrate([row | {"group": "one"} for row in draw(30)], judge)
    assert "fewer than 5 groups" in str(result)
    assert not result.calibration.fits


def test_a_file_for_another_model_opens_but_applying_it_gives_the_command(
    simulated, judge, draw, tmp_path
):
    calibrate(draw(60), judge).save(path := tmp_path / "fit.json")
    assert Calibration.load(path).model == ModelInfo("simulated")
    other = Judge(simulated("other"), calibration=path)
    with pytest.raises(CalibrationError, match=r"calibrate .*--model other"):
        other.probability("a 1", "is polite")
    assert calibrate(draw(60), other).calibration.model == ModelInfo("other")


def test_fitting_again_on_the_same_rows_gives_the_same_file(judge, draw):
    first = calibrate(draw(200), judge)
    second = calibrate(draw(200), judge.using(calibration=first.calibration))
    assert json.dumps(second.calibration.to_dict()) == json.dumps(first.calibration.to_dict())
    assert second.outcomes == first.outcomes


def test_an_earlier_calibration_from_other_rows_is_built_on_and_kept(simulated, draw):
    judge = tuned(Judge(simulated(shipped=(1, 0))), draw(600))
    before = judge.probability("new 3", "is polite")
    for rows in (draw(30, seed=1), draw(200, "is kind", seed=2, shift=2)):
        assert tuned(judge, rows).probability("new 3", "is polite") == before


class WithFeatures:
    """Its logits are noise. The second number of a text, which decides, is in its features."""

    def __init__(self, model):
        self.name, self.decide = model.name, model.decide

    def read_features(self, state, question):
        noise, signal = map(float, state.text.split()[1:])
        return (signal, noise, signal + noise, 1.0)


def test_a_head_wins_where_no_map_can_help(simulated, tmp_path):
    values = np.random.default_rng(0).normal(size=(160, 2))
    rows = [
        {"text": f"{i} {a} {b}", "criterion": "is polite", "label": bool(b > 0)}
        for i, (a, b) in enumerate(values)
    ]
    model = WithFeatures(simulated())
    assert "ranking: calibrate with --head" in str(calibrate(rows, Judge(model)))
    assert "label 100 rows" in str(calibrate(rows[:60], Judge(model)))
    result = calibrate(rows, Judge(model), head=True, max_false_pass=0.1)
    assert result.outcomes[0].method is None  # Half is set aside, which leaves too few.
    assert "guarantee, and there are 8" in str(result)
    assert "--head" not in str(result)

    result = calibrate(rows, Judge(model), head=True)
    result.save(path := tmp_path / "head.json")
    assert result.outcomes[0].after.accuracy > 0.9 > 0.65 > result.outcomes[0].before.accuracy
    judge = Judge(model, calibration=path)
    assert (
        judge.probability("new -1 1", "is polite")
        > 0.9
        > 0.1
        > judge.probability("new 1 -1", "is polite")
    )
    assert isinstance(result.calibration.fit_for(YesNo("is polite")).map, Head)
    assert not isinstance(
        getattr(result.calibration.fit_for(YesNo("is polite"), "windows"), "map", None), Head
    )
    with pytest.raises(CalibrationError, match="features of a local model"):
        Judge(simulated(), calibration=path).probability("new 1 1", "is polite")
    assert "dropped. Give --head" in str(calibrate(rows, judge))


def test_a_head_that_does_not_win_is_left_out_and_named(simulated):
    random = np.random.default_rng(0)
    rows = [
        {"text": f"{i} {a} 0", "criterion": "is polite", "label": bool(random.logistic() < a)}
        for i, a in enumerate(random.normal(0, 3, 120))
    ]
    result = calibrate(rows, Judge(WithFeatures(simulated())), head=True)
    assert not result.calibration.has_head(YesNo("is polite"))
    assert result.notes[0] == "is polite: A head was tried, and did not win on rows left out."


def test_a_head_gives_the_same_probability_from_a_recording(simulated, tmp_path):
    model, recording, path = WithFeatures(simulated()), Recording(), tmp_path / "recording.json"
    fit = Fit("yes_no", Head(0.1, 0.2, (2, 0, 0.3, 0)), n=100, criterion="is polite")
    calibration = Calibration("head", ModelInfo(model.name), [fit])

    def keep(entry, info):
        recording.add_model(entry.model, info)
        recording.entries[entry.key] = entry

    live = Judge(Recorder(model, model, keep), calibration=calibration)
    assert live.probability("a 1 -1", "is polite") == pytest.approx(sigmoid(0.1 + 0.2 - 2))
    update_recording(path, recording)
    replayed = Judge(Player(model, read_recording(path), path), calibration=calibration)
    assert replayed.probability("a 1 -1", "is polite") == live.probability("a 1 -1", "is polite")
    with pytest.raises(NotRecordedError):
        replayed.probability("b 1 1", "is polite")


def test_a_head_needs_a_hundred_rows(judge, draw):
    with pytest.raises(CalibrationError, match=r"needs 100 rows .* the most are 99"):
        calibrate(draw(99), judge, head=True)
