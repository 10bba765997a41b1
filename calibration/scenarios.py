"""Read the scenarios in ``data/scenarios``, as its README describes. Run it to check files."""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from calibration.rows import group_number
from localjudge.readout.conditions.exact import COUNT
from localjudge.readout.conditions.plan import OTHER_CHECKS
from localjudge.readout.statements import Statement, statements

FOLDER = Path(__file__).parent / "data" / "scenarios"
FORMS = """simple several prohibition counting examples pass_fail vague checklist scale code tools
conditional any_of""".split()
NAMED = {"relevant": "given", "acceptable": "given", "matches": "reference", "covers": "reference"}
MARK = re.compile(r"«(n|-|x?\d+(?:,\d+)*)»")

_SECTION = re.compile(r"(?m)^@(given|source|reference|text|edit|rubric|parts|ask)(?: (\w+))? *\n")
_CONTEXT = r"(-|(?:given|sources|reference)(?:,(?:given|sources|reference))*)"
_PART = re.compile(rf"(must|never|any) ([yn?]+|-) {_CONTEXT} \| (.+?) \| (.+)")
_ASK = re.compile(rf"([yn?]+) (?:=(\w+)|{_CONTEXT} \| (.+))")
_CHECK = re.compile(r"(.+) \[([\w ]+)\]")


@dataclass
class Labelled:
    """A condition, with "y", "n" or "?" for each text of its scenario."""

    words: str
    labels: str
    context: tuple[str, ...] = ()
    check: str = ""
    sign: str = "must"
    anchor: str = ""


@dataclass
class Rubric:
    """A criterion as it would be pasted, and its conditions."""

    form: str
    words: str
    parts: list[Labelled] = field(default_factory=list)

    def label(self, text: int) -> str:
        """Whether one text passes: "y", "n" or "?"."""
        turned = {"y": "n", "n": "y", "?": "?"}
        held = [(part.sign, part.labels[text]) for part in self.parts]
        met = [turned[label] if sign == "never" else label for sign, label in held if sign != "any"]
        if either := [label for sign, label in held if sign == "any"]:
            met.append(max(either, key="n?y".index))
        return min(met, key="n?y".index)


@dataclass
class Scenario:
    """A context, texts that still hold their claim marks, and what is asked of them."""

    group: str
    domain: str
    given: str = ""
    sources: list[str] = field(default_factory=list)
    useless: list[int] = field(default_factory=list)
    reference: str = ""
    texts: list[str] = field(default_factory=list)
    rubrics: list[Rubric] = field(default_factory=list)
    asks: list[Labelled] = field(default_factory=list)
    doubted: set[str] = field(default_factory=set)
    """The sentences on whose marks the second labelling differs."""

    @property
    def split(self) -> str:
        """Whether it is for "train", "development" or "test"."""
        return {0: "development", 1: "test"}.get(group_number(self.group) % 20, "train")

    @property
    def conversation(self) -> list[dict[str, str]] | str | None:
        """``given``, as a user would pass it."""
        parts = re.split(r"(?m)^(System|User|Assistant|Tool): ?", self.given)
        turns = zip(parts[1::2], parts[2::2], strict=True)
        messages = [{"role": role.lower(), "content": words.strip()} for role, words in turns]
        return messages or self.given or None

    def supported(self, text: str) -> str:
        """Whether the sources support every claim of one of its texts: "y", "n" or "?"."""
        marked = marked_statements(text)
        if not marked or any(each.sentence in self.doubted for each, _ in marked):
            return "?"
        return "n" if any(mark[0] in "nx" for _, mark in marked) else "y"

    @property
    def conditions(self) -> list[Labelled]:
        """Every labelled line, in the file's order."""
        return [part for rubric in self.rubrics for part in rubric.parts] + self.asks


def read_scenarios(path: Path) -> list[Scenario]:
    """The scenarios of a file. One error lists all that are malformed."""
    found, errors = [], []
    for number, block in enumerate(re.split(r"(?m)^=== ", path.read_text("utf-8"))[1:], 1):
        domain, _, body = block.partition("\n")
        try:
            found.append(_scenario(Scenario(f"{path.stem}-{number}", domain.strip()), body))
        except ValueError as error:
            errors.append(f"{path.name}, scenario {number} ({domain}): {error}")
    if errors:
        raise ValueError("\n".join(errors))
    return found


def all_scenarios(split: str) -> list[Scenario]:
    """The scenarios of one split, less the labels on which the second labelling differs."""
    found = []
    for path in sorted(FOLDER.glob("*.txt")):
        found += (scenarios := read_scenarios(path))
        if (second := path.with_suffix(".second")).exists():
            compare(scenarios, second)
    return [scenario for scenario in found if scenario.split == split]


def to_label(scenario: Scenario) -> tuple[list[Labelled], list[tuple[Statement, str]]]:
    """What is labelled a second time: the conditions that code does not decide, and the claims."""
    conditions = [c for c in scenario.conditions if c.labels and not COUNT.fullmatch(c.check)]
    claims = {s.sentence: (s, mark) for t in scenario.texts for s, mark in marked_statements(t)}
    return conditions, [*claims.values()]


