"""Read a Transformers checkpoint one tensor at a time, and a LoRA adapter to merge into it.

The safetensors package cannot give bfloat16 to NumPy, and it maps the whole file into memory.
"""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from localjudge.values.errors import ModelError

Weights = NDArray[np.float32]
Json = dict[str, Any]

_STORAGE = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}


@dataclass(frozen=True)
class StoredTensor:
    file: Path
    offset: int
    shape: tuple[int, ...]
    dtype: str

    def read(self) -> Weights:
        count = math.prod(self.shape)
        raw = np.fromfile(self.file, _STORAGE[self.dtype], count, offset=self.offset)
        if self.dtype == "BF16":
            raw = raw.astype(np.uint32)
            raw <<= 16
            raw = raw.view(np.float32)
        return raw.astype(np.float32, copy=False).reshape(self.shape)


class Checkpoint:
    """A model's files. Of a vision model, the tensors of its text model or of its ``projector``."""

    def __init__(self, files: Mapping[str, Path], *, projector: bool = False) -> None:
        self.whole = read_json(files["config.json"])
        self.sees = "vision_config" in self.whole
        self.config: Json = self.whole["text_config"] if self.sees else self.whole
        self.tokenizer = read_json(files["tokenizer.json"])
        self.tokenizer_config: Json = {}
        if "tokenizer_config.json" in files:
            self.tokenizer_config = read_json(files["tokenizer_config.json"])
        self.chat_template = self.tokenizer_config.get("chat_template")
        if "chat_template.jinja" in files:
            self.chat_template = files["chat_template.jinja"].read_text(encoding="utf-8")
        self.tensors: dict[str, StoredTensor] = {}
        for name, path in files.items():
            if name.endswith(".safetensors"):
                self.tensors |= _read_header(path)
        if self.sees:
            self.tensors = {
                name: tensor
                for name, tensor in self.tensors.items()
                if name.startswith(("model.vision_model.", "model.connector.")) == projector
            }


def read_json(path: Path) -> Json:
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise ModelError(f"{path} is not valid JSON ({error}). Download it again.") from error
    if not isinstance(content, dict):
        raise ModelError(f"{path} is not a JSON object. Download it again.")
    return content


def unsupported(what: str) -> ModelError:
    return ModelError(f"localjudge cannot convert {what}. Give a GGUF file of the model instead.")


def _read_header(path: Path) -> dict[str, StoredTensor]:
    damaged = ModelError(f"{path} is cut short or is not a safetensors file. Download it again.")
    size = path.stat().st_size
    with path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        if length > min(size - 8, 100_000_000):
            raise damaged
        try:
            header = dict(json.loads(file.read(length)))
        except (ValueError, TypeError) as error:
            raise damaged from error
    header.pop("__metadata__", None)
    tensors = {}
    for name, entry in header.items():
        if entry["dtype"] not in _STORAGE:
            raise unsupported(f"the {entry['dtype']} tensor {name}")
        start, end = entry["data_offsets"]
        expected = math.prod(entry["shape"]) * np.dtype(_STORAGE[entry["dtype"]]).itemsize
        if start < 0 or end - start != expected or 8 + length + end > size:
            raise damaged
        shape = tuple(entry["shape"])
        tensors[name] = StoredTensor(path, 8 + length + start, shape, entry["dtype"])
    return tensors


class Adapter:
    """An ``.npz`` of ``<tensor>.A`` (rank x in) and ``<tensor>.B`` (out x rank).

    ``<tensor>.scale`` (rank) lets both be integers. ``<tensor>.values`` replace ``<tensor>.rows``.
    ``one_way_layers``, if it is there, is the number of those that it was trained with.
    """

    def __init__(self, path: Path, shapes: Mapping[str, tuple[int, ...]]) -> None:
        try:
            with np.load(path, allow_pickle=False) as archive:
                self._arrays = {name: archive[name] for name in archive.files}
        except (ValueError, BadZipFile, EOFError) as error:
            raise ModelError(f"The adapter {path} is not an .npz file: {error}") from error
        self.shared_prefix_layers = int(self._arrays.pop("one_way_layers", 0))
        if not self._arrays:
            raise ModelError(f"The adapter {path} is empty.")
        for entry in self._arrays:
            tensor, _, half = entry.rpartition(".")
            if tensor not in shapes or half not in {"A", "B", "scale", "rows", "values"}:
                raise ModelError(f"{entry} in the adapter {path} matches no tensor of the model.")
            if half in {"rows", "values"}:
                continue
            a, b = self._arrays.get(f"{tensor}.A"), self._arrays.get(f"{tensor}.B")
            if a is None or b is None:
                raise ModelError(f"The adapter {path} needs both {tensor}.A and {tensor}.B.")
            multiply = a.ndim == b.ndim == 2 and a.shape[0] == b.shape[1]
            if not multiply or (b.shape[0], a.shape[1]) != shapes[tensor]:
                raise ModelError(
                    f"In the adapter {path}, B {b.shape} times A {a.shape} does not have the "
                    f"shape of {tensor}, {shapes[tensor]}."
                )

    def merge(self, tensor: str, weights: Weights) -> Weights:
        if f"{tensor}.rows" in self._arrays:
            weights[self._arrays[f"{tensor}.rows"]] = self._arrays[f"{tensor}.values"]
        if f"{tensor}.A" not in self._arrays:
            return weights
        # In float32 the sums would round as each machine's BLAS orders them.
        a, b = (self._arrays[f"{tensor}.{half}"].astype(np.float64) for half in "AB")
        merged: Weights = weights + (b * self._arrays.get(f"{tensor}.scale", 1) @ a).astype(
            np.float32
        )
        return merged
