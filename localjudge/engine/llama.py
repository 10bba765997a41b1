"""The llama.cpp runtime: the models that this process has loaded. All calls run on the worker."""

import atexit
import ctypes
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from localjudge.engine import Kind, LabelLogits, Prompt, Runtime, worker
from localjudge.engine.native import (
    USE_ANOTHER,
    FileVersion,
    Weights,
    failure,
    gguf_version,
    llama,
    logged_errors,
    should_stop,
)
from localjudge.engine.vocabulary import Logits, Vocabulary, measure, resolve_labels
from localjudge.values.cancellation import stop_if_cancelled
from localjudge.values.errors import InputTooLongError, ModelError, UnreadableInputError

ENCODER_LENGTH = 1024
_DECODER_LENGTH = 256  # The least that llama.cpp allocates.

_READERS = {
    "chat": "localjudge.engine.chat:ChatReader",
    "t5": "localjudge.engine.llama:EncoderDecoderReader",
    "shared prefix": "localjudge.engine.shared_prefix:SharedPrefixReader",
}
"""Each is imported when a file needs it, and takes the ``Weights`` and their ``Vocabulary``."""

Measure = Callable[[int, Logits, Callable[[Sequence[int]], Logits]], LabelLogits]
"""Takes a prompt's length, the logits after it, and a function that reads on from there."""


class Reader(Protocol):
    """How one kind of model reads a prompt."""

    kind: Kind
    max_tokens: int

    def read(self, prompt: Prompt, threads: int, measure: Measure) -> LabelLogits:
        """Read up to where the answer begins, and measure the labels there."""

    def forget(self) -> None:
        """Drop what is kept from earlier passes, and whatever a failed one left behind."""

    def free(self) -> None:
        """Give the memory back."""


class Context:
    """Room for ``length`` decoded tokens, read in batches of at most ``batch``."""

    def __init__(self, weights: Weights, *, length: int, batch: int, causal: bool) -> None:
        self._path = weights.path
        self._batch = batch
        self._vocabulary_size = llama.llama_vocab_n_tokens(
            llama.llama_model_get_vocab(weights.handle)
        )
        parameters = llama.llama_context_default_params()
        parameters.n_ctx = length
        parameters.n_batch = parameters.n_ubatch = batch
        parameters.n_seq_max = parameters.n_outputs_max = 1
        parameters.swa_full = True
        parameters.offload_kqv = parameters.op_offload = weights.on_gpu
        # The CPU's flash attention splits its sums between threads, so logits would vary by count.
        parameters.flash_attn_type = llama.LLAMA_FLASH_ATTN_TYPE_DISABLED
        if not causal:
            parameters.attention_type = llama.LLAMA_ATTENTION_TYPE_NON_CAUSAL
        parameters.abort_callback = should_stop
        parameters.abort_callback_data = ctypes.addressof(worker.STOP)
        logged_errors()
        self.handle = llama.llama_init_from_model(weights.handle, parameters)
        if not self.handle:
            raise ModelError(
                f"{self._path} cannot be started (llama.cpp: {logged_errors()}). "
                "If memory is short, use a smaller model."
            )
        self._memory = llama.llama_get_memory(self.handle)
        if not self._memory:
            self.free()
            raise ModelError(f"{self._path} predicts no next token. {USE_ANOTHER}")

    def use_threads(self, threads: int) -> None:
        """Compute the next passes with this many threads."""
        llama.llama_set_n_threads(self.handle, threads, threads)

    def encode(self, tokens: Sequence[int]) -> None:
        """Run the encoder on tokens that fit one batch."""
        self._run(llama.llama_encode, tokens)

    def decode(self, tokens: Sequence[int]) -> None:
        """Add tokens to the sequence, in batches that depend on nothing but their number."""
        for start in range(0, len(tokens), self._batch):
            self._run(llama.llama_decode, tokens[start : start + self._batch])

    def _logits(self) -> Logits:
        """For each token of the vocabulary, its logit of coming next."""
        pointer = llama.llama_get_logits_ith(self.handle, -1)
        if not pointer:
            raise ModelError(
                f"{self._path} gave no logits (llama.cpp: {logged_errors()}). {USE_ANOTHER}"
            )
        return np.frombuffer(ctypes.string_at(pointer, 4 * self._vocabulary_size), np.float32)

    def read_on(self, tokens: Sequence[int]) -> Logits:
        """The logits after these further tokens."""
        self.decode(tokens)
        return self._logits()

    def clear(self, *, wipe: bool = False) -> None:
        """Empty the sequence. ``wipe`` zeroes its memory too: a NaN there shows through masks."""
        llama.llama_memory_clear(self._memory, wipe)

    def cut(self, length: int) -> bool:
        """Keep only the first ``length`` tokens, if this model's memory can."""
        return bool(llama.llama_memory_seq_rm(self._memory, 0, length, -1))

    def save(self) -> ctypes.Array[ctypes.c_uint8]:
        """A copy of the sequence's whole state."""
        size: int = llama.llama_state_seq_get_size(self.handle, 0)
        state = (ctypes.c_uint8 * size)()
        if not llama.llama_state_seq_get_data(self.handle, state, len(state), 0):
            raise failure(self._path, "save its state")
        return state

    def restore(self, state: ctypes.Array[ctypes.c_uint8]) -> None:
        """Replace the sequence with a saved one."""
        self.clear()
        if not llama.llama_state_seq_set_data(self.handle, state, len(state), 0):
            raise failure(self._path, "restore its state")

    def free(self) -> None:
        """Give the memory back."""
        llama.llama_free(self.handle)

    def _run(self, function: Any, tokens: Sequence[int]) -> None:
        array = (llama.llama_token * len(tokens))(*tokens)
        logged_errors()
        if status := function(self.handle, llama.llama_batch_get_one(array, len(tokens))):
            raise failure(self._path, f"read {len(tokens)} tokens, with status {status}")