def compare(scenarios: list[Scenario], second: Path) -> tuple[int, int]:
    """Drop each label that the second labelling does not share. Counts all, and those dropped.

    Its lines are a scenario's number, a word of labels for each condition, and a word for the
    claims: "y" for each that is supported or claims nothing.
    """
    labels = dropped = 0
    for number, *words in map(str.split, second.read_text().splitlines()):
        scenario = scenarios[int(number) - 1]
        conditions, claims = to_label(scenario)
        firsts = [condition.labels for condition in conditions]
        firsts += ["".join("n" if mark[0] in "nx" else "y" for _, mark in claims)] * bool(claims)
        if [*map(len, firsts)] != [*map(len, words)]:
            raise ValueError(f"{second.name}, {number}: words of {[*map(len, firsts)]} letters")
        agreed = [
            "".join(a if a == b else "?" for a, b in zip(*pair, strict=True))
            for pair in zip(firsts, words, strict=True)
        ]
        for condition, kept in zip(conditions, agreed, strict=False):
            condition.labels = kept
        marks = zip(claims, agreed[-1], strict=False)
        scenario.doubted = {statement.sentence for (statement, _), kept in marks if kept == "?"}
        labels, dropped = labels + len("".join(agreed)), dropped + "".join(agreed).count("?")
    return labels, dropped


def marked_statements(text: str) -> list[tuple[Statement, str]]:
    """Each statement that has a mark, with the gravest of its marks."""
    marks, removed = [], 0
    for found in MARK.finditer(text):
        marks.append((found.start() - removed, found[1]))
        removed += len(found[0])
    plain, end, marked = MARK.sub("", text), 0, []
    for statement in statements(plain):
        start = plain.index(statement.sentence, end)
        end = start + len(statement.sentence)
        if own := [mark for at, mark in marks if start < at <= end + (plain[end : end + 1] == " ")]:
            marked.append((statement, max(own, key=lambda m: (m[0] == "x", m == "n", m != "-"))))
    return marked


def _scenario(scenario: Scenario, body: str) -> Scenario:
    pieces = _SECTION.split(body)
    for name, argument, raw in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
        words = raw.strip("\n").rstrip()
        if name in ("given", "reference"):
            setattr(scenario, name, words)
        elif name == "source":
            scenario.useless += [len(scenario.sources)] if argument == "useless" else []
            scenario.sources.append(words)
        elif name == "text":
            scenario.texts.append(words)
        elif name == "edit":
            if not 0 < int(argument or 0) <= len(scenario.texts):
                raise ValueError(f"there is no text {argument} to edit")
            scenario.texts.append(_edited(scenario.texts[int(argument) - 1], words))
        elif name == "rubric":
            if argument not in FORMS:
                raise ValueError(f"{argument!r} is no form")
            scenario.rubrics.append(Rubric(argument, words))
        elif name == "parts":
            if not scenario.rubrics:
                raise ValueError("parts come before any rubric")
            scenario.rubrics[-1].parts = list(_parts(words, scenario.rubrics[-1].words))
        else:
            scenario.asks += _asks(words)
    _check(scenario)
    return scenario


def _edited(text: str, edits: str) -> str:
    for line in filter(None, edits.split("\n")):
        old, arrow, new = line.partition(" =>")
        old = old if old in text else old.replace("\\n", "\n")
        if not arrow or text.count(old) != 1:
            raise ValueError(f"the left side of {line[:70]!r} is not in its text exactly once")
        new = new.removeprefix(" ").replace("\\n", "\n")
        before, _, after = text.partition(old)
        if not new and before[-1:] in ("", " ", "\n") and after[:1] == (before[-1:] or " "):
            after = after[1:]
        text = (before + new + after).strip("\n").rstrip()
    return text


def _matches(form: re.Pattern[str], lines: str) -> Iterator[re.Match[str]]:
    for line in filter(None, map(str.strip, lines.split("\n"))):
        if not (found := form.fullmatch(line)):
            raise ValueError(f"{line[:70]!r} is malformed")
        yield found


def _labelled(words: str, labels: str, context: str, sign: str = "must", at: str = "") -> Labelled:
    checked = _CHECK.fullmatch(words)
    known = checked and (COUNT.fullmatch(checked[2]) or OTHER_CHECKS.fullmatch(checked[2]))
    words, check = checked.groups() if known else (words, "")
    needs = () if context == "-" else tuple(context.split(","))
    return Labelled(words, labels.strip("-"), needs, check, sign, at)


def _parts(lines: str, rubric: str) -> Iterator[Labelled]:
    for sign, labels, context, anchor, words in (m.groups() for m in _matches(_PART, lines)):
        if anchor not in rubric:
            raise ValueError(f"the anchor {anchor!r} is not in its rubric")
        yield _labelled(words, labels, context, sign, anchor)


def _asks(lines: str) -> Iterator[Labelled]:
    for labels, name, context, words in (found.groups() for found in _matches(_ASK, lines)):
        if name and name not in NAMED:
            raise ValueError(f"={name} is no named ask")
        yield _labelled(f"={name}" if name else words, labels, NAMED[name] if name else context)


def _check(scenario: Scenario) -> None:
    if not all(rubric.parts for rubric in scenario.rubrics):
        raise ValueError("a rubric has no parts")
    for line in scenario.conditions:
        if len(line.labels) != len(scenario.texts):
            raise ValueError(f"{line.words!r} needs {len(scenario.texts)} labels")
        if scenario.texts and not all(getattr(scenario, name) for name in line.context):
            raise ValueError(f"{line.words!r} names context that the scenario lacks")
    for number in re.findall(r"\d+", " ".join(MARK.findall(" ".join(scenario.texts)))):
        if not 0 < int(number) <= len(scenario.sources):
            raise ValueError(f"a mark names source {number}, which is missing")


if __name__ == "__main__":
    for file in map(Path, sys.argv[1:]):
        try:
            read = read_scenarios(file)
        except ValueError as problem:
            sys.exit(str(problem))
        passes = [r.label(i) for s in read for r in s.rubrics for i in range(len(s.texts))]
        print(f"{file.name}: {len(read)} scenarios, {passes.count('y')} of {len(passes)} pass")
