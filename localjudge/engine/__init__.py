"""Runtimes: each runs a model's file, from prompts to the logits of their labels."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from threading import Event
from typing import Literal, Protocol, overload

from localjudge.engine.spans import SpanRuntime
from localjudge.engine.threads import thread_count
from localjudge.values.data import check_whole

RUNTIMES = {
    "llama.cpp": "localjudge.engine.llama",
    "onnx-t5": "localjudge.engine.onnx_t5.runtime",
}
"""By name, a module whose ``open_runtime(path, threads, gpu_layers)`` gives a ``Runtime``,
or for a model that was trained on roles a ``SpanRuntime``."""

ENDS_SOON = Event()
"""Set where the process judges one text. A runtime may then start faster, and run slower."""

Kind = Literal["encoder-decoder", "chat"]

SHARED_PREFIX_KEY = "localjudge.one_way_layers"
"""In a T5's GGUF file: the encoder layers in which a shared part does not see its question."""


@dataclass(frozen=True)
class Prompt:
    """One question to the model. Both parts are plain text: no control token is read from them."""

    shared: str
    """The start, which later prompts may repeat. A runtime may read it just once."""
    question: str
    """The rest."""
    labels: tuple[tuple[str, ...], ...]
    """For each possible answer, its spellings. Their probabilities are added up."""


@dataclass(frozen=True)
class LabelLogits:
    """The model's reply to one prompt."""

    logits: tuple[float, ...]
    """For each label, its log-probability over the whole vocabulary."""
    tokens: int
    """The length of the prompt, whether or not part of it had been read before."""
    features: tuple[float, ...] = field(default=(), repr=False, compare=False)
    """Numbers that describe the model's state where the answer begins."""


class Runtime(Protocol):
    """A loaded model. Safe under threads; a prompt's logits never depend on earlier prompts."""

    @property
    def kind(self) -> Kind:
        """How the model is prompted."""

    @property
    def max_tokens(self) -> int:
        """The most tokens that ``shared`` and ``question`` may hold together."""

    def tokenize(self, text: str) -> Sequence[int]:
        """The tokens of plain text, with no special token added or recognised."""

    def can_read(self, character: str) -> bool:
        """Whether the vocabulary can spell this character."""

    def read(self, prompt: Prompt) -> LabelLogits:
        """Run the model on one prompt."""


def check_gpu_layers(layers: object) -> int:
    """Validate a number of layers, in which -1 stands for all."""
    return check_whole(layers, "gpu_layers", -1, 2**31 - 1)


@overload
def load(path: Path, *, threads: int | None, runtime: Literal["onnx-t5"]) -> SpanRuntime: ...
@overload
def load(
    path: Path,
    *,
    threads: int | None = None,
    gpu_layers: int = 0,
    runtime: Literal["llama.cpp"] = ...,
) -> Runtime: ...
def load(
    path: Path, *, threads: int | None = None, gpu_layers: int = 0, runtime: str = "llama.cpp"
) -> Runtime | SpanRuntime:
    """The runtime for a model's file. A file is loaded once a process, and stays loaded.

    Args:
        path: For llama.cpp, the GGUF file of a T5 or of a chat model with a template.
        threads: By default ``LOCALJUDGE_THREADS``, or else this process's share of the cores.
            Logits do not depend on it.
        gpu_layers: How many layers to put on a GPU, or -1 for all. Logits do depend on it.
        runtime: One of ``RUNTIMES``. Its native library is imported only now.
    """
    threads, gpu_layers = thread_count(threads), check_gpu_layers(gpu_layers)
    opened: Runtime | SpanRuntime = import_module(RUNTIMES[runtime]).open_runtime(
        Path(path), threads, gpu_layers
    )
    return opened
