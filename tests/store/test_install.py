import json
import os
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

from localjudge import CalibrationError, Judge, JudgeWarning
from localjudge.calibration import Calibration, Fit, Platt
from localjudge.cli.models import pull
from localjudge.store import default_model, inventory, locations, resolve, sources
from localjudge.store import hub as hub_client
from localjudge.values.errors import ModelError, ModelNotInstalledError
from tests.store.checkpoints import edit_json
from tests.store.mock_hub import COMMIT, REPO


def test_first_use_says_what_it_downloads_and_keeps_only_the_model(pin, home, capsys):
    path = resolve("tiny").path()
    printed = capsys.readouterr()
    assert f"kB from {REPO}" in printed.err
    assert printed.out == ""
    assert [file for file in home.rglob("*") if file.stat().st_size > 10_000] == [path]


def test_an_installed_model_is_found_silently_with_no_socket(pin, monkeypatch, capsys):
    paths = [resolve(spec).path() for spec in ("tiny", f"hf:{REPO}")]
    capsys.readouterr()
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("opened a socket"))
    assert [resolve(spec).path() for spec in ("tiny", f"hf:{REPO}")] == paths
    assert capsys.readouterr().err == ""


def test_the_same_files_have_one_identity_from_any_source(pin, checkpoint):
    assert len({resolve(spec).identity() for spec in ("tiny", f"hf:{REPO}", checkpoint)}) == 1


def test_threads_share_one_download(pin, hub):
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: resolve("tiny").path(), range(4)))) == 1
    assert hub.weight_offsets() == [0]


@pytest.mark.parametrize("intact", [True, False])
def test_hugging_faces_cache_is_used_if_intact_and_left_alone(pin, hub, checkpoint, intact, capsys):
    repo = Path(os.environ["HF_HUB_CACHE"]) / f"models--{REPO.replace('/', '--')}"
    cached = shutil.copytree(checkpoint, repo / "snapshots" / COMMIT) / "model.safetensors"
    content = cached.read_bytes() if intact else cached.read_bytes()[:-4] + bytes(4)
    cached.write_bytes(content)
    assert resolve("tiny").path().read_bytes() == resolve(checkpoint).path().read_bytes()
    assert hub.weight_offsets() == ([] if intact else [0])
    assert cached.read_bytes() == content
    assert (f"hf cache rm model/{REPO}" in capsys.readouterr().err) == intact


@pytest.fixture
def slept(monkeypatch):
    seconds = []
    monkeypatch.setattr(hub_client, "time", SimpleNamespace(sleep=seconds.append))
    return seconds


@pytest.mark.parametrize("spec", ["tiny", f"hf:{REPO}"])
@pytest.mark.parametrize("headers", [{"Retry-After": "55"}, {"RateLimit": '"api";r=0;t=55'}])
def test_the_hub_gets_the_wait_that_it_asks_for(pin, hub, slept, spec, headers, capsys):
    hub.refusals = [(429, headers)]
    assert resolve(spec).path().exists()
    assert slept == [55]
    assert "55 seconds" in capsys.readouterr().err


def test_a_wait_of_hours_is_told_and_not_sat_out(pin, hub, slept):
    hub.refusals = [(429, {"Retry-After": "7200"})]
    with pytest.raises(ModelError, match="7,200 seconds"):
        resolve("tiny").path()
    assert slept == []


@pytest.mark.parametrize(
    ("installed", "offline", "chosen"),
    [
        (["first", "second"], "1", "second"),
        (["first"], "1", "first"),
        (["first", "third"], "1", "third"),
        ([], "1", "third"),
        (["first"], "0", "third"),
    ],
)
def test_offline_an_earlier_default_stands_in(pin, monkeypatch, installed, offline, chosen):
    monkeypatch.setattr(sources, "DEFAULT_MODELS", ("third", "second", "first"))
    for name in sources.DEFAULT_MODELS:
        pin(name)
    for name in installed:
        resolve(name).path()
    monkeypatch.setenv("LOCALJUDGE_OFFLINE", offline)
    name, warning = default_model()
    assert name == chosen
    if chosen == "third":
        assert warning is None
    else:
        assert all(word in warning for word in (chosen, "third", "localjudge pull"))


@pytest.fixture
def two_defaults(pin, monkeypatch):
    for module in (sources, locations):
        monkeypatch.setattr(module, "DEFAULT_MODELS", ("second", "first"))
    monkeypatch.setattr("localjudge.store.DEFAULT_MODEL", "second")
    pin("first")
    pin("second", needs=["json"], quantization="Q4_0")


def test_a_judge_warns_when_an_earlier_default_stands_in(two_defaults, monkeypatch):
    resolve("first").path()
    assert Judge().model.name == "second"
    monkeypatch.setenv("LOCALJUDGE_OFFLINE", "1")
    with pytest.warns(JudgeWarning, match="localjudge pull"):
        assert Judge().model.name == "first"
    assert Judge("second").model.name == "second"


@pytest.mark.parametrize("offline", ["0", "1"])
def test_without_its_runtime_an_earlier_default_stands_in(two_defaults, pin, monkeypatch, offline):
    pin("second", needs=["no_such_runtime"])
    monkeypatch.setenv("LOCALJUDGE_OFFLINE", offline)
    with pytest.warns(JudgeWarning, match="pip install no_such_runtime"):
        assert Judge().model.name == "first"


