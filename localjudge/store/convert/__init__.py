"""Safetensors to GGUF, a tensor at a time and without PyTorch."""

import math
import struct
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Literal

import gguf
import numpy as np
from gguf import GGMLQuantizationType, GGUFWriter, LlamaFileType

from localjudge.engine import SHARED_PREFIX_KEY
from localjudge.store.convert.architectures import (
    Layout,
    describe_llama,
    describe_projector,
    describe_smollm3,
    describe_smolvlm,
    describe_t5,
)
from localjudge.store.convert.checkpoint import Adapter, Checkpoint, Weights, read_json, unsupported
from localjudge.store.convert.vocabulary import describe_vocabulary
from localjudge.store.progress import progress
from localjudge.values.errors import ModelError

Precision = Literal["F32", "F16", "BF16", "Q8_0"]
"""F16 is only for projectors: llama.cpp would round T5's activations to it, and they overflow."""

_FAMILIES: dict[str, tuple[str, Callable[[Checkpoint, GGUFWriter], Layout]]] = {
    "t5": ("t5", describe_t5),
    "llama": ("llama", describe_llama),
    "mistral": ("llama", describe_llama),
    "qwen2": ("qwen2", describe_llama),
    "qwen3": ("qwen3", describe_llama),
    "smollm3": ("smollm3", describe_smollm3),
    "idefics3": ("llama", describe_smolvlm),
    "smolvlm": ("llama", describe_smolvlm),
}
_FILE_TYPES = {
    "F32": LlamaFileType.ALL_F32,
    "F16": LlamaFileType.MOSTLY_F16,
    "BF16": LlamaFileType.MOSTLY_BF16,
    "Q8_0": LlamaFileType.MOSTLY_Q8_0,
}


def check_supported(config: Path) -> None:
    """Refuse a model by its ``config.json``, before its weights are downloaded."""
    settings = read_json(config)
    if (kind := str(settings.get("model_type"))) not in _FAMILIES:
        raise unsupported(f"a model of type {kind}, only {', '.join(_FAMILIES)}")
    if settings.get("quantization_config"):
        raise unsupported("weights that are already quantized")


class Conversion:
    """A checkpoint that has been found convertible. ``files`` maps file names to their paths."""

    def __init__(
        self, files: Mapping[str, Path], adapter: Path | None = None, *, projector: bool = False
    ) -> None:
        """With ``projector``, the part of a vision model that turns images into its input."""
        self._where, self._projector = files["config.json"].parent, projector
        check_supported(files["config.json"])
        try:
            self._checkpoint = Checkpoint(files, projector=projector)
            _, self._layout = self._describe()
        except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
            raise self._malformed(f"a setting is missing or wrong ({error!r})") from error
        placements = self._layout.tensors.values()
        sources = {placement.source: placement.shape for placement in placements}
        self._check_tensors(sources)
        self._adapter = Adapter(adapter, sources) if adapter else None
        self._shapes = {name: placement.shape for name, placement in self._layout.tensors.items()}
        self._shapes |= {name: values.shape for name, values in self._layout.constants.items()}

    @property
    def sees(self) -> bool:
        """Whether the model has a projector."""
        return self._checkpoint.sees

    @property
    def lossless(self) -> Precision:
        """The smallest precision that holds the weights exactly."""
        stored = {tensor.dtype for tensor in self._checkpoint.tensors.values()}
        return "BF16" if stored == {"BF16"} and self._adapter is None else "F32"

    def size(self, precision: Precision) -> int:
        """The bytes of the tensors at this precision."""
        return sum(self._storage(name, precision)[1] for name in self._shapes)

    def write(self, target: Path, precision: Precision) -> None:
        writer, _ = self._describe()
        if self._adapter and self._adapter.shared_prefix_layers:
            writer.add_uint32(SHARED_PREFIX_KEY, self._adapter.shared_prefix_layers)
        writer.add_file_type(_FILE_TYPES[precision])
        writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
        for name, shape in self._shapes.items():
            kind, size = self._storage(name, precision)
            writer.add_tensor_info(name, shape, np.dtype(np.float32), size, kind)
        with closing(writer):
            writer.write_header_to_file(target)
            try:
                writer.write_kv_data_to_file()
            except (struct.error, ValueError) as error:
                raise self._malformed(f"a setting has the wrong type ({error})") from error
            writer.write_ti_data_to_file()
        # The writer would use NumPy's tofile, which can lose bytes silently on a full disk.
        with target.open("ab") as file, progress("Converting", self.size(precision)) as report:
            done = 0
            writer.write_padding(file, file.tell())
            for name in self._shapes:
                kind, size = self._storage(name, precision)
                file.write(gguf.quantize(self._read(name), kind).tobytes())
                writer.write_padding(file, size)
                report(done := done + size)

    def _describe(self) -> tuple[GGUFWriter, Layout]:
        if self._projector:
            writer = GGUFWriter(None, "clip")
            return writer, describe_projector(self._checkpoint, writer)
        architecture, describe = _FAMILIES[self._checkpoint.whole["model_type"]]
        writer = GGUFWriter(None, architecture)
        layout = describe(self._checkpoint, writer)
        describe_vocabulary(self._checkpoint, writer)
        return writer, layout

    def _check_tensors(self, expected: Mapping[str, tuple[int, ...]]) -> None:
        stored = self._checkpoint.tensors
        for name, shape in expected.items():
            if name not in stored:
                raise self._malformed(f"the tensor {name} is missing")
            if stored[name].shape != shape:
                raise self._malformed(f"{name} is {stored[name].shape}; config.json says {shape}")
        for name in stored:
            if name not in expected and not name.endswith(self._layout.spare):
                raise unsupported(f"the tensor {name}, which config.json does not account for")

    def _storage(self, name: str, precision: Precision) -> tuple[GGMLQuantizationType, int]:
        shape, kind = self._shapes[name], GGMLQuantizationType[precision]
        # llama.cpp adds position biases and embeddings as they are, so they must be F32.
        added = "attn_rel_b" in name or "position_embd" in name
        if len(shape) != 2 or added or shape[-1] % gguf.GGML_QUANT_SIZES[kind][0]:
            kind = GGMLQuantizationType.F32
        block, block_bytes = gguf.GGML_QUANT_SIZES[kind]
        return kind, math.prod(shape) // block * block_bytes

    def _read(self, name: str) -> Weights:
        if name in self._layout.constants:
            return self._layout.constants[name]
        placement = self._layout.tensors[name]
        weights = self._checkpoint.tensors[placement.source].read()
        if self._adapter:
            weights = self._adapter.merge(placement.source, weights)
        if not np.isfinite(weights).all():
            raise self._malformed(f"{placement.source} holds values that are not finite")
        return placement.change(weights) if placement.change else weights

    def _malformed(self, reason: str) -> ModelError:
        return ModelError(
            f"Cannot convert the model in {self._where}: {reason}. "
            "Download or save all of its files again."
        )
