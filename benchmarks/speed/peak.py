"""The encoder's rate of 8-bit operations, against a loop that does nothing else."""

import ctypes
import subprocess
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from zipfile import ZipFile

from benchmarks.speed.tables import print_table, spread
from benchmarks.speed.timing import Contender, Run, in_turns, started
from benchmarks.speed.workloads import HANDBOOK
from localjudge.engine.onnx_t5.layout import described
from localjudge.engine.onnx_t5.network import Network
from localjudge.engine.spans import Role
from localjudge.engine.threads import thread_count
from localjudge.store import resolve

_INSTRUCTIONS = {
    "avx512_vnni": (64, "vpdpbusd %zmm14, %zmm15, %zmmN"),
    "avx_vnni": (32, "{vex} vpdpbusd %ymm14, %ymm15, %ymmN"),
    "avx2": (
        32,
        "vpmaddubsw %ymm14, %ymm15, %ymm13; vpmaddwd %ymm13, %ymm15, %ymm13; "
        "vpaddd %ymm13, %ymmN, %ymmN",
    ),
}
"""By x86's flag, the best first: the products in one step, and the step that adds them to sum N."""
_SUMS, _LOOPS = 12, 10**8
_LENGTHS = (64, 256, 512)


class Loop(Contender):
    """Independent sums in registers, on every thread."""

    def __init__(self, step: str, library: Path) -> None:
        steps = "; ".join(step.replace("N", str(number)) for number in range(_SUMS))
        source = f'void loop(int n) {{ while (n--) __asm__ volatile("{steps}"); }}'
        command = ["cc", "-O2", "-shared", "-xc", "-", "-o", library]
        subprocess.run(command, input=source, text=True, check=True)
        self._loop = ctypes.CDLL(str(library)).loop

    def run(self, work: int) -> Run:
        with ThreadPoolExecutor(thread_count()) as pool:
            list(pool.map(self._loop, [work] * thread_count()))
        return Run([], 0)


class Encoder(Contender):
    """The encoder alone, on a number of tokens."""

    def __init__(self, path: Path) -> None:
        self._network = Network(path, thread_count())
        self._tokens = self._network.vocabulary.encode(((Role.TEXT, HANDBOOK),))

    def run(self, work: int) -> Run:
        return Run([], len(self._network.encode(self._tokens[:, :work]).states))


def peak(options: Namespace, repeats: int) -> None:
    """The share of an x86 processor's peak 8-bit rate that the encoder reaches."""
    flags = Path("/proc/cpuinfo").read_text(encoding="utf-8").split()
    if not (flag := next((flag for flag in _INSTRUCTIONS if flag in flags), None)):
        raise SystemExit(f"peak needs a processor with one of {', '.join(_INSTRUCTIONS)}.")
    products, step = _INSTRUCTIONS[flag]
    with ZipFile(path := resolve(options.model).path()) as archive:
        config = described(archive, path)["config"]
    columns = 4 * config["num_heads"] * config["d_kv"] + 3 * config["d_ff"]
    weights = config["num_layers"] * config["d_model"] * columns
    with (
        started(Loop, step, options.work.resolve() / "loop.so") as loop,
        started(Encoder, path) as encoder,
    ):
        loops, *passes = in_turns([(loop, _LOOPS), *((encoder, n) for n in _LENGTHS)], repeats)
    # The host's speed drifts, and the peak is the best that it gave.
    most = 2 * products * _SUMS * _LOOPS * thread_count() / min(run.seconds for run in loops)
    rates = [[2 * weights * run.tokens / run.seconds for run in runs] for runs in passes]
    print_table(
        f"{options.model}: the encoder, against {most / 1e9:,.0f} billion a second with {flag}",
        ("Tokens", "n", "Billion operations a second", "Share of the peak"),
        (
            (n, repeats, spread((r / 1e9 for r in own), ",.0f"), spread(r / most for r in own))
            for n, own in zip(_LENGTHS, rates, strict=True)
        ),
    )
    print("\nA product with a weight counts as two operations. Attention counts only as time.")
