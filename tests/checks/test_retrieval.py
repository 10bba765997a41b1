import pickle

import pytest
from PIL import Image

from localjudge import Claim, Judge, JudgeError, JudgeWarning, YesNoAnswer, checks
from localjudge.testing import ScriptedModel

QUESTION = "What does shipping cost?"
PRICE, SHOP, DAYS = "Shipping costs 5 pounds.", "The shop is in Leeds.", "It takes three days."
WHOLE = {"given": QUESTION, "sources": [PRICE], "reference": PRICE}
NEEDS = {
    "faithful": ["sources"],
    "relevant": ["given"],
    "matches_reference": ["reference"],
    "covers_reference": ["reference"],
    "cites_sources": ["sources"],
    "context_precision": ["given", "sources"],
    "context_recall": ["sources", "reference"],
}


def literal(state, question):
    """A model without claims, to which a thing is so if its very words are there."""
    words = question.instructions
    if words.startswith("conveys"):
        return 0.9 if words.split('"')[1] in state.text else 0.1
    if words.startswith("helps"):
        return {PRICE: 0.9, DAYS: 0.8, "unsure": 0.5}.get(state.text, 0.1)
    if words.startswith("is supported"):
        return 0.9 if state.text in " ".join(state.sources) else 0.1
    return 0.9


@pytest.fixture
def model():
    return ScriptedModel(default=literal)


@pytest.mark.parametrize(("name", "missing"), [(n, m) for n in NEEDS for m in NEEDS[n]])
def test_a_missing_input_is_named_and_passes_neither_way(name, missing, judge, model):
    check, inputs = getattr(checks, name)(), WHOLE | {missing: None}
    for way in (check, ~check):
        result = way.run(PRICE, judge=judge, **inputs)
        assert (result.status, f"`{missing}`" in result.reasoning) == ("error", True)
    with pytest.raises(JudgeError, match=missing):
        check.require(PRICE, judge=judge, **inputs)
    assert model.calls == []


def test_an_irrelevant_text_is_shown_with_the_question_that_it_misses():
    result = checks.relevant().run(SHOP, QUESTION, judge=Judge(ScriptedModel(default=0.1)))
    assert result.reasoning == f"The text does not address {QUESTION!r}."


@pytest.mark.parametrize("name", NEEDS)
@pytest.mark.parametrize(
    ("p", "statuses"),
    [(0.9, "pass fail"), (0.1, "fail pass"), (0.6, "fail fail"), (0.5, "abstain abstain")],
)
def test_each_check_and_its_negation_must_reach_the_threshold(name, p, statuses):
    check = pickle.loads(pickle.dumps(getattr(checks, name)(threshold=0.8)))
    judge = Judge(ScriptedModel(default=p))
    results = [way.run("It is 5 pounds [1].", judge=judge, **WHOLE) for way in (check, ~check)]
    assert [result.status for result in results] == statuses.split()
    assert results[0].name == name


@pytest.mark.parametrize(
    ("reference", "points"),
    [
        (f"{PRICE} {DAYS}", [PRICE, DAYS]),
        (f"## Shipping\n\n- **Shipping** costs 5 pounds.\n- {DAYS}", [PRICE, DAYS]),
        ("You must bring:\n- a receipt\n- ID", ["You must bring: a receipt", "You must bring: ID"]),
        ("The price is as follows:", ["The price is as follows:"]),
        ('It is called "Swift" now.', ["It is called 'Swift' now."]),
        ("Paris", [None]),
        (f"Yes. {PRICE}", [PRICE, None]),
        ("∞", [None]),
    ],
)
def test_the_points_of_a_reference_are_asked_one_by_one(reference, points, judge, model):
    checks.covers_reference().run("A reply.", QUESTION, reference=reference, judge=judge)
    asked = [question for call in model.calls for question in call.questions.values()]
    assert [None if q.context else q.instructions.split('"')[1] for q in asked] == points


def test_each_short_point_is_asked_alone():
    judge = Judge(ScriptedModel(default=lambda state, _: 0.9 * (state.reference in state.text)))
    check = checks.covers_reference()
    result = check.run("Paris and Rome.", reference="- Paris\n- London\n- Rome", judge=judge)
    assert result.reasoning == 'Missing from the text (1 of 3): "London"'


@pytest.mark.parametrize(("contradicts", "sentence"), [(0.9, "It is free."), (0.1, None)])
def test_a_mismatch_names_the_sentence_that_contradicts_the_reference(contradicts, sentence):
    def answer(state, question):
        return YesNoAnswer(contradicts, sentence="It is free.") if state.sources else 0.2

    judge = Judge(ScriptedModel(default=answer))
    result = checks.matches_reference().run("Hello. It is free.", reference=PRICE, judge=judge)
    assert (result.status, result.score, result.sentence) == ("fail", 0.2, sentence)


def test_the_missing_point_is_named(judge):
    result = checks.covers_reference().run(PRICE, reference=f"{PRICE} {DAYS}", judge=judge)
    assert (result.status, result.score, result.sentence) == ("fail", 0.1, DAYS)
    assert DAYS in result.reasoning
    assert PRICE not in result.reasoning


