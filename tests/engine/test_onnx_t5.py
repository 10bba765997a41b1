"""The ONNX runtime, on the real weights of Flan-T5 small."""

import json
import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import hf_hub_download

from localjudge import engine
from localjudge.engine.onnx_t5.network import Network
from localjudge.engine.onnx_t5.runtime import OnnxRuntime
from localjudge.engine.onnx_t5.sessions import BRIEF_RUNS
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


def test_loading_leaves_the_arithmetic_of_the_process_as_it_was(path):
    Network(path, 2)
    assert np.finfo(np.float64).tiny / np.float64(4) > 0
