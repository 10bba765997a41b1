import math
from concurrent.futures import ThreadPoolExecutor

import llama_cpp
import numpy as np
import pytest

from localjudge.engine import Prompt, load
from localjudge.engine.llama import Context
from localjudge.values.errors import InputTooLongError, ModelError
from tests.engine import tiny_models

CHAT = ["llama", "gemma3", "lfm2", "qwen35"]
ALL = ["t5", "shared_prefix", *CHAT]
YES_NO = (("yes", "Yes"), ("no", "No"))
SHARED = ["", "the refund is due. ", "the refund is due. " * 110, "the refund is due. " * 111]
QUESTIONS = ["", "is the refund due?", "is It due? " * 70]
PROMPTS = [Prompt(shared, question, YES_NO) for shared in SHARED for question in QUESTIONS]


def read_directly(path, text, decoder=()):
    """Log-probabilities by token name, from one batch in a new context with default settings."""
    parameters = llama_cpp.llama_context_default_params()
    parameters.n_threads = parameters.n_threads_batch = 1
    model = llama_cpp.llama_model_load_from_file(
        bytes(path), llama_cpp.llama_model_default_params()
    )
    context = llama_cpp.llama_init_from_model(model, parameters)
    vocabulary = llama_cpp.llama_model_get_vocab(model)
    names = [
        llama_cpp.llama_vocab_get_text(vocabulary, token).decode()
        for token in range(llama_cpp.llama_vocab_n_tokens(vocabulary))
    ]
    tokens = (llama_cpp.llama_token * 512)()
    count = llama_cpp.llama_tokenize(vocabulary, text.encode(), len(text), tokens, 512, False, True)
    batch = llama_cpp.llama_batch_get_one(tokens, count)
    if decoder:
        assert llama_cpp.llama_encode(context, batch) == 0
        tokens = (llama_cpp.llama_token * len(decoder))(*map(names.index, decoder))
        batch = llama_cpp.llama_batch_get_one(tokens, len(decoder))
    assert llama_cpp.llama_decode(context, batch) == 0
    logits = np.array(llama_cpp.llama_get_logits_ith(context, -1)[: len(names)])
    llama_cpp.llama_free(context)
    llama_cpp.llama_model_free(model)
    return dict(zip(names, logits - np.logaddexp.reduce(logits), strict=True)), count


@pytest.mark.parametrize("architecture", CHAT)
def test_a_chat_model_answers_as_if_it_had_read_the_whole_prompt_at_once(tiny, architecture):
    path = tiny(architecture, tokenizer="gpt2")
    engine, shared = load(path, threads=1), "the refund is due. " * 60
    engine.read(Prompt(shared, "an earlier question", YES_NO))
    result = engine.read(Prompt(shared, "is It?", YES_NO))

    expected, count = read_directly(
        path, f"<|im_start|>user\n{shared}is It?<|im_end|>\n<|im_start|>assistant\n"
    )
    merged = [
        np.logaddexp.reduce([expected[space + word] for word in label for space in ("", "Ġ")])
        for label in YES_NO
    ]
    assert (engine.kind, result.tokens) == ("chat", count)
    assert result.logits == pytest.approx(merged, abs=0.01)


def test_an_encoder_decoder_reads_both_parts_as_one_string_and_an_end_token(tiny):
    engine, space = load(tiny("t5"), threads=1), tiny_models.SPACE
    result = engine.read(Prompt("the ref", "und is due", (("yes", "yes"), ("X",), ("Z",))))

    first, count = read_directly(tiny("t5"), "the refund is due</s>", ["<s>"])
    second, _ = read_directly(tiny("t5"), "the refund is due</s>", ["<s>", space])
    assert (engine.kind, result.tokens) == ("encoder-decoder", count)
    assert result.logits == pytest.approx(
        [first[space + "yes"], first[space] + second["X"], first[space] + second["Z"]], abs=0.01
    )


@pytest.mark.parametrize("architecture", ALL)
def test_logits_are_the_same_to_the_bit_in_any_order_from_any_thread(tiny, architecture):
    engine = load(tiny(architecture), threads=1)
    alone = []
    for prompt in PROMPTS:
        engine.read(Prompt("something else", "entirely", YES_NO))
        alone.append(engine.read(prompt))

    assert len({result.logits for result in alone}) == len(PROMPTS)
    assert [engine.read(prompt) for prompt in PROMPTS] == alone
    assert [engine.read(prompt) for prompt in PROMPTS[::-1]] == alone[::-1]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(engine.read, PROMPTS)) == alone


@pytest.mark.parametrize("architecture", ALL)
def test_logits_do_not_depend_on_the_thread_count(tiny, architecture):
    results = set()
    for threads in (1, 2, 3):
        engine = load(tiny(architecture), threads=threads)
        results.add((engine.read(PROMPTS[4]), engine.read(PROMPTS[7])))
    assert len(results) == 1


