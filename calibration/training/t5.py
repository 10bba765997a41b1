"""Flan-T5 in PyTorch with a low-rank adapter on every matrix, masked as the runtime masks it."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from calibration.training.integers import Packed, Product
from localjudge.engine.onnx_t5 import tokens

RANKS = {"encoder": 32, "decoder": 12}
GAIN = 16
"""An adapter's scale, in its matrix's typical weights, since those of T5 differ fiftyfold."""
ROW_GAIN = 8
_LIKE = dict(zip(tokens.SPARE, "; _ ( ) ' > / * -".split(), strict=True))
"""The piece from which each new character's embedding starts."""
_MATRICES = {
    "encoder": {
        "qkv": ["0.SelfAttention.q", "0.SelfAttention.k", "0.SelfAttention.v"],
        "o": ["0.SelfAttention.o"],
        "wi": ["1.DenseReluDense.wi_0", "1.DenseReluDense.wi_1"],
        "wo": ["1.DenseReluDense.wo"],
    },
    "decoder": {
        "qkv": ["0.SelfAttention.q", "0.SelfAttention.k", "0.SelfAttention.v"],
        "o": ["0.SelfAttention.o"],
        "cross_q": ["1.EncDecAttention.q"],
        "cross_kv": ["1.EncDecAttention.k", "1.EncDecAttention.v"],
        "cross_o": ["1.EncDecAttention.o"],
        "wi": ["2.DenseReluDense.wi_0", "2.DenseReluDense.wi_1"],
        "wo": ["2.DenseReluDense.wo"],
    },
}
_FARTHEST = 4096


