"""Run the graphs: read questions about a shared part, or write a few words."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from localjudge.engine.onnx_t5.sessions import Session, starting
from localjudge.engine.onnx_t5.tokens import (
    END,
    FIRST_ROLE,
    START,
    Tokens,
    Vocabulary,
    decoder_buckets,
    encoder_buckets,
)

Floats = NDArray[np.float32]

_STEP = 8
"""A question is padded to a multiple of this, and batched only with those of the same length."""
_BATCH_TOKENS = 384
_HIDDEN = np.float32(-1e30)


@dataclass(frozen=True)
class Encoded:
    """What a question needs of a shared part: about 200 kB a token."""

    states: Floats
    attention: Mapping[str, Floats]


class Network:
    """A converted T5. Shapes follow from one prompt's lengths alone, and so do its roundings."""

    def __init__(self, path: Path, threads: int, brief: bool = False) -> None:
        with path.open("rb") as file, ZipFile(file) as archive:
            description = json.loads(archive.read("model.json"))
            probe = Session(archive.read("probe.onnx"), path, 1)
            encoder, decoder = (
                starting(archive.read(f"{stack}.onnx"), path, threads, brief)
                for stack in ("encoder", "decoder")
            )
            try:
                self.vocabulary = Vocabulary(json.loads(archive.read("pieces.json")))
            finally:
                wait([encoder, decoder])
            self._encoder, self._decoder = encoder.result(), decoder.result()
            self._tables: dict[str, NDArray[Any]] = {
                name: np.memmap(file, table["dtype"], "r", table["offset"], tuple(table["shape"]))
                for name, table in description["tables"].items()
            }
        (sums,) = probe.run(["sums"], {"x": np.full((4, 64), 255, np.float32)})
        self.levels = np.array(127 if (sums == 64 * 255 * 127).all() else 63, np.float32)
        """The steps of an activation on each side of zero. With 63, no sum can be clipped."""
        config = description["config"]
        self._width, self._heads, self._size = (config[k] for k in ("d_model", "num_heads", "d_kv"))
        self._kept = [
            f"{kind}{n}" for n in range(config["num_layers"]) for kind in ("keys", "values")
        ]
        empty = np.zeros((self._heads, 1, 0, self._size), np.float32)
        self.nothing = Encoded(
            np.zeros((0, self._width), np.float32), {f"shared_{name}": empty for name in self._kept}
        )
        """No shared part: a prompt that is read after this sees all of itself in every layer."""

    def encode(self, tokens: Tokens) -> Encoded:
        """Read a shared part, which sees none of its questions."""
        states, *kept = self._encode(self.nothing, [tokens], tokens.shape[1], self._kept)
        names = self.nothing.attention
        return Encoded(states, dict(zip(names, kept, strict=True)))

    def read(self, shared: Encoded, questions: Sequence[Tokens]) -> list[tuple[Floats, Floats]]:
        """For each question, the logits of its answer's first token and the hidden state there."""
        replies: dict[int, tuple[Floats, Floats]] = {}
        for length, numbers in _batches([tokens.shape[1] for tokens in questions]):
            batch = [questions[number] for number in numbers]
            own = self._encode(shared, batch, length)[0].reshape(len(batch), length, -1)
            memory = self._memory(shared, own, [tokens.shape[1] for tokens in batch])
            logits, hidden, _ = self._step(memory, [START] * len(batch), None)
            replies.update(zip(numbers, zip(logits, hidden, strict=True), strict=True))
        return [replies[number] for number in range(len(questions))]

    def write(self, prompts: Sequence[Tokens], most: int) -> list[list[int] | None]:
        """The likeliest token, again and again. ``None`` where it has not ended after ``most``."""
        lengths = [tokens.shape[1] for tokens in prompts]
        own = np.zeros((len(prompts), max(lengths), self._width), np.float32)
        for states, tokens, length in zip(own, prompts, lengths, strict=True):
            states[:length] = self._encode(self.nothing, [tokens], length)[0]
        written, earlier = [[START] for _ in prompts], None
        going = list(range(len(prompts)))
        memory = self._memory(self.nothing, own, lengths)
        for _ in range(most):
            logits, _, earlier = self._step(memory, [written[n][-1] for n in going], earlier)
            chosen = logits.argmax(1)
            for number, token in zip(going, chosen, strict=True):
                written[number].append(int(token))
            if not (more := chosen != END).all():
                if not (going := [number for number, on in zip(going, more, strict=True) if on]):
                    break
                earlier = [values[more] for values in earlier]
                memory = self._memory(self.nothing, own[going], [lengths[n] for n in going])
        return [tokens[1:-1] if tokens[-1] == END else None for tokens in written]

    def _encode(
        self, shared: Encoded, batch: Sequence[Tokens], length: int, more: Sequence[str] = ()
    ) -> list[Floats]:
        before, table = len(shared.states), self._tables["embeddings"]
        biases = self._tables["encoder"].T[
            :, encoder_buckets(np.arange(1 - before - length, length))
        ]
        rows = sliding_window_view(np.ascontiguousarray(biases), before + length, axis=1)[:, ::-1]
        x = np.zeros((len(batch), length, self._width), np.float32)
        bias = np.empty((self._heads, len(batch), length, before + length), np.float32)
        for number, (ids, roles) in enumerate(batch):
            x[number, : len(ids)] = table[ids].astype(np.float32) + table[FIRST_ROLE + roles]
            bias[:, number] = rows
            bias[:, number, :, before + len(ids) :] = _HIDDEN
        feed = {
            "x": x.reshape(-1, self._width),
            "levels": self.levels,
            "bias": bias,
            "keep": np.array([bool(more)], np.float32),
            **shared.attention,
        }
        return self._encoder.run(["states", *more], feed)

    def _memory(self, shared: Encoded, own: Floats, lengths: Sequence[int]) -> dict[str, Floats]:
        before = len(shared.states)
        filled = (
            np.arange(before + own.shape[1])[:, None] < before + np.array(lengths)[:, None, None]
        )
        return {
            "shared": shared.states,
            "shared_turned": np.ascontiguousarray(shared.states.T),
            "own": own,
            "own_turned": np.ascontiguousarray(own.transpose(0, 2, 1)),
            "mask": np.where(filled, np.float32(0), _HIDDEN),
        }

    def _step(
        self, memory: Mapping[str, Floats], tokens: Sequence[int], earlier: Sequence[Floats] | None
    ) -> tuple[Floats, Floats, list[Floats]]:
        empty = np.zeros((len(tokens), self._heads, 0, self._size), np.float32)
        earlier = earlier or [empty] * len(self._kept)
        buckets = decoder_buckets(np.arange(earlier[0].shape[2], -1, -1))
        feed = {
            "x": self._tables["embeddings"][tokens].astype(np.float32),
            "bias": np.ascontiguousarray(self._tables["decoder"].T[:, None, buckets]),
            "levels": self.levels,
            **memory,
            **{f"earlier_{name}": kept for name, kept in zip(self._kept, earlier, strict=True)},
        }
        logits, hidden, *kept = self._decoder.run(["logits", "hidden", *self._kept], feed)
        return logits, hidden, kept


def _batches(lengths: Sequence[int]) -> Iterator[tuple[int, list[int]]]:
    alike = defaultdict(list)
    for number, length in enumerate(lengths):
        alike[length + -length % _STEP].append(number)
    for length, numbers in alike.items():
        size = max(1, _BATCH_TOKENS // length)
        yield from ((length, numbers[at : at + size]) for at in range(0, len(numbers), size))
