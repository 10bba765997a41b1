import gguf
import numpy as np
import pytest

from localjudge.engine import Prompt, load
from localjudge.engine import ggml as device
from localjudge.engine import shared_prefix as reader
from localjudge.engine.ggml import CPU, ggml
from localjudge.engine.shared_prefix import Network
from localjudge.values.errors import ModelError
from tests.engine import tiny_models
from tests.engine.tiny_models import HEADS, LAYERS, SPACE

YES_NO = (("yes",), ("no",))
END, START = 2, 1


def plain_t5(path, tokens, shared=0, prefix_layers=0):
    """The log-probabilities of yes and no, by T5's own formulas and one mask."""
    w = {
        t.name.removesuffix(".weight"): t.data.astype(float) for t in gguf.GGUFReader(path).tensors
    }

    def norm(name, x):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-6) * w[f"{name}_norm"]

    def attend(name, x, memory=None, bias=0):
        x = norm(name, x)
        memory = x if memory is None else memory
        q, k, v = (
            (rows @ w[f"{name}_{part}"].T).reshape(len(rows), HEADS, -1).swapaxes(0, 1)
            for part, rows in zip("qkv", (x, memory, memory), strict=True)
        )
        scores = q @ k.mT + bias
        shares = np.exp(scores - np.logaddexp.reduce(scores, -1, keepdims=True))
        return (shares @ v).swapaxes(0, 1).reshape(x.shape) @ w[f"{name}_o"].T

    def feed(name, x):
        gate, up = (norm(name, x) @ w[f"{name}_{part}"].T for part in ("gate", "up"))
        gelu = gate / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (gate + 0.044715 * gate**3)))
        return (gelu * up) @ w[f"{name}_down"].T

    offset = np.arange(len(tokens)) - np.arange(len(tokens))[:, None]
    far = 8 + (2 * np.log2(np.maximum(abs(offset), 8) / 8)).astype(int)
    bucket = np.where(abs(offset) < 8, abs(offset), np.minimum(far, 15)) + 16 * (offset > 0)
    x = w["token_embd"][tokens]
    for layer in range(LAYERS):
        bias = w["enc.blk.0.attn_rel_b"][bucket].transpose(2, 0, 1)
        if layer < prefix_layers:
            bias[:, :shared, shared:] = -np.inf
        x = x + attend(f"enc.blk.{layer}.attn", x, bias=bias)
        x = x + feed(f"enc.blk.{layer}.ffn", x)
    memory, x = norm("enc.output", x), w["token_embd"][[START]]
    for layer in range(LAYERS):
        x = x + attend(f"dec.blk.{layer}.attn", x)
        x = x + attend(f"dec.blk.{layer}.cross_attn", x, memory)
        x = x + feed(f"dec.blk.{layer}.ffn", x)
    logits = w["output"] @ norm("dec.output", x)[0]
    names = list(tiny_models.vocabulary("t5")[0])
    return [logits[names.index(SPACE + word)] - np.logaddexp.reduce(logits) for (word,) in YES_NO]


@pytest.fixture(autouse=True)
def first_readings_stand(monkeypatch):
    monkeypatch.setattr(reader, "SURE", 0.5)


def test_the_formulas_agree_with_llama_cpps_own_t5(tiny):
    engine, text = load(tiny("t5"), threads=1), "the refund is due. No refund " * 20
    expected = plain_t5(tiny("t5"), [*engine.tokenize(text), END])
    assert engine.read(Prompt(text, "", YES_NO)).logits == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("layers", [1, 2])
@pytest.mark.parametrize("words", [0, 1, 2, 199, 200, 201, 202, 203])
def test_a_long_shared_part_sees_its_question_only_above_the_prefix_layers(tiny, layers, words):
    path, chance = tiny("shared_prefix", prefix_layers=layers), np.random.default_rng(words)
    engine, text = load(path, threads=1), " ".join(chance.choice(tiny_models.WORDS, words))
    for length in (0, 1, 2, 3, 40):
        question = " ".join(chance.choice(tiny_models.WORDS, length))
        tokens = [*engine.tokenize(text), END, *engine.tokenize(question), END]
        result = engine.read(Prompt(text, question, YES_NO))
        assert result.tokens == len(tokens)
        expected = plain_t5(path, tokens, words + 1, layers if words >= reader.SHARE_FROM else 0)
        # The shared part's keys are kept in 16 bits.
        assert result.logits == pytest.approx(expected, abs=0.05)
    if words >= reader.SHARE_FROM:
        assert result.logits != pytest.approx(plain_t5(path, tokens), abs=0.1)


