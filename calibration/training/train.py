"""Train the adapter on the packs that ``recipe`` wrote. Run it again to go on where it stopped.

python -m calibration.training.train --base FLAN_T5_FOLDER --work FOLDER --steps N

The rate falls over the last 70% of the steps, or without --steps, of the --seconds.
"""

import argparse
import json
import random
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, count, islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from calibration.training import integers
from calibration.training.packs import Pack, Packs
from calibration.training.t5 import T5

WARM_UP = 20
REPORT_EVERY = 10
SAVE_EVERY = 400
"""Seconds."""
SMOOTHING = 0.01
REAL_SMOOTHING = 0.1
"""People disagree about real outputs. A model that learns such labels by heart is too sure."""
SHARED_WEIGHT = 0.6
"""Of a question that is one of many about a shared part."""
SIGN_WEIGHT = 0.5
"""Of a plan's first token, which says whether the line requires, forbids or asks nothing."""
WRITTEN_WEIGHT = 0.1
"""Of each later token. At 0.25, its gradient is clipped, and the step's readings with it."""
TOKENS_AN_EXAMPLE = 100
"""Losses are summed and divided by a constant, so that an example counts alike in any batch."""


def forward(model: T5, data: Packs, packs: Sequence[Pack]) -> tuple[Tensor, Tensor]:
    """The batch's loss, and each answer's log-probability of being right."""
    head = model.tables["lm_head"]
    padded = data.pad(packs)
    written = np.flatnonzero(padded["next"] >= 0)
    padded |= {"written": written, "labels": np.array(data.labels)}
    batch = {
        k: torch.from_numpy(v).to(head.table.device, non_blocking=True) for k, v in padded.items()
    }
    hidden = model(batch)
    bits = 1 << torch.arange(len(data.labels), device=hidden.device)
    offered, right = (batch[name][..., None] & bits > 0 for name in ("offered", "right"))
    asked = offered.any(-1)
    logits = (hidden @ head.table[batch["labels"]].T).masked_fill(~offered, -1e4).log_softmax(-1)
    sure = logits.masked_fill(~right, -1e4).logsumexp(-1) * asked
    spread = (logits * offered).sum(-1) / offered.sum(-1).clamp(min=1)
    smoothing = torch.where(batch["real"], REAL_SMOOTHING, SMOOTHING)[:, None]
    each = -((1 - smoothing) * sure + smoothing * spread).sum(-1)
    each = each * torch.where(batch["joint"], 1.0, SHARED_WEIGHT)
    some = -torch.log(-torch.expm1(sure.sum(-1).clamp(max=-1e-3)))
    loss = torch.where(batch["all_right"], each, some).sum()
    if len(written):
        words = head.logits(hidden.flatten(0, 1)[batch["written"]])
        wanted = batch["next"].flatten()[batch["written"]]
        costs = functional.cross_entropy(words, wanted, reduction="none")
        first = batch["step"].flatten()[batch["written"]] == 0
        loss = loss + (torch.where(first, SIGN_WEIGHT, WRITTEN_WEIGHT) * costs).sum()
        sure = sure.flatten().index_copy(0, batch["written"], -costs).view_as(sure)
    return loss, sure.detach()


@torch.no_grad()
def develop(model: T5, data: Packs, tokens: int, target: Path) -> None:
    """Print accuracy and log loss by task, and keep each pack's log-probabilities for study."""
    model.eval()
    model.merge()
    found, by_task = {}, defaultdict(list)
    for packs in data.batches(tokens, random.Random(0)):
        for pack, row in zip(packs, forward(model, data, packs)[1].tolist(), strict=True):
            sure = row[: len(pack.terms)] if pack.written is None else [sum(row)]
            found[id(pack)] = [round(value, 5) for value in sure]
            if not pack.all_right:
                sure = [np.log(max(-np.expm1(sum(sure)), 1e-6))]
            by_task[pack.task, "joint" if pack.joint else "shared"] += sure
    target.write_text(json.dumps([found[id(pack)] for pack in data.packs]))
    for (task, way), sure in sorted(by_task.items()):
        right = np.mean(np.array(sure) > np.log(0.5))
        print(f"{task} {way}: n={len(sure)} right {right:.3f} loss {-np.mean(sure):.3f}")
    model.train()


