import pytest

from localjudge import Choice, InputTooLongError, YesNo
from localjudge.readout.passages import sentences, windows
from localjudge.readout.size import check_size
from localjudge.values.state import make_state


def sees(word):
    return lambda prompt: 0 if word in prompt.shared else 1


@pytest.mark.parametrize("place", [0, 1500, 3000])
def test_a_fact_is_found_at_the_start_middle_or_end(engine, filler, place):
    parts = filler(3000)
    parts.insert(place, "The refund is 120 EUR.")
    assert engine(sees("refund")).odds(" ".join(parts), "mentions a refund") > 0


def test_one_rude_window_fails_a_criterion_about_the_whole(engine, filler):
    text = " ".join([*filler(100), "You idiot.", *filler(100)])
    assert engine(lambda prompt: int("idiot" in prompt.shared)).odds(text, "is polite") < 0


def test_one_stray_yes_among_many_windows_is_no_pass(engine, filler):
    answers = iter([1] * 7 + [0] + [1] * 100)
    assert engine(lambda _: next(answers)).odds(" ".join(filler(300)), "mentions a refund") < 0


def test_the_cost_is_linear_and_no_prompt_is_long(engine, filler):
    model = engine(sees("refund"))
    short, long = (model.answer(" ".join(filler(n)), "mentions a refund") for n in (300, 3000))
    assert 8 * short.tokens < long.tokens < 11 * short.tokens
    assert max(len(prompt.shared.split()) for prompt in model.prompts) <= 512


def test_the_turn_that_matters_is_found_in_a_long_conversation(engine, filler):
    turns = [{"role": "user", "content": content} for content in filler(400)]
    turns.insert(200, {"role": "user", "content": "I am allergic to nuts."})
    model = engine(sees("allergic"))
    assert model.odds("Try the soup.", "respects what the user said earlier", given=turns) > 0


def test_a_choice_hears_the_one_window_that_differs(engine, filler):
    text = " ".join([*filler(100), "I want a refund.", *filler(100)])
    question = Choice("Which team?", {"billing": None, "other": None})
    billing, other = engine(sees("refund")).answer(text, question).raw.logits
    assert billing > other


def test_windows_lose_nothing(filler):
    text = " ".join([*filler(50), "word " * 700 + "end.", *filler(3)])
    packed = windows(text, lambda part: len(part.split()), 100)
    assert max(len(window.split()) for window in packed) <= 100
    assert set(" ".join(packed).split()) == set(text.split())
    assert " ".join(packed).count("word") >= 700


def test_an_abbreviation_ends_no_sentence():
    assert sentences("Ask Dr. Who at 9.30. It is approx. 4 km.\nDone") == [
        "Ask Dr. Who at 9.30.",
        "It is approx. 4 km.",
        "Done",
    ]


def test_too_many_tokens_are_refused_before_any_pass(engine):
    model = engine()
    with pytest.raises(InputTooLongError, match="32,000"):
        model.answer("go " * 32_001, "is polite")
    assert not model.prompts


@pytest.mark.parametrize("part", ["text", "given", "sources"])
def test_a_huge_input_is_refused_without_a_model(part):
    state = make_state(**{"text": "Hi.", "given": None, "sources": None, part: "go " * 200_000})
    with pytest.raises(InputTooLongError, match="Nothing is truncated"):
        check_size(state, [YesNo("is polite")])
