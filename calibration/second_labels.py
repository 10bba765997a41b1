"""Show a scenario file without its labels, or count where its second labelling differs.

python -m calibration.second_labels show FILE.txt
python -m calibration.second_labels count FILE.txt...
"""

import difflib
import sys
from collections.abc import Iterator
from pathlib import Path

from calibration.scenarios import MARK, Scenario, compare, read_scenarios, to_label


def blind(number: int, scenario: Scenario) -> Iterator[str]:
    """A scenario's lines, with nothing that gives a label away."""
    conditions, claims = to_label(scenario)
    if not (conditions or claims):
        return
    texts = [MARK.sub("", text) for text in scenario.texts]
    yield f"=== {number}"
    yield from [f"GIVEN: {scenario.given}"] * bool(scenario.given)
    yield from (f"SOURCE {n}: {source}" for n, source in enumerate(scenario.sources, 1))
    yield from [f"REFERENCE: {scenario.reference}"] * bool(scenario.reference)
    for n, text in enumerate(texts, 1):
        edits = [f" is T{m} with:{_changes(old, text)}" for m, old in enumerate(texts[: n - 1], 1)]
        yield f"T{n}" + min([f": {text}", *(edit for edit in edits if len(text) > 200)], key=len)
    yield f"CONDITIONS ({len(conditions)} words of {len(texts)} letters):"
    yield from (f"{n}. {condition.words}" for n, condition in enumerate(conditions, 1))
    yield from [f"CLAIMS (one word of {len(claims)} letters):"] * bool(claims)
    yield from (f"{n}. {statement.sentence}" for n, (statement, _) in enumerate(claims, 1))


def _changes(old: str, new: str) -> str:
    before, after = (text.replace("\n", " \\n ").split(" ") for text in (old, new))
    groups = difflib.SequenceMatcher(None, before, after, False).get_grouped_opcodes(4)
    return "".join(
        f"\n  <{' '.join(before[g[0][1] : g[-1][2]])}> => <{' '.join(after[g[0][3] : g[-1][4]])}>"
        for g in groups
    )


def main() -> None:
    """Run the command."""
    command, *files = sys.argv[1:]
    total = differing = 0
    for path in map(Path, files):
        scenarios = read_scenarios(path)
        if command == "show":
            print(*(line for n, one in enumerate(scenarios, 1) for line in blind(n, one)), sep="\n")
        elif (second := path.with_suffix(".second")).exists():
            labels, dropped = compare(scenarios, second)
            total, differing = total + labels, differing + dropped
    if command != "show":
        print(f"{differing:,} of {total:,} labels are dropped.")


if __name__ == "__main__":
    main()
