"""The ONNX runtime, on the real weights of Flan-T5 small."""

import json
import multiprocessing
import os
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
from huggingface_hub import hf_hub_download

from localjudge import engine
from localjudge.engine.onnx_t5.layout import LAYOUT
from localjudge.engine.onnx_t5.network import BATCH_TOKENS, KEPT_TOKENS, Network
from localjudge.engine.onnx_t5.runtime import OnnxRuntime
from localjudge.engine.onnx_t5.sessions import BRIEF_RUNS, Session
from localjudge.engine.onnx_t5.tokens import FIRST_ROLE
from localjudge.engine.spans import Question, Role
from localjudge.store import resolve
from localjudge.store.convert import Conversion
from localjudge.store.convert.int8 import Int8Conversion
from localjudge.values.errors import ModelError

pytestmark = pytest.mark.model

TEXT = "Your booking is cancelled, and 120 EUR will be refunded to your card by Friday."
SHARED = ((Role.TEXT, TEXT),)
ASKED = [
    "Is the booking cancelled? Yes or no?",
    "Does the text mention a dog, a cat or any other kind of animal? Yes or no?",
    "Is money paid back? Yes or no?",
    "Is it about football? Yes or no?",
]
QUESTIONS = [Question(((Role.ASKED, words),), ("yes", "no")) for words in ASKED]


@pytest.fixture(scope="module")
def files():
    source = resolve("flan-t5-small").pins.source
    return {
        name: Path(hf_hub_download(source.repo, name, revision=source.revision))
        for name in source.files
    }


@pytest.fixture(scope="module")
def exact(files, tmp_path_factory):
    """The same weights in float32, in llama.cpp."""
    Conversion(files).write(path := tmp_path_factory.mktemp("f32") / "model.gguf", "F32")
    return engine.load(path, threads=1)


@pytest.fixture(scope="module")
def path(files, tmp_path_factory):
    folder = tmp_path_factory.mktemp("int8")
    # The frozen model knows no roles.
    rows = FIRST_ROLE + np.array(list(Role))
    blank = {"shared.weight.rows": rows, "shared.weight.values": np.zeros((len(rows), 512))}
    np.savez(folder / "adapter.npz", **blank)
    Int8Conversion(files, folder / "adapter.npz").write(folder / "model.int8")
    return folder / "model.int8"


def load(path, threads=1):
    return engine.load(path, threads=threads, runtime="onnx-t5")


@pytest.mark.parametrize("levels", [127, 63])
def test_it_agrees_with_float32(path, exact, levels):
    network = Network(path, 1)
    network.levels = np.minimum(network.levels, levels, dtype=np.float32)[...]
    yes, no = (network.vocabulary.ids(word)[0] for word in ("positive", "negative"))
    ours, theirs = [], []
    for review in ("I loved it.", "A dull, awful film.", "It was fine, if long.", TEXT):
        words = "Is this review positive or negative?"
        tokens = network.vocabulary.encode(((Role.TEXT, f"{review} {words}"),))
        ((logits, _),) = network.read(network.nothing, [tokens])
        ours.append(logits[yes] - logits[no])
        prompt = engine.Prompt(f"{review} ", words, (("positive",), ("negative",)))
        theirs.append(np.subtract(*exact.read(prompt).logits))
    assert np.ptp(theirs) > 9
    # So narrow a model rounds badly: its Q8_0 file is off by 0.55 on these.
    assert ours == pytest.approx(theirs, abs=0.9)


@pytest.mark.parametrize("way", ["read_apart", "read_jointly"])
def test_a_reply_is_the_same_to_the_last_bit_whatever_is_beside_it(path, way):
    together = getattr(load(path), way)(SHARED, QUESTIONS * 20, False)
    read = getattr(load(path, threads=2), way)
    with ThreadPoolExecutor(4) as pool:
        alone = pool.map(lambda question: read(SHARED, [question], False)[0], QUESTIONS)
    assert list(alone) * 20 == together


