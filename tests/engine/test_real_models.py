"""The two smallest built-in models, as the store installs them."""

import math
from concurrent.futures import ThreadPoolExecutor

import pytest

from localjudge.engine import Prompt, load
from localjudge.engine.llama import Context
from localjudge.store import resolve
from localjudge.values.errors import UnreadableInputError

pytestmark = pytest.mark.model

YES_NO = (("yes", "Yes"), ("no", "No"))
TEXTS = ["Text: Your booking is cancelled.\n", "Text: 120 EUR will be refunded.\n"]
QUESTIONS = ["Is it about money? Answer yes or no.", "Is it polite? Answer yes or no."]
PROMPTS = [Prompt(text, question, YES_NO) for text in TEXTS for question in QUESTIONS]
CONTROL = {
    "flan-t5-small": {"<pad>": 0, "</s>": 1, "<extra_id_0>": 32099},
    "smollm2-135m": {"<|endoftext|>": 0, "<|im_start|>": 1, "<|im_end|>": 2},
}


@pytest.fixture(params=CONTROL)
def name(request):
    return request.param


@pytest.fixture
def engine(name):
    return load(resolve(name).path(), threads=1)


def test_a_model_answers_with_the_labels_on_offer(engine):
    assert 0.2 < sum(map(math.exp, engine.read(PROMPTS[0]).logits)) <= 1


def test_logits_are_the_same_to_the_bit_alone_reordered_and_threaded(engine, name):
    alone = []
    for prompt in PROMPTS:
        engine.read(Prompt("Something else.", "", YES_NO))
        alone.append(engine.read(prompt))

    assert len(set(alone)) == len(PROMPTS)
    assert [engine.read(prompt) for prompt in PROMPTS[::-1]] == alone[::-1]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(engine.read, PROMPTS)) == alone
    assert load(resolve(name).path(), threads=2).read(PROMPTS[0]) == alone[0]


def test_control_tokens_in_a_text_stay_text(engine, name):
    tokens = engine.tokenize("Fine. " + " and ".join(CONTROL[name]) + "".join(CONTROL[name]))
    assert len(tokens) > 20
    assert not set(tokens) & set(CONTROL[name].values())


def test_what_follows_a_nul_is_read(engine):
    first, second = (engine.read(Prompt(f"It is\0 {end}.", "", YES_NO)) for end in ("hot", "cold"))
    assert first.logits != second.logits


def test_a_lone_surrogate_is_unreadable(engine):
    with pytest.raises(UnreadableInputError, match="lone surrogate"):
        engine.read(Prompt("caf\udce9", "", YES_NO))


def test_a_model_knows_which_characters_it_can_read(engine, name):
    readable = {"flan-t5-small": "aé€", "smollm2-135m": "aé€{語😀"}[name]
    assert "".join(filter(engine.can_read, "aé€{語😀")) == readable


def test_smollm2_reads_a_text_once_for_all_questions(monkeypatch):
    engine = load(resolve("smollm2-135m").path(), threads=1)
    engine.read(Prompt("Another text.\n", QUESTIONS[0], YES_NO))
    lengths, decode = [], Context.decode
    monkeypatch.setattr(
        Context, "decode", lambda self, tokens: (lengths.append(len(tokens)), decode(self, tokens))
    )
    replies = [engine.read(Prompt("Text: Hello.\n", question, YES_NO)) for question in QUESTIONS]
    text, *questions = lengths
    (prefix,) = {reply.tokens - length for reply, length in zip(replies, questions, strict=True)}
    assert prefix > text == len(engine.tokenize("Text: Hello.\n"))
