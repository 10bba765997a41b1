import gguf
import numpy as np
import pytest

from localjudge.engine import Prompt, load
from localjudge.engine.quantize import quantize
from localjudge.store import builtin_folder, hashes, resolve
from localjudge.store.convert import Conversion
from localjudge.values.errors import ModelError
from tests.store.checkpoints import QUERY, WIDTH, edit_json, save_tensors, write_llama, write_t5


def convert(folder, precision="F32"):
    target = folder.parent / f"{precision}.gguf"
    Conversion({path.name: path for path in folder.iterdir()}).write(target, precision)
    return target


def stored(path):
    return {tensor.name: np.array(tensor.data) for tensor in gguf.GGUFReader(path).tensors}


@pytest.mark.parametrize(("dtype", "error"), [("F32", 0), ("F16", 1e-3), ("BF16", 1e-2)])
def test_weights_of_each_precision_are_read(checkpoint, dtype, error):
    weights = write_t5(checkpoint, dtype=dtype)
    tensors = stored(convert(checkpoint))
    assert len(tensors) == len(weights)
    np.testing.assert_allclose(tensors["output.weight"], weights["lm_head.weight"], error, 1e-7)
    np.testing.assert_allclose(
        tensors["dec.blk.0.cross_attn_q.weight"], weights[QUERY], error, 1e-7
    )


def test_a_tied_t5_head_carries_the_output_scale(checkpoint):
    weights = write_t5(checkpoint)
    del weights["lm_head.weight"]
    save_tensors(checkpoint / "model.safetensors", weights)
    edit_json(checkpoint / "config.json", tie_word_embeddings=True)
    head = stored(convert(checkpoint))["output.weight"]
    np.testing.assert_allclose(head, weights["shared.weight"] / WIDTH**0.5, 1e-6)


def test_rotary_rows_are_paired_within_each_head(checkpoint):
    weights = write_llama(checkpoint)["model.layers.0.self_attn.q_proj.weight"]
    ours = stored(convert(checkpoint))["blk.0.attn_q.weight"]
    np.testing.assert_array_equal(ours[:10], weights[[0, 4, 1, 5, 2, 6, 3, 7, 8, 12]])


def test_shards_give_the_same_file(checkpoint):
    weights = list(write_t5(checkpoint).items())
    whole = resolve(checkpoint).path().read_bytes()
    (checkpoint / "model.safetensors").unlink()
    for n, shard in enumerate([weights[9:], weights[:9]], 1):
        save_tensors(checkpoint / f"model-0000{n}-of-00002.safetensors", dict(shard))
    assert resolve(checkpoint).path().read_bytes() == whole


@pytest.mark.parametrize("write", [write_t5, write_llama])
def test_q8_0_has_the_bytes_of_llama_cpps_quantizer(checkpoint, tmp_path, write):
    write(checkpoint)
    quantize(convert(checkpoint), tmp_path / "native.gguf", "Q8_0")
    np.testing.assert_equal(stored(convert(checkpoint, "Q8_0")), stored(tmp_path / "native.gguf"))


def test_other_quantizations_leave_only_the_quantized_file(checkpoint, hub, pin, home):
    write_llama(checkpoint, width=256, dtype="BF16")
    hub.files = {path.name: path.read_bytes() for path in checkpoint.iterdir()}
    pin("four-bit", quantization="Q4_K_M")
    path = resolve("four-bit").path()
    assert "Q4_K" in {tensor.tensor_type.name for tensor in gguf.GGUFReader(path).tensors}
    assert [file for file in home.rglob("*") if file.stat().st_size > 10_000] == [path]


@pytest.mark.parametrize(
    ("file", "changes", "message"),
    [
        ("config.json", {"model_type": "bert"}, "type bert"),
        ("config.json", {"d_ff": 96}, "config.json says"),
        ("config.json", {"d_model": None}, "Cannot convert"),
        ("config.json", {"n_positions": "many"}, "wrong type"),
        ("config.json", {"num_layers": 2}, "is missing"),
        ("config.json", {"vocab_size": 8}, "tokenizer has 32 tokens"),
        ("config.json", {"feed_forward_proj": "gated-silu"}, "activation"),
        ("config.json", {"relative_attention_max_distance": 64}, "distance"),
        ("config.json", {"quantization_config": {"bits": 4}}, "already quantized"),
        ("tokenizer.json", {"normalizer": {"type": "Lowercase"}}, "Lowercase"),
        ("tokenizer.json", {"model": {"vocab": {"a": 0}, "merges": []}}, "way of splitting"),
    ],
)
def test_a_model_that_would_run_wrongly_is_refused(checkpoint, home, file, changes, message):
    edit_json(checkpoint / file, **changes)
    with pytest.raises(ModelError, match=message):
        resolve(checkpoint).path()
    assert not list(home.rglob("*.gguf"))


@pytest.mark.parametrize("name", ["model.safetensors", "config.json", "tokenizer.json"])
@pytest.mark.parametrize("keep", [0, 20, -1])
def test_a_truncated_file_is_named(checkpoint, name, keep):
    (checkpoint / name).write_bytes((checkpoint / name).read_bytes()[:keep])
    with pytest.raises(ModelError, match=f"{name} is"):
        resolve(checkpoint).path()


