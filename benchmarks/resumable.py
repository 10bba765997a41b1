"""What the benchmarks of images and languages share: kept answers, a fit, and a table."""

import json
import sys
import time
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from localjudge import Judge, store
from localjudge.backends.local import LocalModel
from localjudge.calibration import Calibration, Fit, build_answer, fit_platt, fit_temperature
from localjudge.labels import read_labels
from localjudge.values.answers import RawLogits
from localjudge.values.errors import InputTooLongError, UnreadableInputError

LEAST_ROWS = 10
"""For a route to get a fit of its own."""


@dataclass
class Judged:
    row: dict
    example: object
    raw: RawLogits | None
    """``None`` for a refusal."""
    seconds: float


def judged(model, rows, work, features=False):
    """Each row's raw logits. They are kept in ``work`` one by one; delete that to start again."""
    work.mkdir(parents=True, exist_ok=True)
    (path := work / f"{model}.jsonl").touch()
    kept = {entry["key"]: entry for entry in map(json.loads, path.read_text().splitlines())}
    # The pass that gives features leaves its answer in the cache.
    local = LocalModel(model, cache=features and work / "cache")
    judge, answers = Judge(local), []
    for number, (row, example) in enumerate(zip(rows, read_labels(rows), strict=True), 1):
        if example.key not in kept:
            entry = {"key": example.key, "raw": None, "seconds": 0.0}
            try:
                began, state, question = time.perf_counter(), example.state, example.question
                entry["features"] = local.read_features(state, question) if features else ()
                answer = judge.ask_state(state, {"q": question})["q"]
                entry |= {"raw": answer.raw.to_dict(), "seconds": time.perf_counter() - began}
            except (InputTooLongError, UnreadableInputError):
                pass  # It counts as a refusal.
            kept[example.key] = entry
            with path.open("a") as file:
                print(json.dumps(entry), file=file)
            print(f"{model}: {number} of {len(rows)}", end="\r", file=sys.stderr)
        entry = kept[example.key]
        raw = entry["raw"] and RawLogits.from_dict(entry["raw"])
        raw = raw and replace(raw, features=tuple(entry["features"]))
        answers.append(Judged(row, example, raw, entry["seconds"]))
    return answers


def fit(model, answers):
    """Write the model's calibration: one map for each type of question and route."""
    routes = defaultdict(list)
    for one in answers:
        if one.raw and not one.raw.certain:
            routes[one.example.question.kind, one.raw.reading].append(one)
    fits = []
    for (kind, reading), alike in sorted(routes.items()):
        if len(alike) < LEAST_ROWS:
            continue
        # As if one more row had gone wrong: a few rows that are all right do not show certainty.
        pairs = [(one.raw.logits, one.example.label ^ one.raw.negated) for one in alike]
        wrong = [(logits, (label + 1) % max(2, len(logits))) for logits, label in pairs]
        logits, labels = zip(*pairs * len(pairs), *wrong, strict=True)
        if kind == "yes_no":
            scale = fit_platt([odds for (odds,) in logits], labels)
        else:
            scale = fit_temperature(logits, labels)
        fits.append(Fit(kind, scale, n=len(alike), reading=reading))
    path = store.builtin_folder(model) / "calibration.json"
    Calibration(model, LocalModel(model).info(), fits).save(path)


def outcome(one, calibration):
    """Whether the answer is right, P(yes) or else its top probability, and what that is of."""
    if one.raw is None:
        return False, np.nan, np.nan
    answer = build_answer(one.example.question, one.raw, calibration)
    if one.example.question.kind == "yes_no":
        right = not answer.abstained and (answer.probability > 0.5) == one.example.label
        return right, answer.probability, one.example.label
    shares = list(answer.probabilities.values())
    right = int(np.argmax(shares)) == one.example.label
    return right, max(shares), right


def _figures(values):
    right, probability, label = values.T
    probability, label = probability[~np.isnan(label)], label[~np.isnan(label)]
    bins = np.minimum(probability * 10, 9).astype(int)
    gap = np.abs(np.bincount(bins, probability - label, 10)).sum() / max(1, len(label))
    return right.mean(), gap, (probability[label == 0] > 0.5).sum() / max(1, (label == 0).sum())


def print_table(model, sets):
    """Each set's figures, with 95% intervals from resampling its groups. A refusal is wrong."""
    calibration, rng = LocalModel(model).calibration, np.random.default_rng(0)
    print(f"| {model} | n, groups | Accuracy | ECE | Bad ones that pass | Refused | Seconds |")
    for name, answers in sorted(sets.items()):
        groups = defaultdict(list)
        for one in answers:
            groups[one.row["group"]].append(outcome(one, calibration))
        blocks = [np.array(group, float) for group in groups.values()]
        draws = rng.integers(len(blocks), size=(1000, len(blocks)))
        spread = [_figures(np.concatenate([blocks[at] for at in draw])) for draw in draws]
        columns = zip(
            _figures(np.concatenate(blocks)), *np.quantile(spread, [0.025, 0.975], 0), strict=True
        )
        cells = " | ".join("{:.2f} ({:.2f}-{:.2f})".format(*column) for column in columns)
        refused, seconds = sum(not a.raw for a in answers), np.mean([a.seconds for a in answers])
        print(f"| {name} | {len(answers)}, {len(blocks)} | {cells} | {refused} | {seconds:.1f} |")
