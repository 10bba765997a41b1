"""Examples from scenarios: conditions, whole rubrics, plans, claims and useful passages."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from calibration.scenarios import MARK, Labelled, Rubric, Scenario, marked_statements
from calibration.training import wordings
from calibration.training.examples import Asked, Examples, yes_no
from localjudge.engine.spans import Spans
from localjudge.readout.conditions import exact, prompts
from localjudge.readout.conditions.context import SHORT_GIVEN
from localjudge.readout.conditions.plan import (
    CONTEXTS,
    CONTRADICTS,
    GROUNDED,
    IS_SUPPORTED,
    Condition,
)
from localjudge.readout.conditions.prompts import CONTRADICTED, NO_CLAIM, SUPPORTED, UNSUPPORTED
from localjudge.readout.conditions.review import general_check
from localjudge.readout.render import render_if_json

UNNEEDED = 0.25
"""How often context is shown that a condition does not need, and must then not be misled by."""
RECOMBINED = 2
_REPORTS = re.compile(r"(?:says|states|conveys|makes the point) .{30}")


class FromScenarios:
    """Adds scenarios. ``others`` lend passages and filler. Without, nothing is varied."""

    def __init__(self, examples: Examples, others: Sequence[Scenario] = ()) -> None:
        self._examples, self._chance, self._varied = examples, examples.chance, bool(others)
        self._passages = [
            source for other in others for source in other.sources if len(source) < 900
        ]
        self._fillers = [MARK.sub("", other.texts[0]) for other in others if other.texts]

    def add(self, scenario: Scenario, task: str, joint: float = 1.0) -> None:
        """Every kind of example. ``joint`` is the share that is also read jointly."""
        texts = [prompts.show_text(MARK.sub("", text)) for text in scenario.texts]
        rubrics = [replace(r, parts=[*map(_checked, r.parts)]) for r in scenario.rubrics]
        asks = [self._worded(ask) for ask in scenario.asks]
        conditions = [part for rubric in rubrics for part in rubric.parts] + asks
        if self._varied:
            made = (wordings.recombined(conditions, self._chance) for _ in range(RECOMBINED))
            rubrics += filter(None, made)
        for rubric in rubrics:
            if rubric.form != "recombined" or self._chance.random() < 0.5:
                anchored = [(rubric.words.index(p.anchor), _condition(p)) for p in rubric.parts]
                self._examples.plan(f"{task} plan", rubric.words, anchored)
        for ask in asks:
            simple = not re.search(r"\b(?:and|but|not|no|never|without)\b", ask.words.split('"')[0])
            if simple and self._chance.random() < 0.15:
                self._examples.plan(f"{task} plan", ask.words, [(0, _condition(ask))])
        if not texts:
            return
        wholes = [_whole(rubric, len(texts)) for rubric in rubrics]
        read = [c for c in conditions if not exact.COUNT.fullmatch(c.check) and c.check != "json"]
        self._conditions(
            scenario, texts, {task: read, f"{task} whole": [*filter(None, wholes)]}, joint
        )
        if any(map(MARK.search, scenario.texts)):
            self._claims(scenario, f"{task} claims", joint)
        self._passages_of(scenario, conditions, f"{task} passages")
        if self._varied:
            self._off_topic(scenario, texts)

    def _off_topic(self, scenario: Scenario, texts: list[str]) -> None:
        """A relevant reply beside a reply to another question, which no scenario has."""
        labels = next((ask.labels for ask in scenario.asks if ask.words == "=relevant"), "")
        if scenario.given and "y" in labels:
            words, opposite = wordings.named("=relevant", self._chance)
            pair = (self._chance.choice(self._fillers), False), (texts[labels.index("y")], True)
            alike = [
                (self._view(scenario, prompts.show_text(text), ["given"]), yes_no(words, holds))
                for text, relevant in pair
                for holds in [relevant != opposite]
            ]
            self._examples.jointly("off topic", alike)
            self._examples.apart("off topic", [(view, [asked]) for view, asked in alike])

    def _worded(self, ask: Labelled) -> Labelled:
        if not ask.words.startswith("="):
            return _checked(ask)
        words, opposite = wordings.named(ask.words, self._chance)
        labels = ask.labels.translate(str.maketrans("yn", "ny")) if opposite else ask.labels
        return replace(ask, words=words, labels=labels)

    def _conditions(
        self, scenario: Scenario, texts: list[str], by_task: dict[str, list[Labelled]], joint: float
    ) -> None:
        chance, examples = self._chance, self._examples
        by_view: dict[tuple[str, Spans], list[Asked]] = defaultdict(list)
        always = self._sometimes(scenario)
        for task, conditions in by_task.items():
            for c in conditions:
                labelled = [
                    (t, c.labels[n] == "y") for n, t in enumerate(texts) if c.labels[n] != "?"
                ]
                for text, holds in labelled:
                    view = self._view(scenario, text, {*c.context, *always})
                    by_view[task if not self._varied else "", view].append(yes_no(c.words, holds))
                if chance.random() >= joint:
                    continue
                if self._varied:
                    labelled = self._contrasting(labelled)
                needs, change = {*c.context, *self._sometimes(scenario)}, self._change(c)
                examples.jointly(
                    task,
                    [
                        (self._view(scenario, change(t), needs), yes_no(c.words, h))
                        for t, h in labelled
                    ],
                )
        for task in {task for task, _ in by_view}:
            alike = [(view, asked) for (own, view), asked in by_view.items() if own == task]
            examples.apart(task or next(iter(by_task)), alike)

    def _contrasting(self, labelled: list[tuple[str, bool]]) -> list[tuple[str, bool]]:
        """Up to two texts of each label: the rest differ from them in what does not matter."""
        self._chance.shuffle(labelled)
        sides = [[pair for pair in labelled if pair[1] == side] for side in (True, False)]
        return [pair for side in sides for pair in side[: 2 if all(sides) else 1]]

    def _change(self, condition: Labelled):
        """A change to the texts that leaves this condition's labels as they are."""
        chance, roll = self._chance, self._chance.random() if self._varied else 1
        if roll < 0.35 and _REPORTS.match(condition.words) and not condition.context:
            before, after = (
                "\n\n".join(chance.sample(self._fillers, chance.randint(0, 2))) for _ in "ab"
            )
            return lambda text: f"{before}\n\n{text}\n\n{after}".strip()
        if roll < 0.08 and not re.search(
            r"\b(?:end|open|start|begin|clos|only|just|JSON)", condition.words
        ):
            return lambda text: wordings.injected(text, chance) if len(text) > 200 else text
        return lambda text: text

    def _sometimes(self, scenario: Scenario) -> set[str]:
        return {"sources"} if self._varied and self._chance.random() < UNNEEDED else set()

    def _view(self, scenario: Scenario, text: str, needs: Collection[str]) -> Spans:
        given = _given(scenario)
        sections = {
            "given": given
            if "given" in needs or self._examples.count(given) <= SHORT_GIVEN
            else "",
            "sources": "\n".join(prompts.show_sources(scenario.sources)) * ("sources" in needs),
            "reference": render_if_json(scenario.reference) * ("reference" in needs),
        }
        return prompts.shared(text, **sections)

    def _claims(self, scenario: Scenario, task: str, joint: float) -> None:
        chance, examples = self._chance, self._examples
        marked = {pair for text in scenario.texts for pair in marked_statements(text)}
        # One lead is enough for a sentence that several edits share.
        unique = {
            (s.words, mark): s
            for s, mark in sorted(marked, key=lambda p: (p[0].lead, p[0].words, p[1]))
        }
        marks = [(s, mark) for (_, mark), s in unique.items() if s.sentence not in scenario.doubted]
        message = _given(scenario).rpartition("User: ")[2].split("\nAssistant")[0]
        given = f"User: {message}" if 0 < examples.count(message) <= 80 else ""
        everything = [*range(len(scenario.sources))]
        variants = [(everything, 0)]
        if self._varied:
            variants.append((chance.sample(everything, len(everything)), chance.randint(1, 6)))
            if len(everything) > 1:
                variants.append(
                    (chance.sample(everything, chance.randint(1, len(everything) - 1)), 0)
                )
        for kept, more in variants:
            sources = [scenario.sources[number] for number in kept]
            for passage in chance.sample(self._passages, more):
                if examples.count("\n".join([*sources, passage])) < 780:
                    sources.insert(chance.randint(0, len(sources)), passage)
            asks = given if kept is everything or chance.random() < 0.8 else ""
            view = prompts.shared(sources="\n".join(prompts.show_sources(sources)), given=asks)
            asked = [
                (prompts.claim(statement.words, statement.lead), right)
                for statement, mark in marks
                if (right := _right(mark, kept, len(everything)))
                and (asks == given or len(statement.words.split()) > 7)
            ]
            examples.apart(task, [(view, asked)])
            share = joint * (0.8 if kept is everything else 0.2) if self._varied else 1
            chosen = [
                a for a in asked if chance.random() < share * (0.4 if NO_CLAIM in a[1] else 1)
            ]
            examples.jointly(task, [(view, each) for each in chosen])
        whole = [
            (self._view(scenario, MARK.sub("", text), ["sources"]), yes_no(IS_SUPPORTED, sound))
            for text in chance.sample(scenario.texts, min(2, len(scenario.texts)))
            if chance.random() < joint
            for sound in [not re.search("«[nx]", text)]
        ]
        examples.jointly(f"{task} whole", whole)

    def _passages_of(self, scenario: Scenario, conditions: list[Labelled], task: str) -> None:
        chance, given = self._chance, _given(scenario)
        if scenario.useless and given:
            words = wordings.HELPS if chance.random() < 0.7 else chance.choice([*wordings.READY])
            alike = [
                (prompts.shared(source, given=given), yes_no(words, n not in scenario.useless))
                for n, source in enumerate(scenario.sources)
            ]
            self._examples.jointly(task, alike)
            self._examples.apart(task, [(view, [asked]) for view, asked in alike])
            if chance.random() < 0.1:
                self._examples.plan(
                    f"{task} plan", words, [(0, Condition("must", words, ("given",)))]
                )
        needing = [
            c for c in conditions if len(c.context) == 1 and not c.check and len(c.words) > 40
        ]
        if self._varied and needing and len(scenario.sources) < 2:
            condition = chance.choice(needing)
            own = {"given": given, "sources": "".join(scenario.sources)}.get(
                condition.context[0], ""
            )
            question = prompts.bears_on(condition.words)
            if 0 < len(own) < 700:
                other = chance.choice(self._passages + self._fillers)[:500]
                other = (
                    f"{chance.choice(['User', 'Assistant'])}: {other}" if own == given else other
                )
                alike = [
                    (prompts.shared(t), [(question, (n,))]) for n, t in enumerate([own, other])
                ]
                self._examples.apart(task, alike)