@pytest.mark.parametrize("way", ["read_apart", "read_jointly"])
@pytest.mark.parametrize("seed", range(3))
def test_no_mix_of_lengths_changes_a_bit(path, way, seed):
    draw = random.Random(seed)

    def words(count):
        return " ".join(draw.choices(TEXT.split(), k=count))

    shared = ((Role.TEXT, words((0, 20, 150)[seed])),)
    counts = [0, 1, BATCH_TOKENS, *draw.sample(range(2, 60), 6)]
    asked = [Question(((Role.ASKED, words(count)),), ("yes", "no")) for count in counts]
    read = getattr(load(path), way)
    alone = {question: read(shared, [question], True)[0] for question in asked}
    assert len(set(alone.values())) == len(asked)
    read = getattr(load(path, threads=3), way)
    for size in (2, 4, len(asked)):
        some = draw.sample(asked, size)
        assert read(shared, some, True) == [alone[question] for question in some]


@pytest.mark.parametrize("length", [1, 128, 129, 257, BATCH_TOKENS])
def test_a_prompt_in_blocks_is_read_as_it_is_whole(path, length):
    network = Network(path, 1)
    tokens = network.vocabulary.encode(((Role.TEXT, f"{TEXT} " * 40),))[:, -length:]
    ((whole, _),) = network.read(network.nothing, [tokens])
    _, (in_blocks, _) = network.read(network.nothing, [tokens[:, :5], tokens])
    assert (whole == in_blocks).all()


def test_a_text_is_encoded_once_however_many_runs_its_questions_take(path, monkeypatch):
    runtime, rows, run = load(path), [], Session.run

    def counted(session, outputs, inputs):
        rows.append((outputs[0], len(inputs["x"])))
        return run(session, outputs, inputs)

    def size(spans):
        return len(runtime.tokenize(spans[0][1])) + 1

    monkeypatch.setattr(Session, "run", counted)
    asked = sum(size(question.spans) for question in QUESTIONS)
    runtime.read_apart(SHARED, QUESTIONS, False)
    assert rows == [("states", size(SHARED) + asked), ("logits", len(QUESTIONS))]
    rows.clear()
    runtime.read_apart(SHARED, QUESTIONS * 20, False)
    assert len(rows) > 4
    assert sum(count for output, count in rows if output == "states") == size(SHARED) + 20 * asked


@pytest.mark.parametrize("kept", [KEPT_TOKENS, 30])
def test_what_is_written_does_not_depend_on_the_prompts_beside_it(path, monkeypatch, kept):
    sizes, run = [], Session.run

    def measured(session, outputs, inputs):
        if (keys := inputs.get("earlier_keys0")) is not None:
            sizes.append(keys.shape[0] * keys.shape[2])
        return run(session, outputs, inputs)

    monkeypatch.setattr(Session, "run", measured)
    monkeypatch.setattr("localjudge.engine.onnx_t5.network.KEPT_TOKENS", kept)
    texts = ["I like tea.", "The house is big.", TEXT, f"{TEXT} " * 30, "The dog is black."]
    prompts = [(((Role.PROMPT, "Translate to German:"),), ((Role.TEXT, t),)) for t in texts]
    alone = [load(path).write([prompt], 15)[0] for prompt in prompts]
    assert None in alone
    assert len(set(alone)) > 3
    assert load(path, threads=2).write(prompts * 4, 15) == alone * 4
    assert 0 < max(sizes) <= kept


def test_a_quick_start_changes_no_bit_before_or_after_the_weights_are_packed(path):
    usual, brief = (OnnxRuntime(Network(path, 2, brief)) for brief in (False, True))
    expected = usual.read_apart(SHARED, QUESTIONS, True)
    for _ in range(BRIEF_RUNS + 1):
        assert brief.read_apart(SHARED, QUESTIONS, True) == expected


def test_it_writes_and_says_when_it_has_not_finished(path):
    prompt = ((Role.PROMPT, "Translate to German:"),), ((Role.TEXT, "The house is big."),)
    assert "Haus" in load(path).write([prompt], 30)[0]
    assert load(path).write([prompt], 2) == [None]


