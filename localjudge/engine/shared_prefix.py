"""A T5 whose lower encoder layers read a prompt's shared prefix without seeing the question.

Those layers run once for any number of questions. llama.cpp's own T5 graph keeps no keys and
values of the encoder, so these graphs are ours. They run on its tensor library, ggml.
"""

import math
from collections import OrderedDict
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import NoReturn

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from localjudge.engine import Kind, LabelLogits, Prompt
from localjudge.engine.ggml import F16, F32, Device, Graph, Shape, Tensor, ggml
from localjudge.engine.llama import ENCODER_LENGTH, Measure, too_long
from localjudge.engine.native import Weights
from localjudge.engine.vocabulary import Vocabulary
from localjudge.values.errors import ModelError

SHARE_FROM = 200
"""Tokens. A shorter shared part saves little, and sees its question in every layer."""
SURE = 0.85
"""The share that one label needs for a reading apart to stand. Its errors lie mostly below."""
KEPT_TOKENS = 1024
"""Room for one text in the few contexts that its criteria need. A token takes about 70 kB."""

_TENSORS_A_LAYER = 64
_ROWS = 4
"""ggml's fast kernels take keys four at a time, so a prompt is padded at both ends."""
_BUCKETS = 32
_FAR = (12, 16, 23, 32, 46, 64, 91)
"""Distances below 8 have a bucket each. The next is for 8 to 11, and so on."""


@dataclass(frozen=True)
class Encoded:
    """What a question needs of a shared part."""

    padding: int
    length: int
    """With the padding."""
    keys: Sequence[Tensor]
    """For each layer that has read it."""
    values: Sequence[Tensor]
    states: Tensor
    """As they leave the last of those layers."""


