import json
import shutil
import tarfile
from zipfile import ZipFile

import pytest
import typer
from typer.testing import CliRunner

from localjudge.cli import models
from localjudge.engine.onnx_t5.layout import LAYOUT
from localjudge.store import hashes, resolve
from localjudge.values.errors import ModelError
from tests.store.mock_hub import REPO

app = typer.Typer()
app.command()(models.pull)
app.add_typer(models.app, name="models")


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def statuses():
    return {
        row["name"]: row["status"] for row in json.loads(run("models", "list", "--json").stdout)
    }


def test_the_list_marks_the_default_and_the_unmeasured_model():
    lines = run("models").stdout.splitlines()
    assert sum("(default)" in line for line in lines) == 1
    assert "Not measured by us" in next(line for line in lines if line.startswith("qwen3.5-4b"))


def test_a_bare_pull_takes_the_configured_model(pin, monkeypatch):
    monkeypatch.setenv("LOCALJUDGE_MODEL", "tiny")
    assert json.loads(run("pull", "--json").stdout)["identity"] == resolve("tiny").identity()
    assert statuses() == {"tiny": "installed"}


def test_a_bare_pull_takes_the_projects_model(pin, tmp_path, monkeypatch):
    (tmp_path / "pyproject.toml").write_text('[tool.localjudge]\nmodel = "tiny"')
    monkeypatch.chdir(tmp_path)
    assert run("pull").stdout.startswith("tiny is ready")


def test_models_of_every_source_are_listed_and_removed(pin, checkpoint, home):
    specs = ["tiny", f"hf:{REPO}", str(checkpoint)]
    for spec in specs:
        run("pull", spec)
    assert statuses() == dict.fromkeys(specs, "installed")
    for spec in specs:
        assert "Removed" in run("models", "remove", spec).stdout
    assert statuses() == {"tiny": "not installed"}
    assert not list(home.rglob("*.gguf"))
    assert (checkpoint / "model.safetensors").exists()


def test_a_conversion_can_be_removed_after_its_folder(checkpoint):
    path = resolve(checkpoint).path()
    shutil.rmtree(checkpoint)
    run("models", "remove", checkpoint)
    assert not path.exists()


def test_a_users_own_file_is_never_removed(tmp_path):
    (tmp_path / "mine.gguf").write_bytes(b"GGUF")
    with pytest.raises(ModelError, match="never deletes"):
        run("models", "remove", tmp_path / "mine.gguf")
    assert (tmp_path / "mine.gguf").exists()


@pytest.mark.parametrize("command", ["verify", "remove"])
def test_a_model_that_is_not_installed_is_an_error(pin, command):
    with pytest.raises(ModelError, match="not installed"):
        run("models", command, "tiny")


def test_verify_finds_damage_that_left_no_trace_and_pull_repairs_it(pin):
    path = resolve("tiny").path()
    assert run("models", "verify").stdout == "tiny is intact.\n"
    digest = hashes.sha256(path)
    path.write_bytes(path.read_bytes()[:-100] + bytes(100))
    hashes.remember(path, digest)
    result = run("models", "verify", "tiny")
    assert result.exit_code == 1
    assert "localjudge pull tiny" in result.stdout
    run("pull", "tiny")
    assert hashes.sha256(path) == digest


@pytest.mark.parametrize("spec", ["tiny", f"hf:{REPO}"])
def test_a_bundle_carries_a_model_to_an_offline_machine(pin, tmp_path, monkeypatch, spec):
    run("models", "export", spec, tmp_path / "modèle 1.tar")
    weights, identity = resolve(spec).path().read_bytes(), resolve(spec).identity()
    monkeypatch.setenv("LOCALJUDGE_HOME", str(tmp_path / "air gap"))
    monkeypatch.setenv("LOCALJUDGE_OFFLINE", "1")
    assert "is ready" in run("models", "import", tmp_path / "modèle 1.tar").stdout
    assert (resolve(spec).path().read_bytes(), resolve(spec).identity()) == (weights, identity)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:9000],
        lambda data: data[:9000] + b"changed!" + data[9008:],
        lambda data: b"GGUF" + bytes(2000),
        lambda data: b"",
    ],
)
def test_a_bad_bundle_leaves_the_installed_model_alone(pin, tmp_path, damage):
    bundle = tmp_path / "m.tar"
    run("models", "export", "tiny", bundle)
    bundle.write_bytes(damage(bundle.read_bytes()))
    with pytest.raises(ModelError, match="not a model bundle"):
        run("models", "import", bundle)
    assert run("models", "verify", "tiny").exit_code == 0


def test_a_bundle_of_other_pins_is_refused(pin, tmp_path):
    run("models", "export", "tiny", tmp_path / "m.tar")
    pin("tiny", quantization="Q4_K_M")
    with pytest.raises(ModelError, match="same release"):
        run("models", "import", tmp_path / "m.tar")


@pytest.mark.parametrize("layout", [LAYOUT - 1, LAYOUT + 1])
def test_a_bundle_with_other_graphs_leaves_the_installed_model_alone(pin, tmp_path, layout):
    pin("tiny", quantization="int8")

    def bundle(layout):
        with ZipFile(weights := tmp_path / "model.int8", "w") as archive:
            archive.writestr("model.json", json.dumps({"layout": layout}))
        known = {"model": "tiny", "identity": resolve("tiny").identity(), "origin": "here"}
        known |= {"sha256": hashes.sha256(weights), "size": weights.stat().st_size}
        (tmp_path / "manifest.json").write_text(json.dumps(known))
        with tarfile.open(tmp_path / "m.tar", "w") as tar:
            for name in ("manifest.json", "model.int8"):
                tar.add(tmp_path / name, name)
        return tmp_path / "m.tar"

    run("models", "import", bundle(LAYOUT))
    before = resolve("tiny").path().read_bytes()
    with pytest.raises(ModelError, match=r"m\.tar holds a model that another release"):
        run("models", "import", bundle(layout))
    assert resolve("tiny").path().read_bytes() == before


def test_export_replaces_a_file_only_when_told_to(pin, tmp_path):
    (target := tmp_path / "notes").write_text("mine")
    with pytest.raises(ModelError, match="--force"):
        run("models", "export", "tiny", target)
    assert target.read_text() == "mine"
    run("models", "export", "tiny", target, "--force")
    assert target.stat().st_size > 10_000
