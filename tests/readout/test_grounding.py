import pytest

from localjudge.readout.patterns.context import claims
from localjudge.readout.patterns.prompts import CONTRADICTED, SUPPORTED, UNSUPPORTED

SOURCE = "Returns are free. The warranty lasts two years."


def quotes(prompt):
    """Supported if the passages hold the very sentence."""
    claim = prompt.question.split('"')[1]
    if "three years" in claim:
        return CONTRADICTED
    return SUPPORTED if claim in prompt.shared else UNSUPPORTED


def test_greetings_questions_and_apologies_are_not_claims():
    text = "Hi there! Sorry for the delay. Returns are free. Would you like a label? Thanks!"
    assert [claim.sentence for claim in claims(text)] == ["Returns are free."]


@pytest.mark.parametrize(
    "text", ["Sorry, returns cost 5 EUR.", "Did you know that returns cost 5 EUR?"]
)
def test_a_claim_cannot_hide_in_a_courtesy(text):
    assert [claim.sentence for claim in claims(text)] == [text]


def test_the_verdict_names_the_least_supported_sentence(engine):
    text = "Returns are free. We also send a gift. The warranty lasts two years."
    answer = engine(quotes).answer(text, "is supported by the sources", sources=[SOURCE])
    assert answer.raw.logits[0] < 0
    assert answer.sentence == "We also send a gift."


def test_an_unsupported_sentence_is_no_contradiction(engine):
    model = engine(quotes)
    assert model.odds("We send a gift.", "contradicts the sources", sources=[SOURCE]) < 0
    assert model.odds("It lasts three years.", "contradicts the sources", sources=[SOURCE]) > 0
    assert model.odds("We send a gift.", "does not hallucinate", sources=[SOURCE]) < 0


@pytest.mark.parametrize("sources", [[], [""], ["  \n"]])
def test_blank_sources_support_nothing(engine, sources):
    model = engine()
    assert model.odds("Returns are free.", "is supported by the sources", sources=sources) < -10
    assert model.odds("Returns are free.", "does not hallucinate", sources=sources) < -10
    assert not model.prompts


def test_without_sources_the_judge_cannot_tell(engine):
    answer = engine().answer("Returns are free.", "is supported by the sources")
    assert answer.raw.logits == (0.0,)
    assert "based_on" in answer.warnings[0]


def test_tool_results_stand_in_for_sources(engine):
    given = [{"role": "tool", "tool_call_id": "1", "content": SOURCE}]
    assert engine(quotes).odds("Returns are free.", "is grounded", given=given) > 0


@pytest.mark.parametrize("place", [0, 1000, 2000])
def test_support_is_found_anywhere_in_long_sources(engine, filler, place):
    sentences = filler(2000)
    sentences.insert(place, SOURCE)
    model = engine(quotes)
    assert model.odds("Returns are free.", "is grounded", sources=[" ".join(sentences)]) > 0
    assert len(model.prompts) == 1
