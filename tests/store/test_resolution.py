import os
import shutil

import pytest

from localjudge import store
from localjudge.store import hashes, resolve
from localjudge.values.errors import ModelError, ModelNotInstalledError
from tests.store.checkpoints import write_t5

GGUF = b"GGUF" + bytes(40)


def test_builtin_models_have_distinct_identities_with_nothing_on_disk(home):
    sources = [resolve(name) for name in store.builtin_names()]
    assert store.DEFAULT_MODEL in [source.name for source in sources]
    assert len({source.identity() for source in sources}) == len(sources)
    assert all(source.builtin and not source.installed() for source in sources)
    assert not home.exists()


def test_every_shipped_adapter_has_its_pinned_hash_and_no_other_file_is_one():
    pinned, shipped = {}, {}
    for name in store.builtin_names():
        folder = store.builtin_folder(name)
        shipped |= {path: hashes.sha256(path) for path in folder.glob("*.npz")}
        if adapter := resolve(name).pins.adapter:
            pinned[folder / adapter.file] = adapter.sha256
    assert shipped == pinned


def test_a_released_name_keeps_its_identity():
    assert resolve("flan-t5-small").identity().startswith("baf8b24eeb4f")
    assert resolve("localjudge-1").identity().startswith("3a76a2d9786f")


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("flan-t5-larg", "Did you mean flan-t5-large"),
        ("google/flan-t5-xl", "hf:google/flan-t5-xl"),
        ("missing.gguf", "missing.gguf does not exist"),
        ("hf:only-owner", "Write hf:owner/repo"),
        ("hf:../..", "not a hub address"),
        ("hf:owner/repo/weights.bin", "not a hub address"),
        ("http://localhost/v1", "is a URL"),
        ("x" * 5000, "model"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_name_says_what_to_type(spec, message):
    with pytest.raises(ModelError, match=message):
        resolve(spec)


def test_a_blank_or_mistyped_model_is_misuse():
    with pytest.raises(ValueError, match="blank"):
        resolve(" ")
    with pytest.raises(TypeError, match="not int"):
        resolve(3)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a GGUF"),
        (b"<html>" * 9, "not a GGUF"),
        (b"version https://git-lfs.github", "git lfs pull"),
    ],
)
def test_a_file_that_is_not_gguf_is_refused(tmp_path, content, message):
    (tmp_path / "m.gguf").write_bytes(content)
    with pytest.raises(ModelError, match=message):
        resolve(tmp_path / "m.gguf").path()


def test_a_users_file_is_hashed_once_until_it_changes(tmp_path, monkeypatch):
    file, hashed, real = tmp_path / "m.gguf", [], hashes.sha256
    file.write_bytes(GGUF)
    monkeypatch.setattr(hashes, "sha256", lambda path: hashed.append(path) or real(path))
    first = resolve(file).identity()
    monkeypatch.setattr(hashes, "_in_process", {})
    assert resolve(str(file)).identity() == first == real(file)
    assert len(hashed) == 1
    file.write_bytes(GGUF[:-1] + b"!")
    os.utime(file, (1, 1))
    assert resolve(file).identity() == real(file) != first


def test_a_users_file_works_when_the_home_cannot_be_written(tmp_path, home):
    home.write_text("a file is in the way")
    (tmp_path / "m.gguf").write_bytes(GGUF)
    assert resolve(tmp_path / "m.gguf").identity() == hashes.sha256(tmp_path / "m.gguf")


def test_every_part_of_a_split_model_counts(tmp_path):
    first, second = (tmp_path / f"m-0000{n}-of-00002.gguf" for n in (1, 2))
    first.write_bytes(GGUF)
    with pytest.raises(ModelError, match=second.name):
        resolve(first).path()
    second.write_bytes(GGUF)
    before = resolve(first).identity()
    second.write_bytes(GGUF + b"more")
    assert resolve(first).identity() != before


def test_a_folder_converts_offline_and_again_when_it_changes(checkpoint, tmp_path, monkeypatch):
    monkeypatch.setenv("LOCALJUDGE_OFFLINE", "1")
    files = sorted(checkpoint.iterdir())
    first, identity = resolve(checkpoint).path(), resolve(checkpoint).identity()
    assert sorted(checkpoint.iterdir()) == files
    assert resolve(shutil.copytree(checkpoint, tmp_path / "copy")).identity() == identity
    write_t5(checkpoint, seed=1)
    assert resolve(checkpoint).path().read_bytes() != first.read_bytes()


@pytest.mark.parametrize("name", ["config.json", "tokenizer.json", "model.safetensors"])
def test_a_folder_says_which_file_it_lacks(checkpoint, name):
    (checkpoint / name).unlink()
    with pytest.raises(ModelError, match=f"has no {name.removeprefix('model')}"):
        resolve(checkpoint)


def test_an_offline_setting_that_is_neither_on_nor_off_downloads_nothing(monkeypatch, hub):
    monkeypatch.setenv("LOCALJUDGE_OFFLINE", "y")
    with pytest.raises(ValueError, match="LOCALJUDGE_OFFLINE is 'y'"):
        resolve("flan-t5-small").path()
    assert hub.downloads == []


@pytest.mark.parametrize(
    "variable", ["LOCALJUDGE_OFFLINE", "HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"]
)
@pytest.mark.parametrize("spec", ["flan-t5-base", "hf:owner/repo/file.gguf"])
def test_offline_with_no_model_gives_the_command(hub, monkeypatch, variable, spec):
    monkeypatch.setenv(variable, "1")
    with pytest.raises(ModelNotInstalledError, match=f"{variable} unset.*localjudge pull {spec}"):
        resolve(spec).path()
