"""Describe an ONNX graph one operator at a time. A value is known by its name."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

_MICROSOFT = "com.microsoft"
_FUSED = {"MatMulIntegerToFloat", "FastGelu", "FusedMatMul"}
_ALIGNMENT = 64


def append(file: BinaryIO, values: NDArray[Any]) -> int:
    """Write a tensor so that it can be mapped, and give its offset."""
    file.write(bytes(-file.tell() % _ALIGNMENT))
    offset = file.tell()
    file.write(values.tobytes())
    return offset


class Builder:
    """Its large tensors go into ``file``, which will be called ``name`` when it is loaded."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        self._file, self._name = file, name
        self._nodes: list[NodeProto] = []
        self._tensors: list[TensorProto] = []
        self._constants: dict[tuple[object, ...], str] = {}
        self._names = 0

    def _op(self, kind: str, *inputs: str, name: str | None = None, **attributes: Any) -> str:
        name = name or self._fresh()
        domain = _MICROSOFT if kind in _FUSED else None
        self._nodes.append(helper.make_node(kind, inputs, [name], domain=domain, **attributes))
        return name

    def _reshape(self, x: str, *shape: int) -> str:
        return self._op("Reshape", x, self._constant(shape))

    def _split(self, joined: str, axis: int, sizes: str, count: int) -> list[str]:
        parts = [self._fresh() for _ in range(count)]
        self._nodes.append(helper.make_node("Split", [joined, sizes], parts, axis=axis))
        return parts

    def _loop(self, count: str, before: str, describe: Callable[[str], str]) -> str:
        """The sequence ``before``, and after it what ``describe`` makes of each number."""
        outer, self._nodes = self._nodes, []
        number, going, done = (self._fresh() for _ in range(3))
        results = self._op("Identity", going), self._op("SequenceInsert", done, describe(number))
        value, sequence = helper.make_tensor_value_info, helper.make_tensor_sequence_value_info
        taken, given = (
            [value(on, TensorProto.BOOL, []), sequence(carried, TensorProto.FLOAT, None)]
            for on, carried in ((going, done), results)
        )
        counter = value(number, TensorProto.INT64, [])
        body = helper.make_graph(self._nodes, self._fresh(), [counter, *taken], given)
        self._nodes = outer
        return self._op("Loop", count, "", before, body=body)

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
        place = {"location": self._name, "offset": append(self._file, values)}
        for key, value in (place | {"length": values.nbytes}).items():
            tensor.external_data.add(key=key, value=str(value))
        self._tensors.append(tensor)
        return str(tensor.name)

    def _finish(
        self, inputs: Sequence[str], outputs: Sequence[str], whole: Collection[str] = ()
    ) -> bytes:
        """The graph as a model. Its ends are floats, except those that are ``whole``."""
        kinds = dict.fromkeys(whole, TensorProto.INT64)
        ends = (
            [helper.make_tensor_value_info(n, kinds.get(n, TensorProto.FLOAT), None) for n in names]
            for names in (inputs, outputs)
        )
        graph = helper.make_graph(self._nodes, "t5", next(ends), next(ends), self._tensors)
        versions = [helper.make_opsetid("", 20), helper.make_opsetid(_MICROSOFT, 1)]
        model: bytes = helper.make_model(
            graph, opset_imports=versions, ir_version=9
        ).SerializeToString()
        return model
