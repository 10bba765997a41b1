"""One loaded network a process, called on the engine's thread."""

import ctypes
import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from localjudge.engine import ENDS_SOON, worker
from localjudge.engine.onnx_t5.network import Encoded, Network, batches
from localjudge.engine.onnx_t5.tokens import Tokens
from localjudge.engine.spans import Question, Reply, SpanRuntime, Spans
from localjudge.values.errors import ModelError

_MOST_THREADS = 16
"""The model's heads. More threads would share one head's product, and round it otherwise."""
_WRITING_TOKENS = 2048
"""Of the prompts in one job. Between jobs, other threads, a fork and Ctrl-C get their turn."""


class OnnxRuntime:
    """A network as a ``SpanRuntime``."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._vocabulary = network.vocabulary

    def tokenize(self, text: str) -> Sequence[int]:
        return self._vocabulary.ids(text)

    def can_read(self, character: str) -> bool:
        return self._vocabulary.can_read(character)

    def read_apart(
        self, shared: Spans, questions: Sequence[Question], features: bool
    ) -> list[Reply]:
        jobs = batches([self._vocabulary.encode(question.spans) for question in questions])
        tokens = self._vocabulary.encode(shared)
        before = worker.run(partial(self._network.encode, tokens)) if len(jobs) > 1 else tokens
        return self._read(before, jobs, questions, features)

    def read_jointly(
        self, shared: Spans, questions: Sequence[Question], features: bool
    ) -> list[Reply]:
        start = self._vocabulary.encode(shared)
        jobs = batches([np.hstack([start, self._vocabulary.encode(q.spans)]) for q in questions])
        return self._read(self._network.nothing, jobs, questions, features)

    def write(self, prompts: Sequence[tuple[Spans, Spans]], most: int) -> list[str | None]:
        tokens = [np.hstack([*map(self._vocabulary.encode, prompt)]) for prompt in prompts]
        jobs = batches(tokens, _WRITING_TOKENS)
        written = (r for job in jobs for r in worker.run(partial(self._network.write, job, most)))
        return [None if ids is None else self._vocabulary.decode(ids) for ids in written]

    def _read(
        self,
        shared: Encoded | Tokens,
        jobs: Sequence[Sequence[Tokens]],
        questions: Sequence[Question],
        features: bool,
    ) -> list[Reply]:
        found = (r for job in jobs for r in worker.run(partial(self._network.read, shared, job)))
        replies = []
        for question, (logits, hidden) in zip(questions, found, strict=True):
            own = logits[[self._vocabulary.ids(label)[0] for label in question.labels]]
            if not np.isfinite(own).all():
                raise ModelError("The model's logits are not finite. Pull the model again.")
            own = own.astype(np.float64) - np.logaddexp.reduce(own.astype(np.float64))
            replies.append(Reply(tuple(own.tolist()), tuple(hidden.tolist()) if features else ()))
        return replies


_loaded: dict[tuple[object, ...], SpanRuntime] = {}


def open_runtime(path: Path, threads: int, gpu_layers: int) -> SpanRuntime:
    """The runtime for this file. The last one that was opened stays loaded. It uses no GPU."""
    threads = min(threads, _MOST_THREADS)

    def load() -> SpanRuntime:
        try:
            key = path.resolve(), path.stat().st_mtime_ns, threads
            if key not in _loaded:
                _loaded.clear()
                _loaded[key] = OnnxRuntime(Network(path, threads, ENDS_SOON.is_set()))
        except (OSError, KeyError, BadZipFile, MemoryError) as error:
            raise ModelError(f"Cannot load {path}: {error!r}. Pull the model again.") from error
        return _loaded[key]

    return worker.run(load)


def _abandon() -> None:
    """A forked child has none of a session's threads, so it may neither use nor free it."""
    for runtime in _loaded.values():
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(runtime))
    _loaded.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_abandon)
