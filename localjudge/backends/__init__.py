"""The models behind a judge. Each has one method, ``decide(state, questions)``."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from localjudge.backends.address import is_url, read_address
from localjudge.backends.protocol import DecisionModel, ModelSpec
from localjudge.calibration import ModelInfo

if TYPE_CHECKING:
    from localjudge.backends.chat import ChatModel
    from localjudge.backends.remote import RemoteModel

__all__ = ["ChatModel", "DecisionModel", "ModelInfo", "ModelSpec", "RemoteModel"]

# These bring an HTTP client, so each is imported when it is first used.
_MODULES = {"ChatModel": "chat", "RemoteModel": "remote"}


def open_model(
    spec: str | DecisionModel | None,
    *,
    cache: bool | Path = True,
    threads: int | None = None,
    gpu_layers: int = 0,
) -> DecisionModel:
    """The backend for ``spec``, where ``None`` is the default model. No weights are loaded."""
    if not isinstance(spec, str | None):
        return spec
    # Imported here so that a backend costs nothing until it is named.
    if spec and is_url(spec):
        from localjudge.backends.chat import ChatModel
        from localjudge.backends.remote import RemoteModel

        return ChatModel(spec) if read_address(spec).chat else RemoteModel(spec)
    from localjudge.backends.local import LocalModel

    return LocalModel(spec, cache=cache, threads=threads, gpu_layers=gpu_layers)


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