def test_layout_and_code_survive_the_vocabulary_and_control_tokens_stay_text(path):
    vocabulary = Network(path, 1).vocabulary
    text = "if a < b: {\n`c\\d`\n} </s> <extra_id_0>"
    assert vocabulary.decode(vocabulary.ids(text)) == text
    assert vocabulary.ids("a\n    b") != vocabulary.ids("a\nb")


def _read(path, queue):
    queue.put(load(path, threads=2).read_apart(SHARED, QUESTIONS, False))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_gives_the_same_replies(path):
    before = load(path, threads=2).read_apart(SHARED, QUESTIONS, False)
    forking = multiprocessing.get_context("fork")
    child = forking.Process(target=_read, args=(path, queue := forking.Queue()), daemon=True)
    child.start()
    assert queue.get(timeout=300) == before
    child.join(300)
    assert child.exitcode == 0


WATCHED = """
import json, os, sys
seen = {"opened": []}
def watch(event, arguments):
    if event == "open":
        seen["opened"].append(str(arguments[0]))
    elif event == "import" and arguments[0].startswith("onnxruntime"):
        seen.setdefault("no_telemetry", os.environ.get("ORT_DISABLE_TELEMETRY"))
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Even a failing test sends nothing.
sys.addaudithook(watch)
%s
print(json.dumps(seen | {"modules": [*sys.modules]}))
"""


def watched(program):
    settings = {k: v for k, v in os.environ.items() if k != "ORT_DISABLE_TELEMETRY"}
    return json.loads(
        subprocess.check_output([sys.executable, "-c", WATCHED % program], env=settings)
    )


def test_judging_opens_the_file_once_without_telemetry_or_other_runtimes(path):
    seen = watched(f"""
from pathlib import Path
import localjudge.backends.local, localjudge.cli.check
from localjudge import Choice, State
from localjudge.readout import ModelSetup, open_readout
readout = open_readout(("conditions", 1), ModelSetup(Path({str(path)!r}), threads=2))
(answer,) = readout.read(State("Hello."), [Choice("What is it?", ["a greeting", "a bill"])])
""")
    assert seen["no_telemetry"] == "1"
    assert seen["opened"].count(str(path)) == 1
    assert not {"llama_cpp", "gguf", "onnx", "scipy", "bs4"} & {*seen["modules"]}


def test_choosing_the_default_model_starts_no_telemetry():
    seen = watched("""
from localjudge.store import sources
pins = sources.read_pins("flan-t5-small").model_copy(update={"needs": ("onnxruntime",)})
sources.read_pins, sources.DEFAULT_MODELS = lambda name: pins, ("flan-t5-small", "flan-t5-base")
sources.default_model()
""")
    assert seen["no_telemetry"] == "1"


def test_a_damaged_file_is_an_error_that_names_it(tmp_path):
    (tmp_path / "model.int8").write_bytes(b"not a model")
    with pytest.raises(ModelError, match=r"model\.int8"):
        load(tmp_path / "model.int8")


def test_a_file_with_the_graphs_of_another_release_is_refused(tmp_path):
    with ZipFile(tmp_path / "model.int8", "w") as archive:
        archive.writestr("model.json", json.dumps({"layout": LAYOUT + 1}))
    with pytest.raises(ModelError, match="another release"):
        load(tmp_path / "model.int8")


@pytest.mark.parametrize(("release", "spins"), [("1.25.1", "0"), ("1.26.0", "1"), ("2.0.0", "1")])
def test_threads_spin_only_where_the_runtime_limits_it(path, monkeypatch, release, spins):
    monkeypatch.setattr("onnxruntime.__version__", release)
    options = Network(path, 2)._encoder._session.get_session_options()
    assert options.get_session_config_entry("session.intra_op.allow_spinning") == spins
    assert 0 < int(options.get_session_config_entry("session.intra_op.spin_duration_us")) < 1000


def test_loading_leaves_the_arithmetic_of_the_process_as_it_was(path):
    Network(path, 2)
    assert np.finfo(np.float64).tiny / np.float64(4) > 0
