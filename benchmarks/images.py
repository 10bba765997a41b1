"""Measure the vision model on photos and on drawn receipts, screenshots and charts.

    python -m benchmarks.images WORK [--photos FILE] [--split development --fit] [--speed]

WORK keeps the drawings and the answers, so a stopped run goes on where it was. The photos are
rows of labels beside their files; by name, every second photo is for development. ``--fit`` writes
the model's calibration from the development groups.
"""

import argparse
import json
import resource
import time
from collections import defaultdict
from pathlib import Path

from PIL import Image

from benchmarks.resumable import fit, judged, print_table
from calibration import drawn
from localjudge import Judge

MODEL = "smolvlm-500m"
CRITERIA = ["shows a person", "shows a dog", "is taken outdoors", "is in colour", "shows a car"]


def rows_of(path):
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    names = sorted({row["group"] for row in rows})
    for row in rows:
        row.setdefault("split", ("development", "test")[names.index(row["group"]) % 2])
        row["image"] = str(path.parent / row["image"])
    return rows


def speed(photo):
    """A mirrored copy is another image of the same size, so nothing is kept from the first."""
    judge, image = Judge(cache=False), Image.open(photo)
    judge.evaluate(None, CRITERIA[0], images=Image.new("RGB", (64, 64)))
    for criteria, turn in ((CRITERIA[:1], Image.FLIP_LEFT_RIGHT), (CRITERIA, Image.ROTATE_180)):
        started = time.process_time()
        judge.evaluate(None, criteria, images=image.transpose(turn))
        print(f"{len(criteria)} criteria: {time.process_time() - started:.1f} core-seconds")
    print(f"Peak: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MiB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--photos", type=Path)
    parser.add_argument("--split", default="test", choices=["development", "test"])
    parser.add_argument("--fit", action="store_true")
    parser.add_argument("--speed", action="store_true")
    options = parser.parse_args()
    if options.fit and options.split == "test":
        parser.error("--fit takes --split development")
    rows = rows_of(options.photos) if options.photos else []
    rows += rows_of(drawn.write(options.work / "drawn"))
    if options.speed:
        return speed(rows[0]["image"])
    rows = [row for row in rows if row["split"] == options.split]
    answers = judged(MODEL, rows, options.work)
    if options.fit:
        fit(MODEL, answers)
    sets = defaultdict(list)
    for one in answers:
        task, kind = one.row["task"], one.row.get("kind")
        if kind == "choice":
            sets["choices"].append(one)
            continue
        sets[task].append(one)
        if task not in ("chart", "gauge"):
            sets["all photos" if task.startswith("photo") else "receipts and screenshots"].append(
                one
            )
        if task == "receipt":
            sets[f"receipt: {kind}"].append(one)
    return print_table(MODEL, sets)


if __name__ == "__main__":
    main()
