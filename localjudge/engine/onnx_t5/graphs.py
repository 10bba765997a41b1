"""Write a T5 as one file: its tensors, and then a ZIP of the ONNX graphs that point into them.

Each row of activations is rounded to 8 bits with a scale of its own, and the products are exact
integers. So a row's result does not depend on the rows that are computed beside it.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import ZipFile, ZipInfo

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from localjudge.engine.onnx_t5.builder import Builder, append
from localjudge.engine.onnx_t5.layout import LAYOUT

Weights = NDArray[np.float32]
Read = Callable[[str], Weights]
"""Gives a tensor by its name in Transformers."""

_WHOLE = ("table", "first", "keep")
_SPREAD = 32
_ROTATION = reduce(np.kron, [np.array([[1.0, 1.0], [1.0, -1.0]])] * 5)
"""Hadamard's matrix. It spreads T5's few huge activations over their neighbours before rounding,
which makes the error of a logit six times smaller. The weights are turned to match."""


def write(target: Path, name: str, config: Mapping[str, Any], tokenizer: Any, read: Read) -> None:
    """Convert a gated-GELU T5. ``name`` is what the file will be called when it is loaded."""
    with target.open("wb") as file:
        tables = {}
        for table, source, kind in (
            ("embeddings", "shared", "<f2"),
            ("encoder", "encoder.block.0.layer.0.SelfAttention.relative_attention_bias", "<f4"),
            ("decoder", "decoder.block.0.layer.0.SelfAttention.relative_attention_bias", "<f4"),
        ):
            values = read(f"{source}.weight").astype(kind)
            tables[table] = {"offset": append(file, values), "shape": values.shape, "dtype": kind}
        members = {
            "encoder.onnx": _Graph(file, name, config, read).encoder(),
            "decoder.onnx": _Graph(file, name, config, read).decoder(),
            "probe.onnx": _Graph(file, name, config, read).probe(),
            "pieces.json": json.dumps(tokenizer["model"]["vocab"]).encode(),
            "model.json": json.dumps(
                {"layout": LAYOUT, "config": config, "tables": tables}
            ).encode(),
        }
    with ZipFile(target, "a") as archive:
        for member, content in members.items():
            archive.writestr(ZipInfo(member), content)


class _Graph(Builder):
    """One graph while it is being described. Activations are rows, one for each token."""

    def __init__(self, file: BinaryIO, name: str, config: Mapping[str, Any], read: Read) -> None:
        super().__init__(file, name)
        self._read = read
        self._width, self._heads, self._size = (config[k] for k in ("d_model", "num_heads", "d_kv"))
        self._layers, self._epsilon = config["num_layers"], config["layer_norm_epsilon"]
        self._wide = config["d_ff"]

    def encoder(self) -> bytes:
        """Reads a first part, which sees only itself, and questions, which also see what is shared.

        That is the first part, or one of an earlier run. A bias is by head, query and key.
        """
        op, x = self._op, "x"
        self._prepare()
        inputs, outputs = (
            ["x", "levels", "table", "first", "first_bias", "bias", "keep"],
            ["states"],
        )
        zero, one = self._constant([0]), self._constant([1])
        first = zero, "first", one
        for n in range(self._layers):
            layer = f"encoder.block.{n}.layer."
            rows = self._round(self._norm(f"{layer}0.", x))
            by_token = (self._linear(rows, f"{layer}0.SelfAttention.{part}") for part in "qkv")
            by_head = [
                op("Transpose", self._reshape(each, -1, self._heads, self._size), perm=[1, 0, 2])
                for each in by_token
            ]
            query, key, value = (op("Slice", each, *first) for each in by_head)
            scores = op("Add", op("FusedMatMul", query, key, transB=1), "first_bias")
            mixed = op("SequenceConstruct", op("MatMul", op("Softmax", scores), value))
            shared = []
            for name, own in (f"keys{n}", key), (f"values{n}", value):
                inputs.append(f"shared_{name}")
                shared.append(op("Concat", inputs[-1], own, axis=1))
                # An output is held even if nobody asks for it, so it has "keep" rows.
                outputs.append(op("Slice", own, zero, "keep", one, name=name))
            mixed = self._each_row(mixed, 1, partial(self._attention, by_head, shared))
            mixed = self._reshape(op("Transpose", mixed, perm=[1, 0, 2]), -1, self._inner)
            mixed = self._linear(self._round(mixed, self._inner), f"{layer}0.SelfAttention.o")
            x = self._feed_forward(f"{layer}1.", op("Add", x, mixed))
        op("Identity", self._norm("encoder.final_", x), name="states")
        return self._finish(inputs, outputs, _WHOLE)

    def decoder(self) -> bytes:
        """One step for each prompt. It attends to the shared states, and to the prompt's own."""
        op, x = self._op, "x"
        self._prepare()
        inputs = ["x", "levels", "table", "bias", "shared", "shared_turned", "own", "own_turned"]
        outputs = ["logits", "hidden"]
        for n in range(self._layers):
            layer = f"decoder.block.{n}.layer."
            rows = self._round(self._norm(f"{layer}0.", x))
            query, key, value = (
                self._reshape(
                    self._linear(rows, f"{layer}0.SelfAttention.{part}"),
                    *(-1, self._heads, 1, self._size),
                )
                for part in "qkv"
            )
            key = op("Concat", f"earlier_keys{n}", key, axis=2, name=f"keys{n}")
            value = op("Concat", f"earlier_values{n}", value, axis=2, name=f"values{n}")
            shares = op("Softmax", op("Add", op("FusedMatMul", query, key, transB=1), "bias"))
            mixed = self._reshape(op("MatMul", shares, value), -1, self._inner)
            mixed = self._linear(self._round(mixed, self._inner), f"{layer}0.SelfAttention.o")
            x = op("Add", x, mixed)
            x = op("Add", x, self._cross_attention(f"{layer}1.", x))
            x = self._feed_forward(f"{layer}2.", x)
            inputs += [f"earlier_keys{n}", f"earlier_values{n}"]
            outputs += [key, value]
        hidden = op("Identity", self._norm("decoder.final_", x), name="hidden")
        op("Identity", self._linear(self._round(hidden), "lm_head"), name="logits")
        return self._finish(inputs, outputs, _WHOLE)

    def probe(self) -> bytes:
        """Adds up 64 products of 255 and 127. Without VNNI, x86 clips each pair at 16 bits."""
        rows = self._op("QuantizeLinear", "x", self._float(1), self._constant(np.uint8(0)))
        weights, one = self._constant(np.full((64, 16), 127, np.int8)), self._float(1)
        self._op("MatMulIntegerToFloat", rows, weights, one, one, name="sums")
        return self._finish(["x"], ["sums"])

    @property
    def _inner(self) -> int:
        return int(self._heads * self._size)

    def _each_row(self, before: str, axis: int, describe: Callable[[str, str], str]) -> str:
        """Joins a sequence and what ``describe`` makes of each number and row of "table".

        A prompt is attended to alone, so that no shape or rounding depends on its neighbours.
        """
        op = self._op
        found = self._loop("count", before, lambda n: describe(n, op("Gather", "table", n)))
        return op("ConcatFromSequence", found, axis=axis)

    def _attention(self, by_head: Sequence[str], shared: Sequence[str], _: str, row: str) -> str:
        """Of some queries of one question, whose bias is a part of the longest question's.

        ``row`` has the start and end of the queries, those of the question, the two corners of
        the bias, and the numbers of shared and own keys.
        """
        op, one, (keys, values) = self._op, self._constant([1]), shared
        *ends, low, high, sizes = self._split(row, 0, self._constant([1, 1, 1, 1, 2, 2, 2]), 7)
        query = op("Slice", by_head[0], *ends[:2], one)
        key, value = (op("Slice", each, *ends[2:], one) for each in by_head[1:])
        theirs, own = (op("FusedMatMul", query, each, transB=1) for each in (keys, key))
        bias = op("Slice", "bias", low, high, self._constant([1, 2]))
        shares = op("Softmax", op("Add", op("Concat", theirs, own, axis=2), bias))
        first, second = self._split(shares, 2, sizes, 2)
        return op("Add", op("MatMul", first, values), op("MatMul", second, value))

    def _cross_attention(self, layer: str, x: str) -> str:
        """With one query, projecting it back is cheaper than projecting every key and value."""
        op, name = self._op, f"{layer}EncDecAttention."
        by_head = self._constant(np.repeat(np.eye(self._heads, dtype=np.float32), self._size, 1))
        query = self._linear(self._round(self._norm(layer, x)), f"{name}q")
        query = op("Mul", self._reshape(query, -1, 1, self._inner), by_head)
        query = self._linear(self._round(query, self._inner), f"{name}k", True)
        # The heads are columns: a product that is shared out by its rows rounds alike on any cores.
        query = op("Transpose", self._reshape(query, -1, self._heads, self._width), perm=[0, 2, 1])

        def attend(number: str, row: str) -> str:
            """``row`` has the prompt's start and end, and the numbers of shared and own states."""
            start, end, sizes = self._split(row, 0, self._constant([1, 1, 2]), 3)
            own_query = op("Gather", query, number)
            states = op("Slice", "own", start, end)
            turned = op("Slice", "own_turned", start, end, self._constant([1]))
            theirs, own = (op("MatMul", each, own_query) for each in ("shared", states))
            shares = op("Softmax", op("Concat", theirs, own, axis=0), axis=0)
            first, second = self._split(shares, 0, sizes, 2)
            mixed = op("Add", op("MatMul", "shared_turned", first), op("MatMul", turned, second))
            return op("Transpose", mixed)

        mixed = self._each_row(op("SequenceEmpty"), 0, attend)
        value = self._linear(self._round(mixed), f"{name}v")
        value = op("Mul", self._reshape(value, -1, self._heads, self._inner), by_head)
        value = op("ReduceSum", value, self._constant([1]), keepdims=0)
        return self._linear(self._round(value, self._inner), f"{name}o")

    def _feed_forward(self, layer: str, x: str) -> str:
        op, dense = self._op, f"{layer}DenseReluDense."
        rows = self._round(self._norm(layer, x))
        gate = op("FastGelu", self._linear(rows, f"{dense}wi_0"))
        hidden = op("Mul", gate, self._linear(rows, f"{dense}wi_1"))
        return op("Add", x, self._linear(self._round(hidden, self._wide), f"{dense}wo"))

    def _norm(self, name: str, x: str) -> str:
        weight = self._stored(self._read(f"{name}layer_norm.weight"))
        return self._op("SimplifiedLayerNormalization", x, weight, axis=-1, epsilon=self._epsilon)

    def _prepare(self) -> None:
        """The input "levels" is 127, or 63 on a processor that would clip."""
        self._op("Squeeze", self._op("Shape", "table", end=1), name="count")
        # A constant would be packed in some sessions only, and floats might then round otherwise.
        self._op("Identity", self._constant(_ROTATION.astype(np.float32)), name="rotation")
        self._op("Reciprocal", "levels", name="step")
        self._op(
            "Cast", self._op("Add", "levels", self._float(1)), to=TensorProto.UINT8, name="middle"
        )

    def _round(self, x: str, width: int = 0) -> tuple[str, str]:
        """Rows, by default as wide as the model, as bytes about the middle, and their scales."""
        op = self._op
        x = op("MatMul", self._reshape(x, -1, _SPREAD), "rotation")
        x = self._reshape(x, -1, width or self._width)
        largest = op("ReduceMax", op("Abs", x), self._constant([1]))
        scale = op("Add", op("Mul", largest, "step"), self._float(1e-20))
        x = op("Mul", x, op("Reciprocal", scale))
        return op("QuantizeLinear", x, self._float(1), "middle"), scale

    def _linear(self, rows: tuple[str, str], name: str, turned: bool = False) -> str:
        values, scale = rows
        weights = self._read(f"{name}.weight").astype(np.float64)
        weights = weights.T if turned else weights
        weights = (weights.reshape(-1, _SPREAD) @ _ROTATION / _SPREAD).reshape(weights.shape)
        steps = np.maximum(abs(weights).max(1), 1e-20) / 127
        whole = self._stored(np.rint(weights / steps[:, None]).T.astype(np.int8))
        scales = scale, self._stored(steps.astype(np.float32))
        return self._op("MatMulIntegerToFloat", values, whole, *scales, "middle")
