"""The model store: find, download, convert, quantize and verify models."""

from localjudge.store.locations import DEFAULT_MODEL, builtin_folder, builtin_names, home, offline
from localjudge.store.sources import ModelSource, default_model, resolve

__all__ = [
    "DEFAULT_MODEL",
    "ModelSource",
    "builtin_folder",
    "builtin_names",
    "default_model",
    "home",
    "offline",
    "resolve",
]