def steps(data: Packs, options: argparse.Namespace) -> Iterator[list[list[Pack]]]:
    """The batches of each step, in an order that the seed fixes."""
    chance = random.Random(options.seed)
    if options.sample:
        data = data.sample(options.sample, chance, options.plans)
    batches = chain.from_iterable(data.batches(options.tokens, chance) for _ in count())
    while True:
        yield list(islice(batches, options.batches))


def main() -> None:
    """Write FOLDER/adapter.npz, and FOLDER/state.pt to go on from."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--base", type=Path, required=True, help="the checkpoint's folder")
    parser.add_argument("--work", type=Path, required=True, help="holds the packs")
    parser.add_argument("--steps", type=int)
    parser.add_argument("--start", type=Path, help="the adapter of an earlier stage")
    parser.add_argument("--seconds", type=float, default=6000, help="save and stop after these")
    parser.add_argument("--tokens", type=int, default=12_288, help="in a batch")
    parser.add_argument("--batches", type=int, default=3, help="in a step")
    parser.add_argument("--rate", type=float, default=3e-4)
    parser.add_argument("--last-rate", type=float, default=0, help="above 0 if a stage follows")
    parser.add_argument("--dropout", type=float, default=0.05)
    parser.add_argument("--sample", type=int, help="this many tokens, in place of all")
    parser.add_argument("--plans", type=float, default=1, help="their weight in the sample")
    parser.add_argument("--float32", action="store_true", help="for a CPU without bfloat16")
    parser.add_argument("--int8", action="store_true", help="faster on any CPU with AVX2")
    parser.add_argument("--frozen", type=int, default=0, help="the encoder's lowest layers")
    parser.add_argument("--seed", type=int, default=1)
    options, started = parser.parse_args(), time.monotonic()
    torch.manual_seed(options.seed)
    torch.set_float32_matmul_precision("high")
    torch.backends.cuda.enable_cudnn_sdp(False)  # It plans anew for each shape.
    dtype = integers.DTYPE if options.int8 else torch.float32 if options.float32 else torch.bfloat16
    model = T5(options.base, "cuda" if torch.cuda.is_available() else "cpu", dtype)
    model.dropout, model.frozen = options.dropout, options.frozen
    if options.int8:
        model.pack()
    optimizer = torch.optim.AdamW(model.parameters(), betas=(0.9, 0.98), weight_decay=0, fused=True)
    data, state, done = Packs.load(options.work / "train.npz"), options.work / "state.pt", 0
    if state.exists():
        done, parameters, moments = torch.load(state)
        model.load_state_dict(parameters)
        optimizer.load_state_dict(moments)
    elif options.start:
        model.load_arrays(dict(np.load(options.start)))

    def save() -> float:
        torch.save(
            (done, model.state_dict(), optimizer.state_dict()), draft := state.with_suffix(".new")
        )
        draft.replace(state)
        np.savez_compressed(options.work / "adapter.npz", **model.arrays())
        return time.monotonic()

    losses, saved, seconds = [], started, 0.0
    for batches in islice(steps(data, options), done, options.steps):
        part = done / options.steps if options.steps else seconds / options.seconds
        falling = min(1, (1 - part) / 0.7)
        rate = options.last_rate + (options.rate - options.last_rate) * falling
        optimizer.param_groups[0]["lr"] = rate * min(1, (done + 1) / WARM_UP)
        optimizer.zero_grad()
        model.merge()
        for packs in batches:
            loss = forward(model, data, packs)[0] * TOKENS_AN_EXAMPLE / options.tokens
            (loss / options.batches).backward()
            losses.append(loss.detach())
        model.pass_back()
        norm = torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        done, seconds = done + 1, time.monotonic() - started
        if done % REPORT_EVERY == 0 or done < 4:
            mean, losses = torch.stack(losses).mean(), []
            print(f"step {done}: loss {mean:.3f}, gradient {norm:.2f}, {seconds:.0f} s", flush=True)
        if seconds > options.seconds:
            break
        if time.monotonic() > saved + SAVE_EVERY:
            saved = save()
    save()
    print(f"Stopped after step {done}.")
    if not options.sample:
        development = Packs.load(options.work / "development.npz")
        develop(model, development, 2 * options.tokens, options.work / "development.json")


if __name__ == "__main__":
    main()
