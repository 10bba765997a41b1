"""Frozen weights in 8 bits, for a CPU with AVX2 or AVX-512 BF16. The C files here multiply."""

import ctypes
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import torch
from torch import Tensor

_FLAGS = "-O3 -ffinite-math-only -fno-math-errno -fassociative-math -fno-signed-zeros"
DTYPE = torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
"""Of the values that are multiplied with packed weights."""


class Packed:
    """A matrix whose columns come in blocks of 128, and its rows in panels of 64."""

    def __init__(self, weights: Tensor) -> None:
        self.shape = weights.shape
        self._packed = torch.empty(_call("packed_size", *self.shape), dtype=torch.uint8)
        _call("pack", weights.contiguous(), *self.shape, self._packed)

    def add_product(self, x: Tensor, y: Tensor) -> Tensor:
        """Add ``x @ weights.T`` to ``y``, which is contiguous, with an error of up to 3%."""
        _call("add_product", x.contiguous(), self._packed, y, len(x), *self.shape)
        return y


class Product(torch.autograd.Function):
    """A product with packed weights, given as they are and transposed, and with their adapter."""

    @staticmethod
    def forward(context, x: Tensor, both: tuple[Packed, Packed], a: Tensor, b: Tensor) -> Tensor:
        down = x @ a.flatten(0, 1).T
        context.save_for_backward(x, a, b, down)
        context.transposed = both[1]
        y = x.new_empty(len(x), both[0].shape[0])
        for part, factor, own in zip(down.chunk(len(b), 1), b, y.chunk(len(b), 1), strict=True):
            torch.mm(part, factor.T, out=own)
        return both[0].add_product(x, y)

    @staticmethod
    def backward(context, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, a, b, down = context.saved_tensors
        parts = [*zip(gradient.chunk(len(b), 1), b, down.chunk(len(b), 1), strict=True)]
        back = torch.cat([own @ factor for own, factor, _ in parts], 1)
        for_b = torch.stack([(part.T @ own).T for own, _, part in parts])
        for_x = context.transposed.add_product(gradient, back @ a.flatten(0, 1))
        return for_x, None, (back.T @ x).view_as(a), for_b


def _call(name: str, *arguments: Tensor | int) -> int:
    words = (a.data_ptr() if isinstance(a, Tensor) else a for a in arguments)
    return getattr(_library(), name)(*map(ctypes.c_long, words))


@cache
def _library() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        name, target = "integers.c", "-mavx2 -mfma"
        if DTYPE is torch.bfloat16:
            name, target = "integers_avx512.c", "-march=cooperlake -mprefer-vector-width=512"
        source, built = Path(__file__).with_name(name), f"{folder}/integers.so"
        flags = *f"{_FLAGS} {target}".split(), "-fno-trapping-math", "-fopenmp", "-shared", "-fPIC"
        subprocess.run(["cc", *flags, source, "-o", built], check=True)
        return ctypes.CDLL(built)