@pytest.mark.filterwarnings("error")
def test_a_calibration_brings_its_default_model(two_defaults, tmp_path, monkeypatch):
    fitted = Calibration("mine", Judge("first").model.info(), [Fit("yes_no", Platt(1, 0), n=9)])
    assert Judge(calibration=fitted).model.name == "first"
    with pytest.raises(CalibrationError, match="first"):
        Judge("second", calibration=fitted).evaluate("Hi.", "greets")
    fitted.save(tmp_path / "mine.json")
    (tmp_path / "pyproject.toml").write_text('[tool.localjudge]\ncalibration = "mine.json"')
    monkeypatch.chdir(tmp_path)
    pull()
    assert (resolve("first").installed(), resolve("second").installed()) == (True, False)


def test_a_record_may_name_its_readout(pin):
    pin("other", base="tiny", readout={"name": "conditions", "version": 2})
    assert dict(resolve("other").pins.readout) == {"name": "conditions", "version": 2}
    assert resolve("tiny").pins.readout is None


@pytest.mark.parametrize("faults", [["cut", "cut", "cut", None], ["cut", "restart"], [503, None]])
def test_a_shaky_connection_still_gives_the_right_model(pin, hub, checkpoint, faults):
    hub.faults = list(faults)
    assert resolve("tiny").path().read_bytes() == resolve(checkpoint).path().read_bytes()
    assert len(hub.weight_offsets()) == len(faults)


@pytest.mark.parametrize(
    ("faults", "message"),
    [(["corrupt"], "SHA-256"), ([403], "HF_TOKEN"), ([500, 500], "models import")],
)
def test_a_failed_download_installs_nothing_and_can_be_repeated(pin, hub, faults, message):
    hub.faults = list(faults)
    with pytest.raises(ModelError, match=message):
        resolve("tiny").path()
    assert not resolve("tiny").installed()
    assert resolve("tiny").path().is_file()


def test_a_damaged_partial_download_is_started_again(pin, hub):
    downloads = resolve("tiny").slot().downloads
    downloads.mkdir(parents=True)
    (downloads / "model.safetensors").write_bytes(b"wrong")
    resolve("tiny").path()
    assert hub.weight_offsets() == [5, 0]


def test_a_partial_download_is_listed_and_can_be_removed(pin, hub, home):
    hub.faults = ["cut", 403]
    with pytest.raises(ModelError):
        resolve("tiny").path()
    assert [entry.status for entry in inventory.list_models()] == ["partly downloaded"]
    assert inventory.remove("tiny") > 10_000
    assert not list(home.rglob("*.safetensors"))


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(path.read_bytes()[:-100]),
        lambda path: path.write_bytes(path.read_bytes()[:-100] + bytes(100)),
        lambda path: path.unlink(),
        lambda path: path.with_name("manifest.json").write_text("{"),
    ],
    ids=["truncated", "overwritten", "deleted", "manifest"],
)
@pytest.mark.parametrize("spec", ["tiny", f"hf:{REPO}"])
def test_a_damaged_model_is_refused_offline_and_repaired_online(pin, monkeypatch, damage, spec):
    path = resolve(spec).path()
    original = path.read_bytes()
    damage(path)
    assert not resolve(spec).installed()
    monkeypatch.setenv("LOCALJUDGE_OFFLINE", "1")
    with pytest.raises(ModelNotInstalledError, match=r"(?s)is damaged.*localjudge pull"):
        resolve(spec).path()
    monkeypatch.delenv("LOCALJUDGE_OFFLINE")
    assert resolve(spec).path().read_bytes() == original


def test_newer_formats_ask_for_an_upgrade(pin):
    edit_json(resolve("tiny").path().with_name("manifest.json"), version=2)
    with pytest.raises(ModelError, match="Upgrade"):
        resolve("tiny").path()
    pin("later", version=2)
    with pytest.raises(ModelError, match="Upgrade"):
        resolve("later")


def test_too_little_space_is_found_before_the_download(pin, hub, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=2000))
    with pytest.raises(ModelError, match=r"needs \d+ kB of disk space.* has 2 kB"):
        resolve("tiny").path()
    assert hub.downloads == []


def test_a_home_that_cannot_be_made_names_the_variable(pin, home):
    home.write_text("a file is in the way")
    with pytest.raises(ModelError, match="set LOCALJUDGE_HOME"):
        resolve("tiny").path()


def test_a_ready_gguf_is_kept_as_it_is(hub, pin, checkpoint):
    data = resolve(checkpoint).path().read_bytes()
    hub.files = {"q8/m.gguf": data}
    pin("ready")
    sources = [resolve(s) for s in ("ready", f"hf:{REPO}", f"hf:{REPO}@main/q8/m.gguf")]
    assert all(source.path().read_bytes() == data for source in sources)
    assert {source.identity() for source in sources} == {resolve(sources[0].path()).identity()}


@pytest.mark.parametrize(
    ("names", "spec", "message"),
    [
        (["a.gguf", "b.gguf"], REPO, f"Name one:\n  hf:{REPO}/a.gguf"),
        (["a.gguf"], f"{REPO}/b.gguf", "has no file b.gguf"),
        (["a.gguf"], REPO, "not a GGUF"),
        (["a-00001-of-00002.gguf"], REPO, "split model"),
        (["model.bin"], REPO, "neither"),
        ([], "nobody/nothing", "answered 404"),
    ],
)
def test_a_repository_without_one_usable_model_says_why(hub, names, spec, message):
    hub.files = dict.fromkeys(names, b"junk")
    with pytest.raises(ModelError, match=message):
        resolve(f"hf:{spec}").path()


def test_an_unsupported_model_is_refused_before_its_weights_are_downloaded(hub):
    hub.files["config.json"] = json.dumps({"model_type": "bert"}).encode()
    with pytest.raises(ModelError, match="Give a GGUF file"):
        resolve(f"hf:{REPO}").path()
    assert hub.weight_offsets() == []