class Network:
    """A gated-GELU T5. A graph's shape follows from its lengths alone, and so do its roundings."""

    def __init__(self, weights: Weights, device: Device, owner: ExitStack) -> None:
        self._device = device
        try:
            self._width, self._layers, self._decoder_layers, self._heads, self._size = (
                int(weights.metadata(f"t5.{key}"))
                for key in (
                    *("embedding_length", "block_count", "decoder_block_count"),
                    *("attention.head_count", "attention.key_length"),
                )
            )
            self._epsilon = float(weights.metadata("t5.attention.layer_norm_rms_epsilon"))
            self._start = int(weights.metadata("t5.decoder_start_token_id"))
            table = device.values(device.weight("enc.blk.0.attn_rel_b.weight"))
            self._biases = table.reshape(_BUCKETS, self._heads).T
        except ValueError as error:
            raise ModelError(
                f"{weights.path} has a missing or wrong setting ({error}). Convert it again."
            ) from error
        if weights.prefix_layers > self._layers:
            raise ModelError(f"{weights.path} has more shared-prefix layers than layers.")
        self._room = _TENSORS_A_LAYER * (self._layers + self._decoder_layers + 1)
        self._turned_keys = self._turn_keys(owner)

    def encode(self, tokens: Sequence[int], layers: int, owner: ExitStack) -> Encoded:
        """Read a shared part in the lowest layers. Closing the owner gives its memory back."""
        padding = -len(tokens) % _ROWS
        length = padding + len(tokens)
        kinds: list[tuple[int, Shape]] = [(F32, (self._width, length, 1))]
        kinds += [(F16, (self._size, length, self._heads))] * layers
        kinds += [(F16, (length, self._size, self._heads))] * layers
        states, *kept = self._device.allocate(kinds, owner)
        shared = Encoded(padding, length, kept[:layers], kept[layers:], states)
        with self._device.graph(self._room) as graph:
            c, bias = graph.context, graph.input(self._bias(_mask(padding, len(tokens), 0)))
            x = self._embed(graph, [*[0] * padding, *tokens])
            for layer in range(layers):
                query, key, value = self._project(c, layer, x, length)
                key = ggml.cpy(c, key, shared.keys[layer])
                value = ggml.cpy(c, value, shared.values[layer])
                x = self._finish(c, layer, x, _attend(c, query, key, value, bias), length)
            graph.need(ggml.cpy(c, x, states))
            self._device.compute(graph)
        return shared

    def answer(self, shared: Encoded, tokens: Sequence[int]) -> NDArray[np.float32]:
        """Read a question after a shared part, and give the logits of the answer's first token."""
        padding = -len(tokens) % _ROWS
        mask = _mask(shared.padding, shared.length - shared.padding + len(tokens), padding)
        biases = self._bias(mask)
        with self._device.graph(self._room) as graph:
            c, bias = graph.context, graph.input(biases)
            x = self._question(graph, shared, [*tokens, *[0] * padding], biases[:, shared.length :])
            x = ggml.concat(c, shared.states, x, 1)
            for layer in range(len(shared.keys), self._layers):
                query, key, value = self._project(c, layer, x, len(mask))
                mixed = _attend(c, query, ggml.cont(c, key), ggml.cont(c, value), bias)
                x = self._finish(c, layer, x, mixed, len(mask))
            memory = graph.need(self._norm(c, "enc.output", x))
            logits = self._decode(graph, memory, graph.input(np.tile(mask, (self._heads, 1))))
            ggml.set_output(graph.need(logits))
            self._device.compute(graph)
            return self._device.values(logits)

    def _question(
        self, graph: Graph, shared: Encoded, tokens: Sequence[int], biases: NDArray[np.float32]
    ) -> Tensor:
        """The shared-prefix layers, for a question's tokens alone."""
        c, count, before = graph.context, len(tokens), shared.length
        x, bias, row = self._embed(graph, tokens), graph.input(biases), 4 * (before + count)
        for layer in range(len(shared.keys)):
            query, key, value = self._project(c, layer, x, count)
            scores = (ggml.mul_mat(c, keys, query) for keys in (shared.keys[layer], key))
            shares = ggml.soft_max_ext(c, ggml.concat(c, *scores, 0), bias, 1.0, 0.0)
            theirs, own = (
                ggml.cont(c, ggml.view_3d(c, shares, n, count, self._heads, row, row * count, at))
                for n, at in ((before, 0), (count, 4 * before))
            )
            mixed = ggml.add(
                c,
                ggml.mul_mat(c, shared.values[layer], theirs),
                ggml.mul_mat(c, ggml.cont(c, value), own),
            )
            x = self._finish(c, layer, x, mixed, count)
        return x

    def _decode(self, graph: Graph, memory: Tensor, mask: Tensor) -> Tensor:
        c, width, heads, size = graph.context, self._width, self._heads, self._size
        columns = ggml.cont(c, ggml.transpose(c, memory))
        x = self._embed(graph, [self._start])
        for layer, keys in enumerate(self._turned_keys):
            # A lone token attends to itself, whatever its query and key are.
            name = f"dec.blk.{layer}.attn"
            value = self._linear(c, f"{name}_v", self._norm(c, name, x))
            x = ggml.add(c, x, self._linear(c, f"{name}_o", value))
            # With one query, it is cheaper to project it back than to project every key and value.
            name = f"dec.blk.{layer}.cross_attn"
            query = self._linear(c, f"{name}_q", self._norm(c, name, x))
            query = ggml.mul_mat(c, keys, ggml.reshape_3d(c, query, size, 1, heads))
            scores = ggml.mul_mat(c, memory, ggml.reshape_3d(c, query, width, heads, 1))
            mixed = ggml.mul_mat(c, columns, ggml.soft_max_ext(c, scores, mask, 1.0, 0.0))
            values = ggml.reshape_3d(c, self._weight(f"{name}_v"), width, size, heads)
            value = ggml.mul_mat(c, values, ggml.reshape_3d(c, mixed, width, 1, heads))
            value = ggml.reshape_3d(c, value, size * heads, 1, 1)
            x = ggml.add(c, x, self._linear(c, f"{name}_o", value))
            x = self._feed_forward(c, f"dec.blk.{layer}.ffn", x)
        return self._linear(c, "output", self._norm(c, "dec.output", x))

    def _turn_keys(self, owner: ExitStack) -> list[Tensor]:
        """The decoder's key matrices, transposed for each head."""
        shape = self._size, self._width, self._heads
        turned = self._device.allocate([(F16, shape)] * self._decoder_layers, owner)
        with self._device.graph(self._room) as graph:
            c = graph.context
            for layer, target in enumerate(turned):
                keys = ggml.cast(c, self._weight(f"dec.blk.{layer}.cross_attn_k"), F32)
                keys = ggml.reshape_3d(c, keys, self._width, self._size, self._heads)
                graph.need(ggml.cpy(c, ggml.transpose(c, keys), target))
            self._device.compute(graph)
        return turned

    def _bias(self, mask: NDArray[np.float32]) -> NDArray[np.float32]:
        """By head, query and key, the position bias and the mask."""
        offset = np.arange(1 - len(mask), len(mask))
        bucket = np.minimum(abs(offset), 8) + np.digitize(abs(offset), _FAR) + 16 * (offset > 0)
        biases = np.ascontiguousarray(self._biases[:, bucket])
        rows = sliding_window_view(biases, len(mask), axis=1)[:, ::-1]
        return np.add(rows, mask, order="C", dtype=np.float32)

    def _project(self, c: int, layer: int, x: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
        """Queries, keys and values by head. The values are transposed."""
        name, shape = f"enc.blk.{layer}.attn", (self._size, self._heads, count)
        normed = self._norm(c, name, x)
        query, key, value = (
            ggml.reshape_3d(c, self._linear(c, f"{name}_{part}", normed), *shape) for part in "qkv"
        )
        return (
            ggml.cont(c, ggml.permute(c, query, 0, 2, 1, 3)),
            ggml.permute(c, key, 0, 2, 1, 3),
            ggml.permute(c, value, 1, 2, 0, 3),
        )

    def _finish(self, c: int, layer: int, x: Tensor, mixed: Tensor, count: int) -> Tensor:
        """The rest of an encoder layer, after its attention."""
        joined = ggml.cont_2d(
            c, ggml.permute(c, mixed, 0, 2, 1, 3), self._size * self._heads, count
        )
        x = ggml.add(c, x, self._linear(c, f"enc.blk.{layer}.attn_o", joined))
        return self._feed_forward(c, f"enc.blk.{layer}.ffn", x)

    def _feed_forward(self, c: int, name: str, x: Tensor) -> Tensor:
        normed = self._norm(c, name, x)
        gate, up = self._linear(c, f"{name}_gate", normed), self._linear(c, f"{name}_up", normed)
        return Tensor(
            ggml.add(c, x, self._linear(c, f"{name}_down", ggml.geglu_split(c, gate, up)))
        )

    def _embed(self, graph: Graph, tokens: Sequence[int]) -> Tensor:
        rows = graph.input(np.array(tokens, np.int32))
        return Tensor(ggml.get_rows(graph.context, self._weight("token_embd"), rows))

    def _norm(self, c: int, name: str, x: Tensor) -> Tensor:
        return Tensor(ggml.mul(c, ggml.rms_norm(c, x, self._epsilon), self._weight(f"{name}_norm")))

    def _linear(self, c: int, name: str, x: Tensor) -> Tensor:
        return Tensor(ggml.mul_mat(c, self._weight(name), x))

    def _weight(self, name: str) -> Tensor:
        return self._device.weight(f"{name}.weight")


def _mask(before: int, tokens: int, after: int) -> NDArray[np.float32]:
    """What hides the padding round some tokens from attention."""
    return np.pad(np.zeros(tokens, np.float32), (before, after), constant_values=-np.inf)


def _attend(c: int, query: Tensor, key: Tensor, value: Tensor, bias: Tensor) -> Tensor:
    shares = ggml.soft_max_ext(c, ggml.mul_mat(c, key, query), bias, 1.0, 0.0)
    return Tensor(ggml.mul_mat(c, value, shares))


class SharedPrefixReader:
    """Encodes a long shared part once, and each question in a pass of its own."""

    kind: Kind = "encoder-decoder"
    max_tokens = ENCODER_LENGTH - 2

    def __init__(self, weights: Weights, vocabulary: Vocabulary) -> None:
        self._path, self._vocabulary = weights.path, vocabulary
        if vocabulary.eos < 0:
            raise ModelError(f"{weights.path} names no end token. Convert it again.")
        self._layers = weights.prefix_layers
        with ExitStack() as owner:
            self._device = Device(weights, owner)
            self._device.use_threads(1)
            self._network = Network(weights, self._device, owner)
            self._owner = owner.pop_all()
        self._kept: OrderedDict[tuple[int, ...], tuple[Encoded, ExitStack]] = OrderedDict()

    def read(self, prompt: Prompt, threads: int, measure: Measure) -> LabelLogits:
        """Read a long prefix apart from the question, and again with it if that leaves doubt."""
        self._device.use_threads(threads)
        shared, question = map(self._vocabulary.plain, (prompt.shared, prompt.question))
        if (length := len(shared) + len(question)) > self.max_tokens:
            raise too_long(length, self.max_tokens)
        prefix, rest = (*shared, self._vocabulary.eos), (*question, self._vocabulary.eos)
        if len(shared) >= SHARE_FROM:
            logits = self._network.answer(self._encoded(prefix), rest)
            reply = measure(length + 2, logits, self._read_on)
            if max(reply.logits) - np.logaddexp.reduce(reply.logits) >= math.log(SURE):
                return reply
        with ExitStack() as owner:
            logits = self._network.answer(self._network.encode(prefix, 0, owner), rest)
        return measure(length + 2, logits, self._read_on)

    def forget(self) -> None:
        """Drop every shared part."""
        self._make_room(KEPT_TOKENS)

    def free(self) -> None:
        """Give the memory back."""
        self.forget()
        self._owner.close()

    def _read_on(self, tokens: Sequence[int]) -> NoReturn:
        raise ModelError(
            f"{self._path} tells labels apart by their first token, and one of these begins with "
            "a bare space. Use another label or another model."
        )

    def _encoded(self, tokens: tuple[int, ...]) -> Encoded:
        if tokens not in self._kept:
            self._make_room(len(tokens))
            with ExitStack() as owner:
                self._kept[tokens] = (
                    self._network.encode(tokens, self._layers, owner),
                    owner.pop_all(),
                )
        self._kept.move_to_end(tokens)
        return self._kept[tokens][0]

    def _make_room(self, tokens: int) -> None:
        while self._kept and sum(map(len, self._kept)) + tokens > KEPT_TOKENS:
            _, (_, owner) = self._kept.popitem(last=False)
            owner.close()
