import hashlib
import json
import threading

import pytest

from localjudge.store import hub as hub_client
from localjudge.store import locations
from tests.store.checkpoints import write_t5
from tests.store.mock_hub import COMMIT, REPO, MockHub


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    folder = tmp_path / "mes modèles [été]"
    monkeypatch.setenv("LOCALJUDGE_HOME", str(folder))
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub cache"))
    monkeypatch.setenv("HF_TOKEN", "hf_made_up")
    for name in (
        "LOCALJUDGE_OFFLINE",
        "HF_HUB_OFFLINE",
        "TRANSFORMERS_OFFLINE",
        "LOCALJUDGE_MODEL",
    ):
        monkeypatch.delenv(name, raising=False)
    return folder


@pytest.fixture
def checkpoint(tmp_path):
    write_t5(tmp_path / "petit modèle")
    return tmp_path / "petit modèle"


@pytest.fixture
def hub(checkpoint, monkeypatch):
    with MockHub({path.name: path.read_bytes() for path in checkpoint.iterdir()}) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
        monkeypatch.setattr(hub_client, "RETRY_WAITS", (0,))
        yield server
        server.release.set()
        server.shutdown()


@pytest.fixture
def pin(hub, tmp_path, monkeypatch):
    """Replace the built-in models by "tiny", from the mock hub, and give a way to add more."""
    monkeypatch.setattr(locations, "BUILTINS", tmp_path / "builtins")

    def write(name, **fields):
        if "base" not in fields:
            files = {
                file: {"size": len(data), "sha256": hashlib.sha256(data).hexdigest()}
                for file, data in hub.files.items()
            }
            source = {"repo": REPO, "revision": COMMIT, "files": files}
            fields = {"quantization": "Q8_0", "source": source} | fields
        folder = locations.builtin_folder(name)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "model.json").write_text(json.dumps({"version": 1} | fields))

    write("tiny")
    return write
