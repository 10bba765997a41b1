"""What the default judge is trained on. Writes FOLDER/train.npz and FOLDER/development.npz.

python -m calibration.training.recipe --base FLAN_T5_FOLDER --data DATA --work FOLDER
"""

import argparse
from collections import Counter
from pathlib import Path

from calibration import rows
from calibration.scenarios import all_scenarios
from calibration.training import wordings
from calibration.training.examples import Examples
from calibration.training.figures import generated
from calibration.training.from_rows import add_parts, add_rows
from calibration.training.from_scenarios import FromScenarios

SHORT = ("assertions", "near_misses", "manner", "claims", "grounding", "choices")
GENERATED = 1000


def collect(examples: Examples, data: Path, split: str, draws: int) -> None:
    """Each draw of the scenarios and the real outputs is varied anew."""
    training, scenarios = split == "train", all_scenarios(split)
    for name in (*SHORT, *(f"contrasts/{name}" for name in rows.CONTRASTS)):
        add_rows(examples, "short", rows.read_rows(rows.DATA / f"{name}.jsonl", split), 0.08)
    for task in rows.TRAINING_TASKS:
        add_rows(examples, task, rows.read_rows(rows.find(data, task), split), 0.03)
    if not training:
        add_parts(examples, rows.read_rows(rows.find(data, "rubrics"), split))
    adding = FromScenarios(examples, scenarios if training else ())
    for _ in range(draws if training else 1):
        for task in rows.REAL_TRAINING_TASKS:
            found = rows.read_rows(rows.find(data, task), split)
            add_rows(examples, task, found, 0.2)
        for scenario in scenarios:
            task = "weak" if scenario.group.startswith("weak") else "scenario"
            adding.add(scenario, task, joint=0.7 if training else 1)
    for words, condition in wordings.plans(examples.chance) if training else ():
        examples.plan("wordings plan", words, [(0, condition)])
    for scenario in generated(GENERATED if training else 60, examples.chance):
        adding.add(scenario, "generated", joint=1 if scenario.reference else 0.15)


def main() -> None:
    """Write the packs, and print what they hold."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--base", type=Path, required=True, help="the checkpoint's folder")
    parser.add_argument("--data", type=Path, required=True, help="holds public/ and real/")
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--draws", type=int, default=2)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    for split, seed in (("development", 0), ("train", options.seed)):
        examples = Examples(options.base, seed)
        collect(examples, options.data, split, options.draws)
        examples.data.save(options.work / f"{split}.npz")
        tokens, labels = Counter(), Counter()
        for pack in examples.data.packs:
            tokens[key := f"{pack.task}, {'joint' if pack.joint else 'shared'}"] += (
                examples.data.length(pack)
            )
            labels[key] += len(pack.terms)
        print(f"{split}: {labels.total():,} labels in {tokens.total():,} tokens")
        for key, count in tokens.most_common(24 * (split == "train")):
            print(f"  {key}: {labels[key]:,} in {count:,}")


if __name__ == "__main__":
    main()
