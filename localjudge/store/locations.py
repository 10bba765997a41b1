"""Where models are kept, which ones are built in, and whether the network may be used."""

import os
import sys
from pathlib import Path

from localjudge.values.errors import ModelError

DEFAULT_MODELS: tuple[str, ...] = ("localjudge-2", "localjudge-1")
"""Each model that has been the default, the newest first."""
DEFAULT_MODEL = DEFAULT_MODELS[0]
VISION_MODEL = "smolvlm-500m"
"""It takes the requests with images of a judge that names no model."""

_PACKAGE = Path(__file__).resolve().parent.parent
_IN_WHEEL = _PACKAGE / "_models"
BUILTINS = _IN_WHEEL if _IN_WHEEL.is_dir() else _PACKAGE.parent / "models"


def home() -> Path:
    """The folder for models and caches. It may not exist yet."""
    try:
        return _home()
    except RuntimeError as error:  # As in a container whose user has no name and no HOME.
        raise ModelError(
            "There is no home folder to keep models in. Set LOCALJUDGE_HOME to a whole path."
        ) from error


def _home() -> Path:
    if chosen := os.environ.get("LOCALJUDGE_HOME"):
        return Path(chosen).expanduser().absolute()
    if sys.platform == "win32":
        caches = Path(os.environ.get("LOCALAPPDATA") or Path.home() / "AppData" / "Local")
    elif sys.platform == "darwin":
        caches = Path.home() / "Library" / "Caches"
    else:
        caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return caches / "localjudge"


def offline_variable() -> str | None:
    """The environment variable that forbids downloads, if one does."""
    # huggingface_hub reads its older variable when its own is not set.
    hubs = "HF_HUB_OFFLINE" if os.environ.get("HF_HUB_OFFLINE") else "TRANSFORMERS_OFFLINE"
    for name in ("LOCALJUDGE_OFFLINE", hubs):
        value = os.environ.get(name, "").strip().lower()
        if value in {"1", "true", "yes", "on"}:
            return name
        if name == "LOCALJUDGE_OFFLINE" and value not in {"", "0", "false", "no", "off"}:
            raise ValueError(f"{name} is {value!r}. Set it to 1 to forbid downloads, or to 0.")
    return None


def offline() -> bool:
    """Whether downloads are forbidden."""
    return offline_variable() is not None


def builtin_names() -> list[str]:
    """The names of the built-in models, sorted."""
    return sorted(pins.parent.name for pins in BUILTINS.glob("*/model.json"))


def builtin_folder(name: str) -> Path:
    """The folder with a built-in model's pins, card, adapter and calibration."""
    return BUILTINS / name