class EncoderDecoderReader:
    """Encodes the whole prompt, then takes the decoder's first step."""

    kind: Kind = "encoder-decoder"
    max_tokens = ENCODER_LENGTH - 1

    def __init__(self, weights: Weights, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._start: int = llama.llama_model_decoder_start_token(weights.handle)
        if self._start < 0:
            self._start = vocabulary.bos
        if self._start < 0 or vocabulary.eos < 0:
            raise ModelError(
                f"{weights.path} names no decoder start token or no end token. Convert it again."
            )
        # A causal context's cache must be as long as its batch, though only the decoder uses it.
        # That reads one token at a time, for which the two kinds of attention are the same.
        self.context = Context(weights, length=_DECODER_LENGTH, batch=ENCODER_LENGTH, causal=False)

    def read(self, prompt: Prompt, threads: int, measure: Measure) -> LabelLogits:
        """Read up to where the answer begins, and measure the labels there."""
        self.context.use_threads(threads)
        tokens = self._vocabulary.plain(prompt.shared + prompt.question)
        if len(tokens) > self.max_tokens:
            raise too_long(len(tokens), self.max_tokens)
        # The encoder's positions would otherwise go on from the last prompt's decoder step.
        self.context.clear()
        self.context.encode([*tokens, self._vocabulary.eos])
        return measure(len(tokens) + 1, self.context.read_on([self._start]), self.context.read_on)

    def forget(self) -> None:
        """Drop whatever a failed pass left behind."""
        self.context.clear(wipe=True)

    def free(self) -> None:
        """Give the memory back."""
        self.context.free()


def too_long(tokens: int, limit: int) -> InputTooLongError:
    """The error for a prompt that does not fit."""
    return InputTooLongError(
        f"The prompt has {tokens:,} tokens, and the model reads at most {limit:,}. "
        "Shorten the text or the question, or judge the text in parts."
    )


class Model:
    """A loaded file and its reader, which is of the file's own kind unless ``make`` makes it."""

    def __init__(
        self,
        path: Path,
        version: FileVersion,
        gpu_layers: int,
        make: Callable[[Weights, Vocabulary], Reader] | None = None,
    ) -> None:
        self.path = path
        self._weights = Weights(path, version, gpu_layers)
        try:
            self._weights.check_predicts_tokens()
            self._vocabulary = Vocabulary(self._weights)
            kind = "t5" if self._weights.architecture == "t5" else "chat"
            entry = _READERS["shared prefix" if self._weights.prefix_layers else kind]
            module, _, name = entry.partition(":")
            make = make or getattr(import_module(module), name)
            self.reader: Reader = make(self._weights, self._vocabulary)
        except BaseException:
            self._weights.free()
            raise
        self.readable: dict[str, bool] = {}
        if self._weights.on_gpu:
            # GPU back ends abort at exit if they still hold buffers.
            atexit.register(worker.run, self._free)

    @property
    def vocabulary(self) -> Vocabulary:
        self._weights.check_usable()
        return self._vocabulary

    def read(self, prompt: Prompt, threads: int) -> LabelLogits:
        labels = resolve_labels(self.vocabulary, prompt.labels)
        try:
            return self.reader.read(prompt, threads, partial(measure, labels, self._weights.path))
        except (InputTooLongError, UnreadableInputError):
            raise  # These come before any pass.
        except BaseException:
            self.reader.forget()
            raise

    def _free(self) -> None:
        if not self._weights.inherited:
            self.reader.free()
            self._weights.free()


@dataclass(frozen=True)
class LlamaRuntime:
    """A ``Runtime`` for a loaded model."""

    model: Model
    threads: int

    @property
    def kind(self) -> Kind:
        return self.model.reader.kind

    @property
    def max_tokens(self) -> int:
        return self.model.reader.max_tokens

    def tokenize(self, text: str) -> Sequence[int]:
        return worker.run(lambda: self.model.vocabulary.plain(text))

    def can_read(self, character: str) -> bool:
        readable = self.model.readable
        if character not in readable:
            readable[character] = worker.run(lambda: self.model.vocabulary.can_read(character))
        return readable[character]

    def read(self, prompt: Prompt) -> LabelLogits:
        stop_if_cancelled()
        return worker.run(lambda: self.model.read(prompt, self.threads))


_models: dict[tuple[Path, FileVersion, int], Model] = {}
_runtimes: dict[tuple[Model, int], Runtime] = {}


def open_runtime(path: Path, threads: int, gpu_layers: int) -> Runtime:
    """The runtime for this file as it is now. Those that differ in threads share their model."""
    version = gguf_version(path)
    key = (path.resolve(), version, gpu_layers)

    def load_once() -> None:
        if key not in _models:
            _models[key] = Model(path.absolute(), version, gpu_layers)

    if key not in _models:
        worker.run(load_once)
    return _runtimes.setdefault((_models[key], threads), LlamaRuntime(_models[key], threads))
