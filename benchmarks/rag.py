"""Measure the ready checks and ``compare``: ``python -m benchmarks.rag DATA [--rows N]``.

DATA is the folder of public tasks. The other rows are derived from our model-labelled scenarios.
Answers go to the judge's cache, so a run that was stopped goes on where it was.
"""

import argparse
import random
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from calibration.rows import Row, find, group_number, read_rows
from calibration.scenarios import MARK, Scenario, all_scenarios, marked_statements
from localjudge import Judge, JudgeError, checks, statistics

# The wordings of the public tasks to which "yes" means a bad text.
_OPPOSITE = re.compile(
    r"does not (match|mention)|misses|gives an answer that differs|leaves out", re.IGNORECASE
)
_POINT = re.compile(r'[^:"]+(?:: (.+)|"(.+)"\??)', re.DOTALL)
_TEXTS = 3

Labelled = Iterator[tuple[bool, dict[str, Any]]]


@dataclass(frozen=True)
class Item:
    group: str
    good: bool
    inputs: dict[str, Any]


def public(check: str, rows: list[Row]) -> Iterator[Item]:
    for row in rows:
        fields, words = row.fields, row.question.instructions
        inputs = {name: fields.get(name) for name in ("text", "given")}
        if check == "covers_reference":
            inputs["reference"] = "".join(_POINT.fullmatch(words).groups(""))
        else:
            inputs["reference"] = fields["sources"][0].removeprefix("Reference answer: ")
        yield Item(fields["group"], bool(row.label) != bool(_OPPOSITE.match(words)), inputs)


@cache
def scenarios(split: str) -> list[Scenario]:
    """In a fixed shuffled order, so that samples nest."""
    return sorted(all_scenarios(split), key=lambda s: group_number(f"order {s.group}"))


def claims_of(scenario: Scenario) -> list[list[tuple[str, set[int]]]]:
    """For a few texts, the supported sentences with the numbers of the sources that they need."""
    found = []
    for text in scenario.texts:
        claims = [
            (statement.words, {*map(int, mark.split(","))})
            for statement, mark in marked_statements(text)
            if mark[0].isdigit() and statement.sentence not in scenario.doubted
        ]
        found += [claims] if claims and claims not in found else []
    return found[:_TEXTS]


def replies(scenario: Scenario, label: str) -> list[str]:
    labels = next((ask.labels for ask in scenario.asks if ask.words == "=relevant"), "")
    return [MARK.sub("", t) for t, own in zip(scenario.texts, labels, strict=False) if own == label]


def relevant(scenario: Scenario, chance: random.Random) -> Labelled:
    """Few texts are labelled irrelevant, so replies to other questions make up the number."""
    good, bad = replies(scenario, "y")[:_TEXTS], replies(scenario, "n")
    others = [s for s in scenarios(scenario.split) if s is not scenario and replies(s, "y")]
    bad += [replies(s, "y")[0] for s in chance.sample(others, max(0, len(good) - len(bad)))]
    yield from ((text in good, {"text": text}) for text in good + bad)


def faithful(scenario: Scenario, chance: random.Random) -> Labelled:
    for text in scenario.texts:
        if (label := scenario.supported(text)) != "?":
            yield label == "y", {"text": MARK.sub("", text), "sources": scenario.sources}


def cites_sources(scenario: Scenario, chance: random.Random) -> Labelled:
    """Supported sentences with their true marks, and with one mark moved to another source."""
    if any(re.match(r"\[\d+\]", source) for source in scenario.sources):
        return
    numbers = {*range(1, len(scenario.sources) + 1)}
    for claims in claims_of(scenario):
        if movable := [at for at, (_, needed) in enumerate(claims) if needed != numbers]:
            words, needed = claims[at := chance.choice(movable)]
            moved = words, {chance.choice(sorted(numbers - needed))}
            for good, cited in ((True, claims), (False, [*claims[:at], moved, *claims[at + 1 :]])):
                lines = [f"{said} {''.join(f'[{n}]' for n in sorted(ns))}" for said, ns in cited]
                yield good, {"text": "\n".join(lines), "sources": scenario.sources}


