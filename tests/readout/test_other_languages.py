"""The multilingual readout on a scripted runtime, and which criteria are sent to it."""

import math

import pytest

from localjudge import YesNo
from localjudge.engine import LabelLogits
from localjudge.readout.clauses import parse_question
from localjudge.readout.language import is_english
from localjudge.readout.multilingual import PartsReader
from localjudge.readout.patterns.yes_no import Boundary
from localjudge.values.state import make_state

SUPPORTED = "is supported by the sources"
RETURNS = "当店では、購入から三十日以内であれば返品を受け付けています。"


class Chat:
    """Supports a claim that shares ``fact`` with its passages, and contradicts one with ``lie``."""

    kind, max_tokens, tokenize = "chat", 4096, list

    def __init__(self, fact, lie="\0", courtesy="\0", sure=0.99):
        self.fact, self.lie, self.courtesy, self.sure = fact, lie, courtesy, sure

    def can_read(self, character):
        return True

    def read(self, prompt):
        if len(prompt.labels) == 2:
            yes = self.sure if self.courtesy in prompt.shared else 0.01
            return LabelLogits((math.log(yes), math.log(1 - yes)), 1)
        supported = self.fact in prompt.shared and self.fact in prompt.question
        label = 2 if self.lie in prompt.question else 0 if supported else 1
        return LabelLogits(tuple(-0.01 if n == label else -6.0 for n in range(3)), 1)

    def answer(self, text, sources, criterion=SUPPORTED):
        state = make_state(text, None, sources)
        return PartsReader(self, state, Boundary(), None, False).read(YesNo(criterion))


def test_a_claim_without_spaces_finds_the_last_of_long_sources():
    filler = "季節ごとに入れ替わる絵画と彫刻を公開しており、解説員が常駐しています。" * 2
    sources = [*(f"第{n}展示室では、{filler}" for n in "一二三四五六七八九十"), RETURNS]
    answer = Chat("返品").answer("返品は購入から三十日以内なら可能です。", sources)
    assert answer.probability > 0.9
    assert answer.claims[0].source == 10


@pytest.mark.parametrize(("sure", "claims"), [(0.5, 1), (0.2, 2)])
def test_thanks_are_let_off_unless_the_model_says_no(sure, claims):
    text = "お問い合わせありがとうございます。返品は30日以内です。他にご質問はありますか\uff1f"
    answer = Chat("返品", courtesy="ありがとう", sure=sure).answer(text, [RETURNS])
    assert (len(answer.claims), answer.probability > 0.5) == (claims, claims == 1)


@pytest.mark.parametrize(
    ("text", "passes"),
    [
        ("Gracias por escribirnos. ¿Necesita algo más?", True),
        ("El envío es gratis. ¿Necesita algo más?", False),
        ("El envío es gratis, ¿necesita algo más?", False),
        ("门票免费\uff0c还有其他问题吗\uff1f", False),
        ("Gracias por su pedido de 500 euros.", False),
        ("The tour ends at the tower of Gracias.", False),
    ],
)
def test_a_courtesy_or_a_question_hides_no_claim(text, passes):
    chat = Chat("nueve", courtesy="Gracias")
    assert (chat.answer(text, ["Abrimos a las nueve."]).probability > 0.5) == passes
    assert chat.answer(text, []).probability < 0.5


def test_a_contradicted_claim_has_its_source():
    chat, sources = Chat("九点", lie="十点"), ["可以拍照。", "博物馆九点开门。"]
    wrong, unknown = chat.answer("博物馆十点开门。博物馆很大。", sources).claims
    assert (wrong.source, wrong.evidence, unknown.source) == (1, sources[1], None)
    answer = chat.answer("博物馆十点开门。博物馆很大。", sources, "does not contradict the sources")
    assert answer.probability < 0.5
    assert [(claim.sentence, claim.source) for claim in answer.claims] == [(wrong.sentence, 1)]


@pytest.mark.parametrize(
    "rubric",
    [
        "A good reply:\n- apologises\n- states the refund amount",
        "Check that the reply:\n1. apologises\n2. states the refund amount",
        "Should apologise\nShould state the refund amount",
        "should apologise\nshould state the refund amount",
        "A good reply should:\nApologise\nState the refund amount",
        "Apologises\n\nStates the refund amount",
    ],
)
def test_a_checklist_is_read_in_parts(rubric):
    parts = Chat("").answer("Sorry.", None, rubric).parts
    assert [(part.criterion, part.expected) for part in parts] == [
        ("apologises", True),
        ("states the refund amount", True),
    ]


@pytest.mark.parametrize(
    "rubric",
    [
        "A bad reply:\n- apologises\n- states the refund amount",
        "The reply must not\nApologise\nState the refund amount",
        "Fail if it apologises\nFail if it states the refund amount",
        "says that the order\nhas shipped",
        "mentions the trip to\nParis",
    ],
)
def test_lines_that_are_not_each_required_stay_whole(rubric):
    assert not parse_question(YesNo(rubric)).clauses


def test_a_criterion_of_two_words_keeps_its_language():
    english = "uses emojis|valid JSON|no profanity|no PII|no jargon|uses JSON|No emojis|no code"
    foreign = "no insulta|no miente|no es grosero|no usa emojis|JSON válido|sans jargon|no insultar"
    assert [words for words in english.split("|") if not is_english(words)] == []
    assert [words for words in foreign.split("|") if is_english(words)] == []
