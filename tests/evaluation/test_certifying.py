import numpy as np
import pytest
from scipy import stats

from localjudge import CalibrationError, Criterion, Judge, YesNo
from localjudge.evaluation import assert_pass_rate, calibrate, evaluate, pass_rate
from localjudge.evaluation.certifying import Bounds, plan, set_aside
from localjudge.labels import read_labels
from localjudge.testing import ScriptedModel


def rows_of(bad, good, criterion="is polite", seed=0, copies=1):
    """Bad texts have logits from N(0, 3) and good ones from N(6, 3), rounded so that they tie."""
    random = np.random.default_rng(seed)
    return [
        {
            "text": f"{seed}-{i}-{copy} {logit}",
            "criterion": criterion,
            "label": i >= bad,
            "group": f"{seed}-{i}",
        }
        for i, logit in enumerate(
            np.r_[random.normal(0, 3, bad), random.normal(6, 3, good)].round()
        )
        for copy in range(copies)
    ]


def certified(judge, rows, **bounds):
    result = calibrate(rows, judge, **bounds)
    return result, judge.using(calibration=result.calibration)


def statuses(judge, criterion="is polite"):
    return {logit: judge.evaluate(f"new {logit}", criterion).status for logit in range(-15, 22)}


def test_both_bounds_hold_for_the_judge_that_loads_the_file(judge):
    """With ties, groups, and a fit on the other half. The true rates are known exactly."""
    misses, trials = np.zeros(2), 60
    for seed in range(trials):
        rows = rows_of(44, 44, seed=seed, copies=2)
        _, after = certified(judge, rows, max_false_pass=0.1, max_false_fail=0.1, confidence=0.8)
        found = statuses(after)
        passing = min(logit for logit, status in found.items() if status == "pass")
        failing = max(logit for logit, status in found.items() if status == "fail")
        misses += (
            stats.norm.sf(passing - 0.5, 0, 3) > 0.1,
            stats.norm.cdf(failing + 0.5, 6, 3) > 0.1,
        )
    assert (stats.binom.sf(misses - 1, trials, 0.2) > 0.05).all()
    assert misses.sum() > 0


def test_the_judge_applies_the_stored_threshold_to_the_last_bit(judge, tmp_path):
    rows = rows_of(130, 130)
    result = calibrate(rows, judge, max_false_pass=0.05)
    result.save(tmp_path / "fit.json")
    after = judge.using(calibration=tmp_path / "fit.json")
    (certificate,) = result.certificates
    bounds = Bounds(0.05, None, 0.95)
    aside = set_aside(plan(read_labels(rows).examples, bounds), bounds)
    verdicts = {True: [], False: []}
    for row in rows:
        if row["group"] in aside:
            verdicts[row["label"]] += after.evaluate(row["text"], "is polite").verdicts

    assert certificate.threshold.n == len(verdicts[False]) == 65
    highest = max(verdicts[False], key=lambda verdict: verdict.probability)
    assert (
        highest.threshold == certificate.threshold.threshold == np.nextafter(highest.probability, 1)
    )
    assert not highest.passed
    lost = sum(not verdict.passed for verdict in verdicts[True])
    assert f"Cost: {lost} of 65" in str(result)


def test_the_fit_does_not_see_the_rows_that_certify_it(judge):
    rows, bounds = rows_of(130, 130), Bounds(0.05, None, 0.95)
    aside = set_aside(plan(read_labels(rows).examples, bounds), bounds)
    changed = [
        row | {"text": f"{row['group']} 1"} if row["group"] in aside else row for row in rows
    ]
    first, second = (
        calibrate(some, judge, max_false_pass=0.05).calibration for some in (rows, changed)
    )
    assert first.fits
    assert first.fits == second.fits
    # Nor by way of an earlier calibration that was fitted on all of them.
    earlier = judge.using(calibration=calibrate(rows, judge).calibration)
    assert calibrate(rows, earlier, max_false_pass=0.05).calibration.fits == first.fits


def test_too_few_bad_examples_are_refused_with_the_number_needed(judge):
    with pytest.raises(CalibrationError, match=r"59 bad .* 58.* 1 more"):
        calibrate(rows_of(58, 100), judge, max_false_pass=0.05)
    with pytest.raises(CalibrationError, match=r"there are 30 \(90 rows, but"):
        calibrate(rows_of(30, 30, copies=3), judge, max_false_pass=0.05)
    with pytest.raises(CalibrationError, match="29 good examples"):
        calibrate(rows_of(59, 20), judge, max_false_pass=0.05, max_false_fail=0.1)
    assert judge.model.calls == 0
    assert calibrate(rows_of(59, 20), judge, max_false_pass=0.05).certificates[0].threshold.n == 59


def test_two_thresholds_give_pass_unsure_and_fail_in_both_directions(judge):
    _, after = certified(judge, rows_of(130, 130), max_false_pass=0.05, max_false_fail=0.05)
    found = statuses(after)
    assert list(dict.fromkeys(found.values())) == ["fail", "abstain", "pass"]
    opposite = statuses(after, Criterion("is polite", expected=False))
    turned = {"pass": "fail", "fail": "pass", "abstain": "abstain"}
    assert opposite == {logit: turned[status] for logit, status in found.items()}
    assert evaluate(rows_of(20, 20, seed=1), after).overall[0].unsure.value > 0