class _Merged(torch.autograd.Function):
    """A product with merged weights, whose full gradient is never formed."""

    @staticmethod
    def forward(context, x: Tensor, merged: Tensor, a: Tensor, b: Tensor) -> Tensor:
        context.save_for_backward(x, merged, a, b)
        return functional.linear(x, merged)

    @staticmethod
    def backward(context, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, merged, a, b = context.saved_tensors
        x, parts = x.flatten(0, 1), gradient.reshape(-1, *b.shape[:2]).transpose(0, 1)
        down = (x @ a.flatten(0, 1).T).unflatten(1, a.shape[:2]).transpose(0, 1)
        for_a = ((parts @ b).mT.flatten(0, 1) @ x).view_as(a)
        return gradient @ merged, None, for_a, parts.mT @ down


class _Weights(torch.autograd.Function):
    """Merged weights as they are, with the gradients of their factors."""

    @staticmethod
    def forward(context, merged: Tensor, a: Tensor, b: Tensor) -> Tensor:
        context.save_for_backward(a, b)
        return merged.view(*b.shape[:2], -1)

    @staticmethod
    def backward(context, gradient: Tensor) -> tuple[Tensor | None, ...]:
        a, b = context.saved_tensors
        return None, b.mT @ gradient, gradient @ a.mT


class Adapted(nn.Module):
    """The matrices of one kind in all layers, stacked, so that a step merges them at once."""

    def __init__(self, names: list[list[str]], weights: Mapping[str, Tensor], rank: int) -> None:
        super().__init__()
        self.names = names
        self.base = torch.stack([torch.stack([weights[name] for name in row]) for row in names])
        layers, parts, rows, columns = self.base.shape
        self.scale = GAIN * 1.25 * self.base.abs().mean((2, 3), keepdim=True)
        self.a = nn.Parameter(self.base.new_empty(layers, parts, rank, columns).normal_())
        self.a.data /= columns**0.5
        self.b = nn.Parameter(self.base.new_zeros(layers, parts, rows, rank))
        self.packed: list[tuple[Packed, Packed]] = []

    def pack(self) -> None:
        """From now on, multiply with the base's weights in 8 bits, and leave the adapter apart."""
        self.packed = [(Packed(each), Packed(each.T)) for each in self.base.flatten(1, 2)]

    def merge(self, dtype: torch.dtype) -> None:
        """Make the weights for the next step, and factors that collect its gradients."""
        a, b = self.a.detach(), (self.scale * self.b).detach()
        self.factors = [[own.to(dtype).requires_grad_() for own in factor] for factor in (a, b)]
        if self.packed:
            return
        with torch.no_grad():
            layers = zip(self.base, *self.factors, strict=True)
            self.merged = [
                _sum(base.flatten(), (b @ a).flatten()).view(-1, a.shape[2])
                for base, a, b in layers
            ]

    def forward(self, x: Tensor, layer: int) -> Tensor:
        """One layer's product."""
        a, b = (each[layer] for each in self.factors)
        if self.packed:
            return Product.apply(x.flatten(0, 1), self.packed[layer], a, b).view(*x.shape[:2], -1)
        return _Merged.apply(x, self.merged[layer], a, b)

    def weights(self, layer: int) -> Tensor:
        """One layer's merged matrices, through which gradients reach the factors."""
        return _Weights.apply(self.merged[layer], *(each[layer] for each in self.factors))

    def pass_back(self) -> None:
        """Give the parameters the step's gradients."""
        a, b = (
            torch.stack([torch.zeros_like(f) if f.grad is None else f.grad for f in each]).float()
            for each in self.factors
        )
        self.a.grad, self.b.grad = a, self.scale * b

    @torch.no_grad()
    def load_arrays(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Start from an adapter of this rank or less, which may leave some matrices out."""
        for layer, row in enumerate(self.names):
            for part, name in enumerate(row):
                if f"{name}.A" in arrays:
                    a, b = (torch.tensor(arrays[f"{name}.{k}"]).to(self.base) for k in "AB")
                    lengths = a.norm(dim=1)
                    scale = torch.tensor(arrays.get(f"{name}.scale", 1)).to(a) * lengths
                    self.a[layer, part, : len(a)] = a / lengths[:, None]
                    self.b[layer, part, :, : len(a)] = b * scale / self.scale[layer, part]

    def arrays(self) -> dict[str, np.ndarray]:
        """The factors as 8-bit integers, with a scale for each rank."""
        a, b = self.a.detach(), (self.scale * self.b).detach()
        a_step, b_step = (
            factor.abs().amax(axis, keepdim=True).clamp(min=1e-12) / 127
            for factor, axis in ((a, 3), (b, 2))
        )
        stored = {
            "A": (a / a_step).round().to(torch.int8).cpu(),
            "B": (b / b_step).round().to(torch.int8).cpu(),
            "scale": (a_step[..., 0] * b_step[..., 0, :]).cpu(),
        }
        return {
            f"{name}.{kind}": values[layer, part].numpy()
            for layer, row in enumerate(self.names)
            for part, name in enumerate(row)
            for kind, values in stored.items()
        }


class NewRows(nn.Module):
    """A table of which a few rows are trained."""

    def __init__(self, table: Tensor, rows: list[int], start: Tensor) -> None:
        super().__init__()
        self.table, self.rows = table, torch.tensor(rows, device=table.device)
        self.scale = ROW_GAIN * float(table[: tokens.FIRST_SPARE].std())
        self.values = nn.Parameter(start / self.scale)

    def look_up(self, ids: Tensor) -> Tensor:
        """The rows with these numbers."""
        change = self.values * self.scale - self.table[self.rows]
        return self.table[ids] + (ids[..., None] == self.rows).to(change) @ change

    def logits(self, hidden: Tensor) -> Tensor:
        """The product of each hidden state with each row."""
        own = hidden @ (self.values * self.scale).T
        return (hidden @ self.table.T).index_copy(1, self.rows, own)


class T5(nn.Module):
    """Call ``merge`` before a step's batches, and ``pass_back`` after them."""

    def __init__(self, folder: Path, device: str, dtype: torch.dtype = torch.bfloat16) -> None:
        super().__init__()
        config = json.loads((folder / "config.json").read_bytes())
        pieces = [
            p for p, _ in json.loads((folder / "tokenizer.json").read_bytes())["model"]["vocab"]
        ]
        weights = {k: v.float() for k, v in load_file(folder / "model.safetensors", device).items()}
        self.dtype, self.heads, self.layers = dtype, config["num_heads"], config["num_layers"]
        self.dropout = 0.0
        self.frozen = 0
        """The encoder's lowest layers, which then take no gradient."""
        self.fixed = {name: values for name, values in weights.items() if values.numel() < 2**12}
        self.matrices = nn.ModuleDict(
            {
                f"{stack}_{kind}": Adapted(
                    [
                        [f"{stack}.block.{n}.layer.{part}.weight" for part in parts]
                        for n in range(self.layers)
                    ],
                    weights,
                    RANKS[stack],
                )
                for stack, kinds in _MATRICES.items()
                for kind, parts in kinds.items()
            }
        )
        like = [pieces.index(piece) for piece in _LIKE.values()]
        spare = [tokens.FIRST_SPARE + n for n in range(len(like))]
        roles = [tokens.FIRST_ROLE + role for role in tokens.Role]
        shared, head = weights["shared.weight"], weights["lm_head.weight"]
        start = shared[like] + 0.5 * shared[like].std() * torch.randn_like(shared[like])
        start = torch.cat([start, torch.zeros_like(shared[roles])])
        self.tables = nn.ModuleDict(
            {
                "shared": NewRows(shared, spare + roles, start),
                "lm_head": NewRows(head, spare, head[like]),
            }
        )
        offsets = np.arange(-_FARTHEST, _FARTHEST)
        self.biases = {
            stack: weights[f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"]
            .T[:, torch.from_numpy(buckets)]
            .to(dtype)
            for stack, buckets in (
                ("encoder", tokens.encoder_buckets(offsets)),
                ("decoder", tokens.decoder_buckets(np.maximum(-offsets, 0))),
            )
        }

    def pack(self) -> None:
        """Multiply in 8 bits, except where ``_cross`` needs the weights themselves."""
        for name, matrices in self.matrices.items():
            if name != "decoder_cross_kv":
                matrices.pack()

    def merge(self) -> None:
        """Add the adapter to the weights."""
        for matrices in self.matrices.values():
            matrices.merge(self.dtype)

    def pass_back(self) -> None:
        """Give the adapter its gradients."""
        for matrices in self.matrices.values():
            matrices.pass_back()

    def arrays(self) -> dict[str, np.ndarray]:
        """The adapter, as the store reads it."""
        arrays = {k: v for matrices in self.matrices.values() for k, v in matrices.arrays().items()}
        for name, table in self.tables.items():
            arrays[f"{name}.weight.rows"] = table.rows.cpu().numpy()
            arrays[f"{name}.weight.values"] = (table.values * table.scale).detach().cpu().numpy()
        return arrays

    @torch.no_grad()
    def load_arrays(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Start from an earlier adapter."""
        for matrices in self.matrices.values():
            matrices.load_arrays(arrays)
        for name, table in self.tables.items():
            if f"{name}.weight.values" in arrays:
                table.values.copy_(torch.tensor(arrays[f"{name}.weight.values"]) / table.scale)

    def forward(self, batch: Mapping[str, Tensor]) -> Tensor:
        """The decoder's last hidden states, for a batch that ``Packs.pad`` made."""
        table, w = self.tables["shared"], self.matrices
        key, query = batch["owner"][:, None, :], batch["owner"][:, :, None]
        seen = (key == 0) | (key == query) | ((key > 0) & batch["joint"][:, None, None])
        bias = self._bias("encoder", batch["at"], seen)
        x = table.look_up(batch["ids"]) + table.look_up(batch["roles"] + tokens.FIRST_ROLE)
        for n in range(self.layers):
            layer = f"encoder.block.{n}.layer."
            with torch.set_grad_enabled(torch.is_grad_enabled() and n >= self.frozen):
                parts = w["encoder_qkv"](self._norm(f"{layer}0.", x), n).chunk(3, -1)
                x = x + self._drop(w["encoder_o"](self._attend(*parts, bias), n))
                x = x + self._drop(
                    w["encoder_wo"](_gated(w["encoder_wi"](self._norm(f"{layer}1.", x), n)), n)
                )
        states = self._norm("encoder.final_", x)

        asker, step = batch["asker"], batch["step"]
        seen = (asker[:, None, :] == asker[:, :, None]) & (step[:, None, :] <= step[:, :, None])
        bias = self._bias("decoder", step, seen)
        hidden = ((key != 0) & (key != asker[:, :, None]))[:, None]
        mask = torch.zeros_like(hidden, dtype=self.dtype).masked_fill_(hidden, -torch.inf)
        x = table.look_up(batch["last"])
        x = x.detach() if self.frozen else x
        for n in range(self.layers):
            layer = f"decoder.block.{n}.layer."
            parts = w["decoder_qkv"](self._norm(f"{layer}0.", x), n).chunk(3, -1)
            x = x + self._drop(w["decoder_o"](self._attend(*parts, bias), n))
            asked = w["decoder_cross_q"](self._norm(f"{layer}1.", x), n)
            x = x + self._drop(w["decoder_cross_o"](self._cross(asked, states, mask, n), n))
            x = x + self._drop(
                w["decoder_wo"](_gated(w["decoder_wi"](self._norm(f"{layer}2.", x), n)), n)
            )
        return self._norm("decoder.final_", x).float()

    def _bias(self, stack: str, at: Tensor, seen: Tensor) -> Tensor:
        bias = self.biases[stack][:, at[:, None, :] - at[:, :, None] + _FARTHEST].transpose(0, 1)
        return bias.contiguous().masked_fill_(~seen[:, None], -torch.inf)

    def _norm(self, name: str, x: Tensor) -> Tensor:
        weight = self.fixed[f"{name}layer_norm.weight"]
        return _normed(x.flatten(0, 1), weight, self.dtype).view_as(x)

    def _attend(self, query: Tensor, key: Tensor, value: Tensor, bias: Tensor) -> Tensor:
        heads = (x.unflatten(-1, (self.heads, -1)).transpose(1, 2) for x in (query, key, value))
        if bias.is_cuda and bias.shape[-1] % 8 == 0:
            mixed = functional.scaled_dot_product_attention(*heads, attn_mask=bias, scale=1.0)
        else:  # A CPU has no fast backward kernel, and that of a GPU wants aligned rows.
            query, key, value = heads
            mixed = (query @ key.mT + bias).softmax(-1) @ value
        return mixed.transpose(1, 2).flatten(2)

    def _cross(self, query: Tensor, states: Tensor, mask: Tensor, layer: int) -> Tensor:
        """With few queries, projecting them back is cheaper than projecting each key and value."""
        adapted = self.matrices["decoder_cross_kv"]
        if query.is_cuda:
            return self._attend(query, *adapted(states, layer).chunk(2, -1), mask)
        keys, values = adapted.weights(layer).unflatten(1, (self.heads, -1))
        query = torch.einsum("bqhd,hdw->bhqw", query.unflatten(-1, (self.heads, -1)), keys)
        scores = (query.flatten(1, 2) @ states.mT).unflatten(1, (self.heads, -1))
        mixed = (scores + mask).softmax(-1).flatten(1, 2) @ states
        return torch.einsum("bhqw,hdw->bqhd", mixed.view_as(query), values).flatten(2)

    def _drop(self, x: Tensor) -> Tensor:
        return functional.dropout(x, self.dropout, self.training)


def _gated(both: Tensor) -> Tensor:
    return _gate(both.flatten(0, 1)).unflatten(0, both.shape[:2])


# On a CPU these take a quarter of a step unless fused. On a GPU, compiling would cost more.
torch._dynamo.config.recompile_limit = 32  # With and without gradients, for one row and for many.
_fused = torch.compile(dynamic=True, disable=torch.cuda.is_available())


@_fused
def _sum(base: Tensor, change: Tensor) -> Tensor:
    return (base + change).to(change.dtype)


@_fused
def _normed(x: Tensor, weight: Tensor, dtype: torch.dtype) -> Tensor:
    return functional.rms_norm(x, weight.shape, weight, 1e-6).to(dtype)


@_fused
def _gate(both: Tensor) -> Tensor:
    gate, value = both.chunk(2, -1)
    return functional.gelu(gate, approximate="tanh") * value
