"""Run the graphs: read questions about a shared part, or write a few words."""

import json
from collections.abc import Mapping, Sequence
from concurrent.futures import wait
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from localjudge.engine.onnx_t5.layout import described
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

BATCH_TOKENS = 512
"""Of the questions in one run. More would take memory, and save no time."""
_BLOCK = 128
KEPT_TOKENS = 400
"""Written for prompts that are still going. Each takes 400 kB."""
_NO_TOKENS = np.zeros((2, 0), np.int64)


@dataclass(frozen=True)
class Encoded:
    """What a question needs of a shared part: about 200 kB a token."""

    states: Floats
    attention: Mapping[str, Floats]


class Network:
    """A converted T5. Shapes follow from one prompt's lengths alone, and so do its roundings."""

    def __init__(self, path: Path, threads: int, brief: bool = False) -> None:
        with path.open("rb") as file, ZipFile(file) as archive:
            description = described(archive, path)
            probe = Session(archive.read("probe.onnx"), path, 1)
            encoder, decoder = (
                starting(archive.read(f"{stack}.onnx"), path, threads, brief, stack == "encoder")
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
        empty = np.zeros((self._heads, 0, self._size), np.float32)
        self.nothing = Encoded(
            np.zeros((0, self._width), np.float32), {f"shared_{name}": empty for name in self._kept}
        )
        """No shared part: a prompt that is read after this sees all of itself in every layer."""

    def encode(self, tokens: Tokens) -> Encoded:
        """Read a shared part for several runs. It sees none of its questions."""
        (states,), kept = self._encode(self.nothing, tokens, [], keep=True)
        return Encoded(states, dict(zip(self.nothing.attention, kept, strict=True)))

    def read(
        self, shared: Encoded | Tokens, questions: Sequence[Tokens]
    ) -> list[tuple[Floats, Floats]]:
        """For each question, the logits of its answer's first token and the hidden state there.

        Each run of a graph reads all its weights, so each is run once. A shared part that is
        still tokens is encoded in the same run.
        """
        if isinstance(shared, Encoded):
            before, own = shared.states, self._after(shared, questions)
        else:
            (before, *own), _ = self._encode(self.nothing, shared, questions)
        logits, hidden, _ = self._step(_memory(before, own), [START] * len(questions), None)
        return list(zip(logits, hidden, strict=True))

    def write(self, prompts: Sequence[Tokens], most: int) -> list[list[int] | None]:
        """The likeliest token, again and again. ``None`` where it has not ended after ``most``."""
        own = [states for batch in batches(prompts) for states in self._after(self.nothing, batch)]
        found: dict[int, list[int] | None] = {}
        while left := [number for number in range(len(own)) if number not in found]:
            found |= self._write({number: own[number] for number in left}, most)
        return [found[number] for number in range(len(own))]

    def _write(self, own: Mapping[int, Floats], most: int) -> dict[int, list[int] | None]:
        """Where memory runs short, the last prompts are given up and left out."""
        written, going, earlier = {number: [START] for number in own}, [*own], None
        memory = _memory(self.nothing.states, [*own.values()])
        for step in range(1, most + 1):
            logits, _, earlier = self._step(memory, [written[n][-1] for n in going], earlier)
            chosen = logits.argmax(1)
            for number, token in zip(going, chosen, strict=True):
                written[number].append(int(token))
            more = chosen != END
            more &= more.cumsum() <= max(1, KEPT_TOKENS // step)
            if not more.all():
                if not (going := [number for number, on in zip(going, more, strict=True) if on]):
                    break
                earlier = [values[more] for values in earlier]
                memory = _memory(self.nothing.states, [own[number] for number in going])
        ended = {number: tokens[1:-1] for number, tokens in written.items() if tokens[-1] == END}
        return dict.fromkeys(going) | ended

    def _after(self, shared: Encoded, questions: Sequence[Tokens]) -> list[Floats]:
        """The states of each question."""
        if shared is self.nothing and len(questions) == 1 and questions[0].shape[1] <= BATCH_TOKENS:
            # As the first part, it has no scores to join and part again, but all are held at once.
            return self._encode(shared, questions[0], [])[0]
        (_, *own), _ = self._encode(shared, _NO_TOKENS, questions)
        return own

    def _encode(
        self, shared: Encoded, first: Tokens, questions: Sequence[Tokens], keep: bool = False
    ) -> tuple[list[Floats], list[Floats]]:
        """The states of the first part and of each question, and the kept keys and values."""
        table, length = self._tables["embeddings"], first.shape[1]
        ids, roles = np.hstack([first, *questions])
        before = len(shared.states) + length
        lengths = [tokens.shape[1] for tokens in questions]
        bounds = length + _bounds(lengths)
        feed = {
            "x": table[ids].astype(np.float32) + table[FIRST_ROLE + roles],
            "levels": self.levels,
            "table": _blocks(before, bounds),
            "first": np.array([length], np.int64),
            "first_bias": self._bias(0, length),
            "bias": self._bias(before, max(lengths, default=0)),
            "keep": np.array([length * keep], np.int64),
            **shared.attention,
        }
        states, *kept = self._encoder.run(["states", *self._kept * keep], feed)
        return np.split(states, bounds[:-1]), kept

    def _bias(self, before: int, length: int) -> Floats:
        offsets = np.arange(-before - length, length)
        biases = np.ascontiguousarray(self._tables["encoder"].T[:, encoder_buckets(offsets)])
        return sliding_window_view(biases, before + length, axis=1)[:, :0:-1].copy()

    def _step(
        self, memory: Mapping[str, Any], tokens: Sequence[int], earlier: Sequence[Floats] | None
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


def batches(prompts: Sequence[Tokens], most: int = BATCH_TOKENS) -> list[list[Tokens]]:
    """The prompts in order, with at most so many tokens together. A longer one is alone."""
    found: list[list[Tokens]] = []
    room = 0
    for tokens in prompts:
        if tokens.shape[1] > room:
            found.append([])
            room = most
        found[-1].append(tokens)
        room -= tokens.shape[1]
    return found


def _bounds(lengths: Sequence[int]) -> NDArray[np.int64]:
    return np.cumsum([0, *lengths], dtype=np.int64)


def _blocks(before: int, bounds: NDArray[np.int64]) -> NDArray[np.int64]:
    """The encoder's table. A long question's queries are taken in even blocks, to save memory."""
    rows = []
    for start, end in pairwise(bounds):
        own = end - start
        count = -(-own // _BLOCK)
        for a, b in pairwise(own * np.arange(count + 1) // count):
            rows.append((start + a, start + b, start, end, a, 0, b, before + own, before, own))
    return np.array(rows, np.int64).reshape(-1, 10)


def _memory(shared: Floats, own: Sequence[Floats]) -> dict[str, NDArray[Any]]:
    """The encoder's states, as the decoder takes them."""
    joined, bounds = np.concatenate(own), _bounds([*map(len, own)])
    return {
        "shared": shared,
        "shared_turned": np.ascontiguousarray(shared.T),
        "own": joined,
        "own_turned": np.ascontiguousarray(joined.T),
        "table": np.array([(a, b, len(shared), b - a) for a, b in pairwise(bounds)], np.int64),
    }
