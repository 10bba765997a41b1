import json
import pickle

import pytest

from localjudge import Criterion, Judge, JudgeWarning
from localjudge.calibration import Calibration, Fit, ModelInfo, Platt
from localjudge.checks import criterion
from localjudge.evaluation import calibrate, evaluate, pass_rate
from localjudge.testing import ScriptedModel

ROW = {"text": "Cheers!", "given": "Thanks.", "criterion": "is polite", "label": True}


@pytest.fixture
def corrected(tmp_path):
    def corrected(*rows, p=0.2):
        (path := tmp_path / "labels.jsonl").write_text("\n".join(map(json.dumps, rows)))
        return Judge(ScriptedModel(default=p), corrections=path)

    return corrected


def test_a_correction_says_so_and_keeps_the_judges_own_verdict(corrected):
    judge = pickle.loads(pickle.dumps(corrected(ROW).using(threshold=0.99)))
    (verdict,) = judge.evaluate("Cheers!", "is polite", "Thanks.").verdicts
    assert (verdict.passed, verdict.corrected, verdict.overruled.probability) == (True, True, 0.2)
    assert "labels.jsonl" in verdict.explanation
    assert verdict.to_dict()["corrected"]
    assert not judge.evaluate("Cheers!", Criterion("is polite", expected=False), "Thanks.")
    assert criterion("is polite", band=(0.1, 1)).run("Cheers!", "Thanks.", judge=judge)


@pytest.mark.parametrize(
    "other",
    [
        {"text": "Cheers."},
        {"given": None},
        {"sources": []},
        {"criteria": "is kind"},
    ],
)
def test_it_holds_for_no_other_input(other, corrected):
    asked = {"text": "Cheers!", "given": "Thanks.", "criteria": "is polite"}
    assert not corrected(ROW).evaluate(**asked | other)


@pytest.mark.parametrize(
    "other", [{"reference": "Bye."}, {"criteria": Criterion("is polite", context=["given"])}]
)
def test_a_correction_that_lacks_a_detail_is_not_applied_and_says_so(other, corrected):
    asked = {"text": "Cheers!", "given": "Thanks.", "criteria": "is polite"}
    with pytest.warns(JudgeWarning, match="not applied"):
        assert not corrected(ROW).evaluate(**asked | other)


@pytest.mark.parametrize("saved", ["Café now\r\nBye", "Cafe\u0301 now\nBye", "Café\xa0now\nBye"])
def test_a_correction_that_an_editor_has_changed_is_not_passed_over_in_silence(saved, corrected):
    asked, row = ("Café now\nBye", "is polite", "Thanks."), ROW | {"text": saved}
    with pytest.warns(JudgeWarning, match="not applied"):
        (verdict,) = corrected(row).evaluate(*asked).verdicts
    assert (verdict.passed, verdict.corrected) == (False, False)
    assert "labels.jsonl" in verdict.warnings[0]
    both = corrected(row | {"label": False}, ROW | {"text": asked[0]})
    assert both.evaluate(*asked)
    assert not both.evaluate(saved, *asked[1:])


@pytest.mark.parametrize(("p", "is_corrected"), [(0.9, True), (0.5, True), (0.2, False)])
def test_only_a_label_that_differs_is_a_correction(p, is_corrected, corrected):
    judge = corrected(ROW | {"label": False}, p=p)
    (verdict,) = judge.evaluate("Cheers!", "is polite", "Thanks.").verdicts
    assert (verdict.status, verdict.corrected) == ("fail", is_corrected)


def test_a_file_may_have_no_label_yet_but_no_wrong_one(corrected, tmp_path):
    for rows in ([], [ROW | {"label": None}]):
        assert not corrected(*rows).evaluate("Cheers!", "is polite", "Thanks.")
    with pytest.raises(ValueError, match="contradict"):
        corrected(ROW, ROW | {"label": False})
    with pytest.raises(ValueError, match="maybe"):
        corrected(ROW | {"label": "maybe"})
    with pytest.raises(ValueError, match=r"absent\.csv"):
        Judge(corrections=tmp_path / "absent.csv")


def test_the_ids_of_tool_calls_do_not_count_but_which_result_answers_which_call_does(corrected):
    def given(ids, answered):
        calls = [{"id": id, "name": name} for id, name in zip(ids, ("find", "pay"), strict=True)]
        result = {"role": "tool", "tool_call_id": answered, "content": "Done."}
        return [{"role": "assistant", "tool_calls": calls}, result]

    judge = corrected(ROW | {"given": given("ab", "a")})
    assert judge.evaluate("Cheers!", "is polite", given("xy", "x"))
    assert not judge.evaluate("Cheers!", "is polite", given("xy", "y"))


@pytest.mark.parametrize(
    "details", [{"context": ["given"]}, {"satisfied_when": "Yes.\n", "not_satisfied_when": " No."}]
)
def test_the_space_around_a_rubric_does_not_count(details, corrected):
    rubric = "It should:\n- be polite\n- be short\n"
    judge = corrected(ROW | {"criterion": rubric} | details)
    assert judge.evaluate("Cheers!", Criterion(rubric, **details), "Thanks.")


@pytest.mark.parametrize("end", ["", "\n"])
def test_a_fit_that_the_first_release_stored_is_found_with_or_without_that_space(end):
    key = '{"instructions": "a\\nb", "no": null, "type": "yes_no", "yes": "c"}'
    fit = Fit("yes_no", Platt(1, 5), n=20, criterion=key)
    calibration = Calibration("mine", ModelInfo("scripted"), [fit])
    judge = Judge(ScriptedModel(default=0.2), calibration=calibration)
    assert judge.evaluate("Cheers!", Criterion(f"a\nb{end}", f"c{end}"))


@pytest.mark.filterwarnings("ignore:.*mere words")
@pytest.mark.parametrize("name", ["faithful", "context_recall"])
def test_a_label_under_the_name_of_a_ready_check_warns_and_is_still_read(name, corrected):
    with pytest.warns(JudgeWarning, match="row 2.*localjudge label"):
        judge = corrected(ROW, ROW | {"criterion": name})
    assert judge.evaluate("Cheers!", name, "Thanks.")
    assert "localjudge label" in str(evaluate(judge.settings.corrections.path, judge))


def by_text(state, question):
    return float(state.text.split()[0])


def test_corrections_are_in_no_figure_of_the_judge(corrected):
    rows = [
        {"text": f"{p} {n}", "criterion": "is polite", "label": (p == 0.9) != (n < 4)}
        for p in (0.9, 0.1)
        for n in range(40)
    ]
    judge = corrected(*rows, p=by_text)
    measured = evaluate(judge.settings.corrections.path, judge)
    assert measured.overall[0].accuracy.value == 0.9
    texts = [row["text"] for row in rows[:60]]
    batches = [
        [one.evaluate(text, "is polite") for text in texts] for one in (judge, Judge(judge.model))
    ]
    assert sum(map(bool, batches[0])) == 40
    assert pass_rate(batches[0], measured) == pass_rate(batches[1], measured)


def test_calibrating_names_the_criteria_that_are_ranked_wrongly():
    rows = [
        {"text": f"{p} {n}", "criterion": f"is {word}", "label": (p == 0.9) != (word == "apt")}
        for word in ("apt", "kind", "short", "clear", "warm")
        for p in (0.9, 0.1)
        for n in range(6)
    ]
    judge = Judge(ScriptedModel(default=by_text))
    said = str(calibrate(rows, judge))
    assert "reword" in said
    assert "is apt (12 of 12 wrong)" in said
    assert "is kind" not in said
    assert "reword" not in str(calibrate(rows[12:], judge))