def test_a_threshold_is_for_the_criteria_that_it_was_measured_on(judge):
    rows = rows_of(40, 40) + rows_of(15, 15, "is kind", 1) + rows_of(15, 15, "is brief", 2)
    result, after = certified(judge, rows, max_false_pass=0.1)
    assert [c.criteria for c in result.certificates] == [("is polite",), ("is brief", "is kind")]
    assert after.evaluate("a 1", "is true").verdicts[0].threshold == 0.5
    result, _ = certified(judge, rows[:-30], max_false_pass=0.1)
    assert [c.criteria for c in result.certificates] == [("is kind", "is polite")]
    many = [row for seed in range(6) for row in rows_of(6, 6, f"is {seed}", seed)]
    result, _ = certified(judge, many, max_false_pass=0.1)
    assert result.calibration.threshold_for(YesNo("is true")).n >= 29


def test_a_text_that_is_more_likely_bad_than_good_never_passes(simulated):
    rows = [
        row | {"text": f"{row['group']} {6 if row['label'] else -6}"} for row in rows_of(59, 20)
    ]
    result, _ = certified(Judge(simulated()), rows, max_false_pass=0.05)
    assert result.certificates[0].threshold.threshold == 0.5


def test_a_judge_that_is_sure_of_bad_texts_gets_no_threshold():
    with pytest.raises(CalibrationError, match=r"probability of 1.*row"):
        calibrate(rows_of(59, 9), Judge(ScriptedModel(default=True)), max_false_pass=0.05)


def test_an_earlier_threshold_stays_only_while_its_probabilities_do(simulated):
    _, judge = certified(Judge(simulated(shipped=(1, 0))), rows_of(130, 130), max_false_pass=0.05)
    kept = calibrate(rows_of(60, 60, "is kind", 1), judge)
    assert kept.calibration.thresholds == judge.settings.calibration.thresholds
    dropped = calibrate(rows_of(130, 130), judge)
    assert not dropped.calibration.thresholds
    assert "is polite is dropped" in str(dropped)


@pytest.mark.parametrize(
    "bounds",
    [{"max_false_pass": 5}, {"max_false_fail": 0.05}, {"max_false_pass": 0.05, "confidence": 1}],
)
def test_bounds_that_make_no_sense_are_misuse(judge, bounds):
    with pytest.raises(ValueError, match=r"between 0 and 1|Give both"):
        calibrate(rows_of(5, 5), judge, **bounds)


def batch(judge, bad, good, criterion="is polite"):
    return [judge.evaluate(row["text"], criterion) for row in rows_of(bad, good, seed=9)]


@pytest.fixture
def lenient(simulated):
    """A judge that passes 43% of bad texts, and its evaluation."""
    judge = Judge(simulated())
    return judge, evaluate(rows_of(400, 400), judge)


def test_the_pass_rate_is_corrected_for_the_judges_errors(lenient):
    judge, measured = lenient
    judgments = batch(judge, 300, 700)
    assert np.mean([judgment.passed for judgment in judgments]) > 0.8
    rate = assert_pass_rate(judgments, measured, at_least=0.6)
    assert rate.low < 0.7 < rate.high < 0.8
    with pytest.raises(AssertionError, match=r"is below 80\.0%.*\nThe judge passed 8"):
        assert_pass_rate(judgments, measured, at_least=0.8)
    with pytest.raises(AssertionError, match=r"(?s)is not shown to reach.*would narrow"):
        assert_pass_rate(judgments[250:400], measured, at_least=0.6)


def test_the_pass_rate_follows_the_batchs_own_direction_and_threshold(lenient):
    judge, measured = lenient
    rate = pass_rate(batch(judge, 300, 700, Criterion("is polite", threshold=0.9)), measured)
    assert rate.low < 0.7 < rate.high
    rate = pass_rate(batch(judge, 300, 700, Criterion("is polite", expected=False)), measured)
    assert rate.low < 0.3 < rate.high


def test_a_criterion_that_names_its_context_takes_only_the_labels_that_name_it(lenient):
    judge, measured = lenient
    criterion = Criterion("is polite", context=["given"])
    judgments = [judge.evaluate(row["text"], criterion, "Hi") for row in rows_of(300, 700, seed=9)]
    with pytest.raises(ValueError, match="no rows"):
        pass_rate(judgments, measured)
    rows = [row | {"given": "Hi", "context": ["given"]} for row in rows_of(400, 400)]
    rate = pass_rate(judgments, evaluate(rows, judge))
    assert rate.low < 0.7 < rate.high


def test_a_pass_rate_is_refused_where_the_labels_do_not_speak_for_the_batch(
    lenient, simulated, draw
):
    judge, measured = lenient
    for judgments, cause in [
        ([], "empty"),
        (batch(judge, 2, 2, "is kind"), "no rows for 'is kind'"),
        (batch(judge, 2, 2, ["is polite", "is kind"]), "one criterion"),
        (batch(Judge(simulated("other")), 2, 2), "another model or calibration"),
    ]:
        with pytest.raises(ValueError, match=cause):
            pass_rate(judgments, measured)
    with pytest.raises(CalibrationError, match="chance"):
        assert_pass_rate(batch(judge, 0, 50), evaluate(draw(50, slope=0), judge), at_least=0.1)