@pytest.mark.parametrize("architecture", CHAT)
def test_a_chat_model_reads_the_shared_part_once(tiny, architecture, monkeypatch):
    engine, lengths, decode = load(tiny(architecture), threads=1), [], Context.decode
    monkeypatch.setattr(
        Context, "decode", lambda self, tokens: (lengths.append(len(tokens)), decode(self, tokens))
    )
    for question in "ABC":
        engine.read(Prompt("no refund is due. " * 40, question, YES_NO))
    assert [length > 100 for length in lengths[-4:]] == [True, False, False, False]


def test_a_chat_model_reads_its_templates_head_once(tiny, monkeypatch):
    engine, lengths, decode = load(tiny(), threads=1), [], Context.decode
    engine.read(Prompt("one text", "A", YES_NO))
    monkeypatch.setattr(
        Context, "decode", lambda self, tokens: (lengths.append(len(tokens)), decode(self, tokens))
    )
    head = len(engine.tokenize("user\n")) + 1
    assert engine.read(Prompt("another text", "A", YES_NO)).tokens == head + sum(lengths)


@pytest.mark.parametrize("architecture", ALL)
def test_max_tokens_fit_and_more_are_refused(tiny, architecture):
    engine = load(tiny(architecture, length=300), threads=1)
    words = ["the"] * engine.max_tokens
    assert len(engine.tokenize(" ".join(words))) == engine.max_tokens

    assert engine.read(Prompt(" ".join(words), "", YES_NO)).tokens > engine.max_tokens
    with pytest.raises(InputTooLongError, match=f"at most {engine.max_tokens:,}"):
        engine.read(Prompt(" ".join(words), " the" * 9, YES_NO))


def test_a_chat_context_is_as_long_as_the_model_was_trained_for_up_to_4096(tiny):
    assert 250 < load(tiny(length=300)).max_tokens < 300
    assert 4040 < load(tiny(length=131072)).max_tokens < 4096


def test_the_start_token_comes_once_whether_or_not_the_template_prints_it(tiny):
    printed = tiny(tokenizer="llama", template="{{ bos_token }}" + tiny_models.CHATML)
    added = tiny(tokenizer="llama")
    result = load(added, threads=1).read(PROMPTS[0])

    _, count = read_directly(added, "<s><|im_start|>user\n<|im_end|>\n<|im_start|>assistant\n")
    assert result.tokens == count
    assert load(printed, threads=1).read(PROMPTS[0]) == result


def test_a_thinking_model_is_read_after_an_empty_thought(tiny):
    closed = tiny(template=tiny_models.CHATML + "{{ '<think>\n\n</think>\n\n' }}")
    switched = tiny(template=tiny_models.THINKING)
    always = tiny(template=tiny_models.CHATML + "{{ '<think>\n' }}")
    assert len({load(path, threads=1).read(PROMPTS[4]) for path in (closed, switched, always)}) == 1


@pytest.mark.parametrize("architecture", ALL)
def test_logits_that_are_not_finite_are_an_error_and_spoil_no_later_prompt(tiny, architecture):
    engine = load(tiny(architecture, poisoned="Q"), threads=1)
    before = engine.read(PROMPTS[4])
    with pytest.raises(ModelError, match="not finite"):
        engine.read(Prompt(PROMPTS[4].shared, "the refund is due " * 9 + "Q", YES_NO))
    assert engine.read(PROMPTS[4]) == before


@pytest.mark.parametrize("architecture", ["t5", "llama", "gemma3"])
def test_letters_are_distinct_labels(tiny, architecture):
    labels = tuple((letter,) for letter in "ABCDEFGHIJKLXYZ")
    logits = load(tiny(architecture), threads=1).read(Prompt("the", "", labels)).logits
    assert len(set(logits)) == len(labels)
    assert sum(map(math.exp, logits)) < 1


@pytest.mark.parametrize(
    ("architecture", "labels", "error", "message"),
    [
        ("llama", (("the refund",), ("the due",)), ModelError, "cannot tell the labels"),
        ("t5", (("yes", "no"), ("no",)), ModelError, "cannot tell the labels"),
        ("t5", (("是",), ("no",)), ModelError, "cannot spell the label '是'"),
        ("shared_prefix", (("X",), ("no",)), ModelError, "by their first token"),
        ("t5", ((" ",), ("no",)), ValueError, "not blank"),
        ("t5", ((), ("no",)), ValueError, "needs spellings"),
    ],
)
def test_labels_that_cannot_be_read_are_refused(tiny, architecture, labels, error, message):
    with pytest.raises(error, match=message):
        load(tiny(architecture), threads=1).read(Prompt("the", "", labels))
