"""Write a T5 as one file: its tensors, and then a ZIP of the ONNX graphs that point into them.

Each row of activations is rounded to 8 bits with a scale of its own, and the products are exact
integers. So a row's result does not depend on the rows that are computed beside it.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import ZipFile, ZipInfo

import numpy as np
from numpy.typing import NDArray
from onnx import GraphProto, NodeProto, TensorProto, helper, numpy_helper

Weights = NDArray[np.float32]
Read = Callable[[str], Weights]
"""Gives a tensor by its name in Transformers."""

_MICROSOFT = "com.microsoft"
_FUSED = {"MatMulIntegerToFloat", "FastGelu", "FusedMatMul"}
_ALIGNMENT = 64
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
            tables[table] = {"offset": _append(file, values), "shape": values.shape, "dtype": kind}
        members = {
            "encoder.onnx": _Graph(file, name, config, read).encoder(),
            "decoder.onnx": _Graph(file, name, config, read).decoder(),
            "probe.onnx": _Graph(file, name, config, read).probe(),
            "pieces.json": json.dumps(tokenizer["model"]["vocab"]).encode(),
            "model.json": json.dumps({"config": config, "tables": tables}).encode(),
        }
    with ZipFile(target, "a") as archive:
        for member, content in members.items():
            archive.writestr(ZipInfo(member), content)


def _append(file: BinaryIO, values: NDArray[Any]) -> int:
    file.write(bytes(-file.tell() % _ALIGNMENT))
    offset = file.tell()
    file.write(values.tobytes())
    return offset


class _Graph:
    """One graph while it is being described. Activations are rows, one for each token."""

    def __init__(self, file: BinaryIO, name: str, config: Mapping[str, Any], read: Read) -> None:
        self._file, self._name, self._read = file, name, read
        self._width, self._heads, self._size = (config[k] for k in ("d_model", "num_heads", "d_kv"))
        self._layers, self._epsilon = config["num_layers"], config["layer_norm_epsilon"]
        self._nodes: list[NodeProto] = []
        self._tensors: list[TensorProto] = []
        self._constants: dict[tuple[object, ...], str] = {}
        self._names = 0

    def encoder(self) -> bytes:
        """Reads prompts of one length, each after the same shared part if there is one."""
        op, x = self._op, "x"
        self._prepare_rounding()
        inputs, outputs = ["x", "levels", "bias", "keep"], ["states"]
        # An output is held even if nobody asks for it. "keep" is 0 where it may as well be empty.
        kept = self._constant([0]), op("Cast", "keep", to=TensorProto.INT64), self._constant([1])
        # The bias is by head, prompt, query and key. The shared part's keys come first.
        counts = op("Shape", "bias", start=1, end=3)
        by_head = op("Concat", counts, self._constant([self._heads, self._size]), axis=0)
        alone = op("Equal", op("Shape", "shared_keys0", start=2, end=3), self._constant([0]))
        for n in range(self._layers):
            layer = f"encoder.block.{n}.layer."
            rows = self._round(self._norm(f"{layer}0.", x))
            query, key, value = (
                op("Reshape", self._linear(rows, f"{layer}0.SelfAttention.{part}"), by_head)
                for part in "qkv"
            )
            query, key, value = (op("Transpose", p, perm=[2, 0, 1, 3]) for p in (query, key, value))
            outputs += [
                op("Slice", key, *kept, name=f"keys{n}"),
                op("Slice", value, *kept, name=f"values{n}"),
            ]
            shared = f"shared_keys{n}", f"shared_values{n}"
            mixed = self._either(alone, query, key, value, *shared)
            mixed = self._reshape(op("Transpose", mixed, perm=[1, 2, 0, 3]), -1, self._inner)
            x = op("Add", x, self._linear(self._round(mixed), f"{layer}0.SelfAttention.o"))
            x = self._feed_forward(f"{layer}1.", x)
            inputs += shared
        op("Identity", self._norm("encoder.final_", x), name="states")
        return self._finish(inputs, outputs)

    def decoder(self) -> bytes:
        """One step for each prompt. It attends to the shared states, and to the prompt's own."""
        op, x = self._op, "x"
        self._prepare_rounding()
        inputs = ["x", "levels", "bias", "mask", "shared", "shared_turned", "own", "own_turned"]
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
            x = op("Add", x, self._linear(self._round(mixed), f"{layer}0.SelfAttention.o"))
            x = op("Add", x, self._cross_attention(f"{layer}1.", x))
            x = self._feed_forward(f"{layer}2.", x)
            inputs += [f"earlier_keys{n}", f"earlier_values{n}"]
            outputs += [key, value]
        hidden = op("Identity", self._norm("decoder.final_", x), name="hidden")
        op("Identity", self._linear(self._round(hidden), "lm_head"), name="logits")
        return self._finish(inputs, outputs)

    def probe(self) -> bytes:
        """Adds up 64 products of 255 and 127. Without VNNI, x86 clips each pair at 16 bits."""
        rows = self._op("QuantizeLinear", "x", self._float(1), self._constant(np.uint8(0)))
        weights, one = self._constant(np.full((64, 16), 127, np.int8)), self._float(1)
        self._op("MatMulIntegerToFloat", rows, weights, one, one, name="sums")
        return self._finish(["x"], ["sums"])

    @property
    def _inner(self) -> int:
        return int(self._heads * self._size)

    def _either(self, alone: str, query: str, key: str, value: str, keys: str, values: str) -> str:
        """Attention, which has no scores to join and part again where nothing is shared."""
        op = self._op

        def without_shared() -> str:
            own = op("FusedMatMul", query, key, transB=1)
            return op("MatMul", op("Softmax", op("Add", own, "bias")), value)

        def with_shared() -> str:
            theirs, own = (op("FusedMatMul", query, each, transB=1) for each in (keys, key))
            sizes = self._sizes(3, theirs, own)
            shares = op("Softmax", op("Add", op("Concat", theirs, own, axis=3), "bias"))
            first, second = self._split(shares, 3, sizes)
            return op("Add", op("MatMul", first, values), op("MatMul", second, value))

        branches = map(self._branch, (without_shared, with_shared))
        return op("If", alone, then_branch=next(branches), else_branch=next(branches))

    def _branch(self, describe: Callable[[], str]) -> GraphProto:
        outer, self._nodes = self._nodes, []
        result = helper.make_tensor_value_info(describe(), TensorProto.FLOAT, None)
        nodes, self._nodes = self._nodes, outer
        return helper.make_graph(nodes, self._fresh(), [], [result])

    def _cross_attention(self, layer: str, x: str) -> str:
        """With one query, projecting it back is cheaper than projecting every key and value."""
        op, name = self._op, f"{layer}EncDecAttention."
        by_head = self._constant(np.repeat(np.eye(self._heads, dtype=np.float32), self._size, 1))
        query = self._linear(self._round(self._norm(layer, x)), f"{name}q")
        query = op("Mul", self._reshape(query, -1, 1, self._inner), by_head)
        query = self._linear(self._round(self._reshape(query, -1, self._inner)), f"{name}k", True)
        # The heads are columns: a product that is shared out by its rows rounds alike in any batch.
        query = op("Transpose", self._reshape(query, -1, self._heads, self._width), perm=[0, 2, 1])
        theirs, own = (op("MatMul", states, query) for states in ("shared", "own"))
        shares = op("Softmax", op("Add", op("Concat", theirs, own, axis=1), "mask"), axis=1)
        first, second = self._split(shares, 1, self._sizes(1, theirs, own))
        mixed = op("Add", op("MatMul", "shared_turned", first), op("MatMul", "own_turned", second))
        mixed = op("Transpose", mixed, perm=[0, 2, 1])
        value = self._linear(self._round(self._reshape(mixed, -1, self._width)), f"{name}v")
        value = op("Mul", self._reshape(value, -1, self._heads, self._inner), by_head)
        value = op("ReduceSum", value, self._constant([1]), keepdims=0)
        return self._linear(self._round(value), f"{name}o")

    def _sizes(self, axis: int, *parts: str) -> str:
        each = (self._op("Shape", part, start=axis, end=axis + 1) for part in parts)
        return self._op("Concat", *each, axis=0)

    def _split(self, joined: str, axis: int, sizes: str) -> list[str]:
        parts = [self._fresh(), self._fresh()]
        self._nodes.append(helper.make_node("Split", [joined, sizes], parts, axis=axis))
        return parts

    def _feed_forward(self, layer: str, x: str) -> str:
        op, dense = self._op, f"{layer}DenseReluDense."
        rows = self._round(self._norm(layer, x))
        gate = op("FastGelu", self._linear(rows, f"{dense}wi_0"))
        hidden = op("Mul", gate, self._linear(rows, f"{dense}wi_1"))
        return op("Add", x, self._linear(self._round(hidden), f"{dense}wo"))

    def _norm(self, name: str, x: str) -> str:
        weight = self._stored(self._read(f"{name}layer_norm.weight"))
        return self._op("SimplifiedLayerNormalization", x, weight, axis=-1, epsilon=self._epsilon)

    def _prepare_rounding(self) -> None:
        """The input "levels" is 127, or 63 on a processor that would clip."""
        # A constant would be packed in some sessions only, and floats might then round otherwise.
        self._op("Identity", self._constant(_ROTATION.astype(np.float32)), name="rotation")
        self._op("Reciprocal", "levels", name="step")
        self._op(
            "Cast", self._op("Add", "levels", self._float(1)), to=TensorProto.UINT8, name="middle"
        )

    def _round(self, x: str) -> tuple[str, str]:
        """Rows as bytes about the middle, and the scale of each."""
        op = self._op
        x = op("Reshape", op("MatMul", self._reshape(x, -1, _SPREAD), "rotation"), op("Shape", x))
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
        scales = self._float(1), self._stored(steps.astype(np.float32))
        return self._op(
            "Mul", self._op("MatMulIntegerToFloat", values, whole, *scales, "middle"), scale
        )

    def _reshape(self, x: str, *shape: int) -> str:
        return self._op("Reshape", x, self._constant(shape))

    def _op(self, kind: str, *inputs: str, name: str | None = None, **attributes: Any) -> str:
        name = name or self._fresh()
        domain = _MICROSOFT if kind in _FUSED else None
        self._nodes.append(helper.make_node(kind, inputs, [name], domain=domain, **attributes))
        return name

    def _fresh(self) -> str:
        self._names += 1
        return f"t{self._names}"

    def _float(self, value: float) -> str:
        return self._constant(np.float32(value))

    def _constant(self, values: Sequence[int] | NDArray[Any] | np.generic) -> str:
        array = np.asarray(values)
        if (key := (array.dtype, array.shape, array.tobytes())) not in self._constants:
            self._constants[key] = self._fresh()
            self._tensors.append(numpy_helper.from_array(array, self._constants[key]))
        return self._constants[key]

    def _stored(self, values: NDArray[Any]) -> str:
        tensor = TensorProto(
            name=self._fresh(),
            dims=values.shape,
            data_type=helper.np_dtype_to_tensor_dtype(values.dtype),
            data_location=TensorProto.EXTERNAL,
        )
        place = {"location": self._name, "offset": _append(self._file, values)}
        for key, value in (place | {"length": values.nbytes}).items():
            tensor.external_data.add(key=key, value=str(value))
        self._tensors.append(tensor)
        return str(tensor.name)

    def _finish(self, inputs: Sequence[str], outputs: Sequence[str]) -> bytes:
        ends = (
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names]
            for names in (inputs, outputs)
        )
        graph = helper.make_graph(self._nodes, "t5", next(ends), next(ends), self._tensors)
        versions = [helper.make_opsetid("", 20), helper.make_opsetid(_MICROSOFT, 1)]
        model: bytes = helper.make_model(
            graph, opset_imports=versions, ir_version=9
        ).SerializeToString()
        return model