def test_an_unsure_answer_is_read_again_in_full(tiny, monkeypatch):
    path, prompt = tiny("shared_prefix"), Prompt("the refund is due. No " * 50, "is It?", YES_NO)
    engine = load(path, threads=1)
    quick = engine.read(prompt)
    share = np.exp(max(quick.logits) - np.logaddexp.reduce(quick.logits))
    monkeypatch.setattr(reader, "SURE", share - 1e-6)
    assert engine.read(prompt) == quick

    monkeypatch.setattr(reader, "SURE", share + 1e-6)
    again = engine.read(prompt)
    monkeypatch.setattr(reader, "SHARE_FROM", 1000)
    full = engine.read(prompt)
    assert (again, again.features) == (full, full.features)
    assert again != quick


def test_texts_are_encoded_once_until_they_are_crowded_out(tiny, monkeypatch):
    engine, lengths, encode = load(tiny("shared_prefix"), threads=1), [], Network.encode

    def counted(self, tokens, layers, owner):
        lengths.append(len(tokens) - 1)
        return encode(self, tokens, layers, owner)

    monkeypatch.setattr(Network, "encode", counted)
    large = reader.KEPT_TOKENS - 260
    for number, words in enumerate([240, 250, 240, 250, 240, large, 240, 250]):
        engine.read(Prompt("due " * words, "ABCDEFGH"[number], YES_NO))
    assert lengths == [240, 250, large, 250]


@pytest.fixture
def cpu_as_gpu(monkeypatch):
    monkeypatch.setattr("llama_cpp.llama_supports_gpu_offload", lambda: True)
    monkeypatch.setattr(device, "_start", lambda on_gpu: ggml.backend_init_by_type(CPU, None))


@pytest.mark.usefixtures("cpu_as_gpu")
def test_weights_copied_to_a_device_give_the_same_logits(tiny):
    prompt = Prompt("the refund is due. " * 50, "is It?", YES_NO)
    mapped, copied = (
        load(tiny("shared_prefix"), threads=1, gpu_layers=layers) for layers in (0, -1)
    )
    assert copied.read(prompt) == mapped.read(prompt)


@pytest.mark.usefixtures("cpu_as_gpu")
def test_a_device_that_lacks_an_operation_is_an_error(tiny, monkeypatch):
    monkeypatch.setattr(ggml, "backend_supports_op", lambda backend, node: False)
    with pytest.raises(ModelError, match=r"has no \w+.*gpu_layers=0"):
        load(tiny("shared_prefix"), threads=1, gpu_layers=1)


def test_ctrl_c_while_a_text_is_encoded_keeps_none_of_it(tiny, in_process_of_its_own):
    script = """
        from localjudge.engine import worker
        from localjudge.engine.ggml import ggml

        signal.signal(signal.SIGINT, signal.default_int_handler)
        engine, compute, statuses = load(path, threads=1), ggml.backend_graph_compute, []

        def interrupted(*arguments):
            ggml.backend_graph_compute = compute
            os.kill(os.getpid(), signal.SIGINT)
            while not worker.STOP.value:
                time.sleep(0.01)
            statuses.append(compute(*arguments))
            return statuses[0]

        ggml.backend_graph_compute = interrupted
        try:
            engine.read(prompt)
        except KeyboardInterrupt:
            print(engine.read(prompt).logits, statuses)
    """
    prompt, aborted = Prompt("the refund is due " * 20, "is it", YES_NO), 1
    expected = load(tiny("shared_prefix"), threads=1).read(prompt).logits
    assert in_process_of_its_own(script, tiny("shared_prefix")) == f"{expected} [{aborted}]"
