"""Parts and claims from a chat model. The small one stands in: its verdicts mean nothing."""

import pytest

from localjudge import YesNo, store
from localjudge.readout import ModelSetup, open_readout
from localjudge.values.state import make_state

pytestmark = pytest.mark.model


@pytest.fixture
def read(chat_model):
    readout = open_readout(("multilingual", 1), ModelSetup(store.resolve(chat_model).path()))
    return lambda criterion, *state: next(readout.read(make_state(*state), [YesNo(criterion)]))


def test_a_list_is_read_in_parts_and_the_weakest_decides(read):
    answer = read("The reply must:\n- apologise\n- not mention a price", "申し訳ございません。")
    sorry, price = answer.parts
    assert (sorry.expected, price.expected) == (True, False)
    assert price.answer.probability == read("mentions a price", "申し訳ございません。").probability
    assert answer.probability == min(sorry.answer.probability, 1 - price.answer.probability)


def test_a_foreign_criterion_is_not_turned_round(read):
    assert not read("no menciona ningún precio", "Abrimos a las nueve.").raw.negated


def test_grounding_gives_each_claim(read, monkeypatch):
    # The bar for a courtesy is set for the large model. This one would clear it with any sentence.
    monkeypatch.setattr("localjudge.readout.multilingual.NO_CLAIM", float("inf"))
    answer = read("is supported by the sources", "九点开门。门票免费。", None, ["博物馆九点开门。"])
    assert [claim.sentence for claim in answer.claims] == ["九点开门。", "门票免费。"]
    assert answer.probability == min(claim.probability for claim in answer.claims)
    assert answer.claims[1].source is None