@pytest.mark.parametrize(
    ("text", "sources", "status", "cause"),
    [
        ("Shipping costs 5 pounds [2]. The shop is in Leeds [1].", [SHOP, PRICE], "pass", ""),
        ("Shipping costs 5 pounds [1]. The shop is in Leeds [1].", [SHOP, PRICE], "fail", PRICE),
        ("Shipping costs 5 pounds [3].", [SHOP, PRICE], "fail", "no source [3]"),
        ("Shipping costs 5 pounds [0].", [PRICE], "fail", "no source [0]"),
        ("Shipping costs 5 pounds [1].", [], "fail", "no source [1]"),
        ("Shipping costs 5 pounds [7].", [f"[7] {PRICE}"], "pass", ""),
        (PRICE, [PRICE], "fail", "no citation mark"),
    ],
)
def test_marks_are_checked_with_a_model_that_gives_no_claims(text, sources, status, cause, judge):
    result = checks.cites_sources().run(text, sources=sources, judge=judge)
    assert (result.status, cause in result.reasoning) == (status, True)


@pytest.mark.parametrize("check", [checks.cites_sources(), checks.context_recall()])
def test_a_model_that_gives_claims_is_asked_once(check):
    model = ScriptedModel(default=[Claim(PRICE, 0.9, 0, PRICE), Claim(DAYS, 0.2)])
    inputs = WHOLE | {"reference": f"{PRICE} {DAYS}"}
    result = check.run(f"{PRICE} [1] {DAYS} [1]", judge=Judge(model), **inputs)
    assert [claim.sentence for claim in result.failed_claims] == [DAYS]
    assert len(model.calls) == 1


def test_recall_judges_the_reference_and_names_what_no_passage_holds(judge, model):
    check, reference = checks.context_recall(), f"{PRICE} {DAYS}"
    assert check.run(None, QUESTION, [DAYS, SHOP, PRICE], reference=reference, judge=judge)
    result = check.run(DAYS, QUESTION, [SHOP, PRICE], reference=reference, judge=judge)
    assert (result.status, result.sentence) == ("fail", DAYS)
    assert {call.state.reference for call in model.calls} == {None}


def test_recall_does_not_pass_a_reference_in_which_the_judge_finds_no_claim():
    judge = Judge(ScriptedModel(default=YesNoAnswer(0.99, explanation="The text makes no claim.")))
    result = checks.context_recall().run(None, QUESTION, [SHOP], reference="Five", judge=judge)
    assert (result.status, "whole sentence" in result.reasoning) == ("abstain", True)


@pytest.mark.parametrize(
    ("passages", "status", "score", "decisive"),
    [
        ([PRICE, DAYS, SHOP], "pass", 1, None),
        ([PRICE, SHOP, DAYS], "fail", 5 / 6, SHOP),
        ([SHOP, " ", PRICE], "fail", 1 / 3, SHOP),
        ([SHOP], "fail", 0, None),
        ([], "fail", 0, None),
        ([PRICE, "unsure"], "abstain", 1, None),
    ],
)
def test_precision_is_the_average_precision(passages, status, score, decisive, judge):
    result = checks.context_precision().run(None, QUESTION, passages, judge=judge)
    assert (result.status, result.score) == (status, pytest.approx(score))
    assert result.sentence == decisive


def test_a_lower_precision_may_be_enough(judge):
    check = checks.context_precision(at_least=0.8)
    assert check.run(None, QUESTION, [PRICE, SHOP, DAYS], judge=judge)
    assert not check.run(None, QUESTION, [SHOP, PRICE, DAYS], judge=judge)


@pytest.mark.model
@pytest.mark.parametrize(
    ("name", "bad"),
    [
        ("relevant", {"text": "Our founder loves hiking in Wales."}),
        ("covers_reference", {"reference": f"{PRICE} Orders arrive within three days."}),
        ("cites_sources", {"sources": [SHOP, PRICE]}),
        ("context_precision", {"sources": [SHOP, PRICE]}),
    ],
)
def test_the_default_model_tells_clear_cases_apart(name, bad):
    inputs = WHOLE | {"text": "You pay 5 pounds for shipping [1].", "sources": [PRICE, SHOP]}
    results = [getattr(checks, name)().run(**inputs | own, judge=Judge()) for own in ({}, bad)]
    assert [result.status for result in results] == ["pass", "fail"]


@pytest.mark.parametrize("name", ["relevant", "context_precision"])
@pytest.mark.parametrize(
    "turn", [{"role": "system", "content": "Be nice."}, {"role": "user", "content": " "}]
)
def test_a_conversation_without_a_question_is_a_missing_input(name, turn, judge):
    result = getattr(checks, name)().run(PRICE, [turn], [PRICE], judge=judge)
    assert (result.status, "`given`" in result.reasoning) == ("error", True)


@pytest.mark.parametrize(
    ("heading", "passes"),
    [("# Our prices", True), ("## Step 2: Pay", True), ("# Refund is 9 EUR", False)],
)
def test_a_heading_of_the_reference_is_a_point_if_it_states_something(heading, passes, judge):
    result = checks.covers_reference().run(PRICE, judge=judge, reference=f"{heading}\n{PRICE}")
    assert result.passed == passes


@pytest.mark.parametrize("name", ["context_recall", "Context-Recall"])
def test_the_name_of_a_check_is_not_judged_as_words_in_silence(name, judge):
    with pytest.warns(JudgeWarning, match=r"checks\.context_recall\(\)"):
        checks.all_of(name).run(PRICE, judge=judge)


def test_a_text_of_images_alone_is_matched_with_a_reference(tmp_path):
    Image.new("RGB", (8, 8)).save(photo := tmp_path / "photo.png")
    judge = Judge(ScriptedModel(default=0.9))
    assert checks.matches_reference().run(None, judge=judge, reference="Black", images=[photo])
