"""The accuracy that 8-bit integers lose. The whole judge runs in each format, plans included."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.quality.figures import Scored, score
from benchmarks.speed import files
from benchmarks.speed.tables import print_table
from benchmarks.speed.timing import apart
from calibration.readings import read_all
from calibration.rows import Row, read_rows
from calibration.training.packs import Pack, Packs
from localjudge import Judge
from localjudge.backends.local import LocalModel
from localjudge.engine.onnx_t5.network import Network
from localjudge.engine.onnx_t5.runtime import OnnxRuntime
from localjudge.engine.onnx_t5.tokens import END, Tokens
from localjudge.engine.threads import thread_count
from localjudge.store import resolve

_RESAMPLES = 10_000


class Float32:
    """The trainer's T5 with the methods of a ``Network``."""

    nothing = np.zeros((2, 0), np.int64)

    def __init__(self, model: str, guesser: Network) -> None:
        import torch

        from calibration.training.t5 import T5

        torch.set_num_threads(thread_count())
        torch.compiler.set_stance("force_eager")
        self._guesser, self.vocabulary = guesser, guesser.vocabulary
        self._t5 = T5(files.checkpoint(model), "cpu", torch.float32).eval()
        self._t5.load_arrays(dict(np.load(files.adapter(model))))
        self._t5.merge()

    def encode(self, tokens: Tokens) -> Tokens:
        return tokens

    def read(self, shared: Tokens, questions: Sequence[Tokens]) -> list[tuple[np.ndarray, ...]]:
        terms = [(1 + number, 0, 0) for number in range(len(questions))]
        return list(zip(*self._forward([shared, *questions], Pack("", 0, 0, terms)), strict=True))

    def write(self, prompts: Sequence[Tokens], most: int) -> list[list[int] | None]:
        guesses = zip(prompts, self._guesser.write(prompts, most), strict=True)
        return [self._write(prompt, guess or [], most) for prompt, guess in guesses]

    def _write(self, prompt: Tokens, guess: list[int], most: int) -> list[int] | None:
        """Greedy decoding. One pass confirms as much of a guess as is right, and adds a token."""
        written: list[int] = []
        while END not in written and len(written) < most:
            segments = [self.nothing, prompt, np.array([[*written, *guess, END]])]
            logits, _ = self._forward(segments, Pack("", 0, 0, [(1, 0, 0)], written=2))
            chosen = logits.argmax(1)[len(written) :].tolist()
            right = next((n for n, token in enumerate(guess) if token != chosen[n]), len(guess))
            written, guess = written + chosen[: right + 1], guess[right + 1 :]
        return written[: written.index(END)] if END in written[:most] else None

    def _forward(self, segments: list[Tokens], pack: Pack) -> tuple[np.ndarray, np.ndarray]:
        import torch

        batch = Packs([pack], segments, []).pad([pack])
        with torch.no_grad():
            (hidden,) = self._t5({name: torch.from_numpy(own) for name, own in batch.items()})
            return self._t5.tables["lm_head"].logits(hidden).numpy(), hidden.numpy()


def _scored(model: str, levels: int | None, rows: list[Row], kept: Path) -> list[Scored] | None:
    """With ``levels`` in 8 bits, and without in float32. ``None`` if the processor would clip."""
    network = Network(resolve(model).path(), thread_count())
    if levels and levels > network.levels:
        return None
    network.levels[...] = levels or network.levels
    runtime = OnnxRuntime(network if levels else Float32(model, network))
    local = LocalModel(model, cache=False)
    with patch("localjudge.engine.load", return_value=runtime) as load:
        known = (path := kept / f"{levels or 'float32'}.jsonl").exists()
        readings = read_all(Judge(local), rows, path)
    if not (known or load.called):
        raise RuntimeError("The judge did not use the runtime that it was given.")
    return [score(reading, local.calibration) for reading in readings]


def accuracy(options: Namespace, _: int) -> None:
    """Accuracy lost against float32. It times nothing, and goes on where it was stopped."""
    each = -(-options.labelled // len(options.data))
    unseen = (read_rows(path, "test") + read_rows(path, "development") for path in options.data)
    rows = [row for own in unseen for row in own[:each]]
    kept = files.folder(options.model, options.work)
    exact = apart(_scored, options.model, None, rows, kept)
    _, group = np.unique([row.fields["group"] for row in rows], return_inverse=True)
    sizes = np.bincount(group)
    drawn = np.random.default_rng(0).integers(len(sizes), size=(_RESAMPLES, len(sizes)))

    def line(levels: int) -> tuple[object, ...]:
        if (own := apart(_scored, options.model, levels, rows, kept)) is None:
            return levels, 0, "This processor would clip", "", "", ""
        pairs = list(zip(exact, own, strict=True))
        lost = np.bincount(group, [a.right - b.right for a, b in pairs])
        low, high = np.quantile(lost[drawn].sum(1) / sizes[drawn].sum(1), [0.025, 0.975])
        moved = [np.abs(np.subtract(a.shares, b.shares)).max() for a, b in pairs]
        return (
            levels,
            len(rows),
            f"{np.mean([row.right for row in own]):.3f}",
            f"{lost.sum() / len(rows):.3f} ({low:.3f} to {high:.3f})",
            sum(a.right != b.right for a, b in pairs),
            f"{np.mean(moved):.4f}, at most {max(moved):.3f}",
        )

    print_table(
        f"{options.model} in 8 bits. In float32: {np.mean([row.right for row in exact]):.3f}",
        ("Levels", "n", "Accuracy", "Lost (95% by group)", "Rows changed", "Probability moved"),
        map(line, (127, 63)),
    )