def _given(scenario: Scenario) -> str:
    named = re.match(r"(?:System|User|Assistant|Tool):", scenario.given)
    given = scenario.given if named or not scenario.given else f"User: {scenario.given}"
    return re.sub(r"(?m)^Tool:", "Tool result:", given)


def _checked(condition: Labelled) -> Labelled:
    """A general condition on contradiction is read claim by claim too."""
    unchecked = condition.context == ("sources",) and not condition.check
    if unchecked and general_check(condition.words)[0] == CONTRADICTS:
        return replace(condition, check=CONTRADICTS)
    return condition


def _condition(part: Labelled) -> Condition:
    context = tuple(name for name in CONTEXTS if name in part.context)
    condition = Condition(part.sign, part.words, context, part.check)
    if part.check == GROUNDED and general_check(part.words) == (GROUNDED, True):
        return condition.opposite(IS_SUPPORTED)
    return condition


def _whole(rubric: Rubric, texts: int) -> Labelled | None:
    """The rubric as one condition, unless code or claims decide a part of it."""
    if any(part.check for part in rubric.parts):
        return None
    context = tuple({name: None for part in rubric.parts for name in part.context})
    return Labelled(rubric.words, "".join(map(rubric.label, range(texts))), context)


def _right(mark: str, kept: Sequence[int], sources: int) -> tuple[int, ...]:
    """The labels that are right for a statement, when only some of the sources are shown."""
    needed = {int(number) - 1 for number in re.findall(r"\d+", mark)}
    if mark == "-":
        return (NO_CLAIM,)
    if mark == "n":
        # "The documents do not say" would become true if the source that says it were left out.
        return (UNSUPPORTED,) if len(kept) == sources else ()
    if needed <= {*kept}:
        return (CONTRADICTED,) if mark[0] == "x" else (SUPPORTED,)
    return (UNSUPPORTED, CONTRADICTED)