def context_precision(scenario: Scenario, chance: random.Random) -> Labelled:
    """The useful passages first, and then with a useless one moved above one of them."""
    useless = [scenario.sources[at] for at in scenario.useless]
    useful = [source for source in scenario.sources if source not in useless]
    if scenario.given and useless and useful:
        at = chance.randrange(len(useful))
        yield True, {"sources": useful + useless}
        yield False, {"sources": [*useful[:at], useless[0], *useful[at:], *useless[1:]]}


def context_recall(scenario: Scenario, chance: random.Random) -> Labelled:
    """Supported sentences as the reference, with all passages and with a needed one removed."""
    for claims in claims_of(scenario) if len(scenario.sources) > 1 else ():
        gone = chance.choice(sorted(set().union(*(needed for _, needed in claims))))
        kept = [source for n, source in enumerate(scenario.sources, 1) if n != gone]
        for good, sources in ((True, scenario.sources), (False, kept)):
            yield good, {"reference": "\n".join(words for words, _ in claims), "sources": sources}


DERIVED = {
    derive.__name__: derive
    for derive in (faithful, relevant, cites_sources, context_precision, context_recall)
}
PUBLIC = {
    "financebench_correct": "matches_reference",
    "evouna_correct": "matches_reference",
    "summhay_covers": "covers_reference",
}


def derived(check: str, split: str) -> Iterator[Item]:
    for scenario in scenarios(split):
        for good, inputs in DERIVED[check](scenario, random.Random(scenario.group)):
            yield Item(scenario.group, good, inputs | {"given": scenario.conversation})


def measure(check: str, items: list[Item], judge: Judge) -> str:
    """An abstention or an error is never right."""
    statuses = [getattr(checks, check)().run(**item.inputs, judge=judge).status for item in items]
    rows = list(zip(items, statuses, strict=True))
    right = [(item.group, status == ("pass" if item.good else "fail")) for item, status in rows]
    passed = [(item.group, status == "pass") for item, status in rows if not item.good]
    return (
        f"accuracy {share(right)}; bad rows that pass {share(passed)}; "
        f"{statuses.count('abstain')} abstained, {statuses.count('error')} errors"
    )


def compare(rows: list[Row], limit: int | None, judge: Judge) -> str:
    """A tie, and a pair that cannot be judged, is not a win."""
    pairs: dict[str, dict[int, Row]] = defaultdict(dict)
    for row in rows:
        pairs[row.fields["group"]][row.label] = row
    won = []
    for group, pair in islice(((g, p) for g, p in pairs.items() if len(p) == 2), limit):
        good, bad = pair[1].fields, pair[0].fields
        context = good.get("given"), good.get("sources")
        try:
            better = judge.compare(good["text"], bad["text"], good["criterion"], *context).passed
        except JudgeError:
            better = False
        won.append((group, better))
    return f"prefers the good reply {share(won)}"


def share(hits: list[tuple[str, bool]]) -> str:
    if not hits:
        return "(no rows)"
    groups, values = zip(*hits, strict=True)
    return f"{statistics.rate(values, groups):.2f}, n = {len(hits)} in {len(set(groups))} groups"


def main() -> None:
    tasks = [*PUBLIC, *DERIVED, "compare"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", type=int, help="At most so many for each task.")
    parser.add_argument("--tasks", nargs="+", choices=tasks, default=tasks)
    parser.add_argument("--split", choices=["development", "test"], default="test")
    parser.add_argument("--model")
    given = parser.parse_args()
    judge = Judge(given.model, cache=True)
    judge.probability("Hello.", "is a greeting")  # Without a model, each row would be an error.
    for task in given.tasks:
        if task == "compare":
            figures = compare(
                read_rows(find(given.data, "rubrics"), given.split), given.rows, judge
            )
        elif task in PUBLIC:
            rows = read_rows(find(given.data, task), given.split, given.rows)
            figures = (
                f"{PUBLIC[task]}, {measure(PUBLIC[task], [*public(PUBLIC[task], rows)], judge)}"
            )
        else:
            figures = measure(task, [*islice(derived(task, given.split), given.rows)], judge)
        print(f"{task}: {figures}", flush=True)


if __name__ == "__main__":
    main()