@pytest.mark.parametrize(
    ("extra", "message"),
    [({QUERY: np.full((WIDTH, WIDTH), np.nan)}, "not finite"), ({"score": np.ones(2)}, "score")],
)
def test_strange_tensors_are_refused(checkpoint, extra, message):
    save_tensors(checkpoint / "model.safetensors", write_t5(checkpoint) | extra)
    with pytest.raises(ModelError, match=message):
        resolve(checkpoint).path()


A = np.random.default_rng(1).normal(size=(2, WIDTH)).astype(np.float16)
B = np.random.default_rng(2).normal(size=(WIDTH, 2)).astype(np.float16)


def tune(pin, arrays):
    path = builtin_folder("tuned") / "adapter.npz"
    path.parent.mkdir(exist_ok=True)
    np.savez_compressed(path, **arrays)
    pin("tuned", base="tiny", adapter={"file": path.name, "sha256": hashes.sha256(path)})
    return resolve("tuned")


def test_an_adapter_changes_its_tensor_and_no_other(checkpoint, pin):
    tuned = tune(pin, {f"{QUERY}.A": A, f"{QUERY}.B": B})
    merged = write_t5(checkpoint)[QUERY] + (B.astype(float) @ A.astype(float)).astype(np.float32)
    expected = stored(resolve("tiny").path())
    expected["dec.blk.0.cross_attn_q.weight"] = gguf.quantize(
        merged, gguf.GGMLQuantizationType.Q8_0
    )
    np.testing.assert_equal(stored(tuned.path()), expected)
    assert tuned.slot().manifest().identity == tuned.identity() != resolve("tiny").identity()


def test_a_tuned_model_answers_like_one_whose_weights_were_merged_beforehand(checkpoint, pin):
    name = "encoder.block.0.layer.1.DenseReluDense.wo.weight"
    a = np.hstack([A, A[::-1]])
    tuned = tune(pin, {f"{name}.A": a, f"{name}.B": B})
    weights = write_t5(checkpoint)
    weights[name] += (B.astype(float) @ a.astype(float)).astype(np.float32)
    save_tensors(checkpoint / "model.safetensors", weights)
    prompt = Prompt("is it due", "", (("yes",), ("no",)))
    ours, merged, frozen = (
        load(source.path(), threads=1).read(prompt)
        for source in (tuned, resolve(checkpoint), resolve("tiny"))
    )
    assert ours == merged != frozen


def test_an_adapters_shared_prefix_layers_reach_the_engine(pin):
    prompt, arrays = (
        Prompt("is it ", "due", (("yes",), ("no",))),
        {f"{QUERY}.A": A, f"{QUERY}.B": B},
    )
    usual = load(tune(pin, arrays).path(), threads=1).read(prompt)
    one_way = load(tune(pin, arrays | {"one_way_layers": 1}).path(), threads=1).read(prompt)
    assert one_way.tokens == usual.tokens + 1  # Only that reader ends the shared part too.


def test_a_new_adapter_under_the_same_name_is_installed_anew(pin):
    first = tune(pin, {f"{QUERY}.A": A, f"{QUERY}.B": B}).path().read_bytes()
    second = tune(pin, {f"{QUERY}.A": A, f"{QUERY}.B": -B})
    assert not second.installed()
    assert second.path().read_bytes() != first


def test_a_base_that_has_an_adapter_is_refused(pin):
    tune(pin, {f"{QUERY}.A": A, f"{QUERY}.B": B})
    pin("twice", base="tuned")
    with pytest.raises(ModelError, match="has an adapter"):
        resolve("twice")


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"nowhere.weight.A": A, "nowhere.weight.B": B}, "matches no tensor"),
        ({f"{QUERY}.A": A}, "needs both"),
        ({f"{QUERY}.A": B, f"{QUERY}.B": A}, "does not have the shape"),
        ({}, "is empty"),
    ],
)
def test_an_adapter_that_does_not_fit_is_an_error(pin, arrays, message):
    with pytest.raises(ModelError, match=message):
        tune(pin, arrays).path()


def test_a_damaged_adapter_is_found_before_any_download(pin, hub):
    tuned = tune(pin, {f"{QUERY}.A": A, f"{QUERY}.B": B})
    (builtin_folder("tuned") / "adapter.npz").write_bytes(b"other")
    with pytest.raises(ModelError, match="missing or damaged"):
        tuned.path()
    assert hub.downloads == []


def test_smollm3_is_laid_out_as_a_llama_unless_other_layers_lack_positions(checkpoint):
    write_llama(checkpoint)
    llama = stored(convert(checkpoint))
    edit_json(checkpoint / "config.json", model_type="smollm3", no_rope_layers=[1])
    np.testing.assert_equal(stored(path := convert(checkpoint)), llama)
    assert gguf.GGUFReader(path).fields["general.architecture"].contents() == "smollm3"
    edit_json(checkpoint / "config.json", no_rope_layers=[0])
    with pytest.raises(ModelError, match="every fourth"):
        convert(checkpoint)
