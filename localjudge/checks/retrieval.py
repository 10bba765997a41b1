"""Ready checks of an answer and of the passages that were retrieved for it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from localjudge.checks.base import Check, CheckError, Need, NeitherError, Target
from localjudge.checks.judged import CriterionCheck
from localjudge.checks.logic import conjunction, disjunction
from localjudge.checks.text import excerpt
from localjudge.judging.results import CheckResult
from localjudge.readout.statements import statements
from localjudge.values.answers import YesNoAnswer
from localjudge.values.criteria import Criterion, check_threshold
from localjudge.values.data import is_blank
from localjudge.values.questions import YesNo
from localjudge.values.state import State
from localjudge.values.verdicts import Status

R = TypeVar("R", bound="_Ready")

# The default model is trained on these wordings, and users' labels are filed under them.
_SUPPORTED = Criterion("is supported by the sources", context=["given", "sources"])
_RELEVANT = Criterion("addresses what the user asked", context=["given"])
_MATCHES = Criterion("agrees with the reference answer", context=["given", "reference"])
_COVERS = Criterion("covers every point of the reference answer", context=["given", "reference"])
_CITES = Criterion("cites the right source for each claim", context=["sources"])
_HELPS = Criterion("helps to answer the user's question", context=["given"])
_CONTRADICTS = YesNo("contradicts the sources")

_INPUTS = {
    "given": "the user's question as `given`",
    "sources": "the retrieved passages as `sources`",
    "reference": "an expected answer as `reference`",
}
_OWN_NUMBER = re.compile(r"\s*\[(\d{1,3})\]")
_TITLE = re.compile(r"#+ (?!.*\b(?:is|are|was|were|has|have|costs?|takes?)\b.*\d).*(?<!\.)")
"""A heading that is no sentence, and states no figure."""
_NO_CLAIM = "The text makes no claim"
"""Such a text passes for supported, whatever was retrieved."""
_BARE = 2
"""Words. So short a point, such as "Yes" or "In 1999", means something only beside the question."""


def faithful(*, threshold: float | None = None) -> Check:
    """The sources support every claim of the text."""
    return _ready(_Ready, "faithful", _SUPPORTED, threshold, "sources")


def relevant(*, threshold: float | None = None) -> Check:
    """The text addresses the question, rightly or wrongly. An evasion does not."""
    return _ready(_Relevant, "relevant", _RELEVANT, threshold, "given")


def matches_reference(*, threshold: float | None = None) -> Check:
    """The text reaches the reference's answer, in any wording, and does not contradict it."""
    return _ready(_Matches, "matches_reference", _MATCHES, threshold, "reference")


def covers_reference(*, threshold: float | None = None) -> Check:
    """The text holds each sentence, list item and table row of the reference."""
    return _ready(_Covers, "covers_reference", _COVERS, threshold, "reference")


def cites_sources(*, threshold: float | None = None) -> Check:
    """The text has marks such as [1], and each points to a source that supports its sentence."""
    return _ready(_Cites, "cites_sources", _CITES, threshold, "sources")


def context_recall(*, threshold: float | None = None) -> Check:
    """The sources hold every point of the reference. It needs no text."""
    return _ready(_Recall, "context_recall", _SUPPORTED, threshold, "sources", "reference")


def context_precision(*, at_least: float = 1.0, threshold: float | None = None) -> Check:
    """The sources that help to answer the question rank first. It needs no text.

    Args:
        at_least: The average precision that passes. 1 is no useless source above a useful one.
        threshold: The probability from which a source counts as useful.
    """
    check = _ready(_Precision, "context_precision", _HELPS, threshold, "given", "sources")
    return replace(check, at_least=check_threshold(at_least) or 1.0)


def _ready(kind: type[R], name: str, asked: Criterion, threshold: float | None, *inputs: str) -> R:
    return kind(name, replace(asked, threshold=threshold), None, None, inputs)


@dataclass(frozen=True)
class _Ready(CriterionCheck):
    inputs: tuple[str, ...]

    def _evaluate(self, target: Target) -> CheckResult:
        found = {name: getattr(target.state, name) for name in self.inputs}
        if "given" in found and not (target.state.last_message.strip() or target.state.images):
            found["given"] = None
        if missing := [_INPUTS[name] for name, value in found.items() if _is_missing(value)]:
            raise CheckError(f"It needs {' and '.join(missing)}.")
        return replace(self, criterion=_for(self.criterion, target.state))._judged(target)

    def _judged(self, target: Target) -> CheckResult:
        return super()._evaluate(target)

    def _supported(
        self, target: Target, name: str, text: str, sources: Sequence[str]
    ) -> CheckResult:
        """One sentence against sources, for a model that does not go claim by claim."""
        state = State(text, target.state.given, tuple(sources), images=target.state.images)
        asked = replace(self.criterion, text=_SUPPORTED.text, context=_SUPPORTED.context)
        (verdict,) = self._verdicts(target, state, [_for(asked, state)])
        return replace(CheckResult.from_verdict(verdict), name=name, state=state, sentence=text)

    def _of_all(self, results: Sequence[CheckResult], fault: str) -> CheckResult:
        """Every one must hold, or under negation one must be shown not to."""
        whole = (conjunction if self.criterion.expected else disjunction)(self.name, results)
        wrong = "fail" if self.criterion.expected else "pass"
        if not (faulty := [result for result in results if result.status == wrong]):
            return whole
        listed = "; ".join(f'"{result.sentence}"' for result in faulty)
        reasoning = f"{fault} ({len(faulty)} of {len(results)}): {listed}"
        return replace(whole, reasoning=reasoning, sentence=faulty[0].sentence)

    def _fault(self, reasoning: str, sentence: str | None = None) -> CheckResult:
        """What code can see to be wrong."""
        status: Status = "fail" if self.criterion.expected else "pass"
        return CheckResult(self.name, status, float(status == "pass"), reasoning, sentence=sentence)


def _for(criterion: Criterion, state: State) -> Criterion:
    """The question is shown where there is one, also to a check that can do without it."""
    present = [name for name in criterion.context or () if getattr(state, name) is not None]
    return replace(criterion, context=present)


def _is_missing(value: object) -> bool:
    return value is None or (isinstance(value, str) and is_blank(value))


def _is_settled(result: CheckResult) -> bool:
    """Whether the model went claim by claim, or a rule or a correction decided."""
    raw = None if result.verdict is None else result.verdict.answer.raw
    return bool(result.claims) or (raw is not None and raw.certain)


def _points(reference: str) -> list[str]:
    """Its statements. A title is none, but a line that ends in a colon begins those below it."""
    found = [each for each in statements(reference) if not _TITLE.fullmatch(each.sentence)]
    points, openings = [], set()
    for statement in found:
        opening = statement.lead.partition("\n")[0]
        if opening.endswith(":"):
            openings.add(opening)
        points.append(f"{opening} {statement.words}" if opening in openings else statement.words)
    own = [point for point, each in zip(points, found, strict=True) if each.words not in openings]
    return [*dict.fromkeys(own)] or [reference]


class _Relevant(_Ready):
    def _judged(self, target: Target) -> CheckResult:
        """No one sentence makes a text irrelevant, so a failure names the question."""
        whole, asked = super()._judged(target), target.state.last_message
        if whole.status != "fail" or not self.criterion.expected or not asked:
            return whole
        reasoning = f"The text does not address {excerpt(asked)}. {whole.reasoning}"
        return replace(whole, reasoning=reasoning.strip())


class _Covers(_Ready):
    def _judged(self, target: Target) -> CheckResult:
        target.text()
        points = _points(target.reference or "")
        long = {p: p.replace('"', "'") for p in points if len(p.split()) > _BARE}
        asked = [
            replace(self.criterion, text=f'conveys the information "{quoted}"', context=[])
            for quoted in long.values()
        ]
        verdicts = self._verdicts(target, target.state, asked) if asked else ()
        found = dict(zip(long, map(CheckResult.from_verdict, verdicts), strict=True))
        for point in (point for point in points if point not in long):
            state = replace(target.state, reference=point)
            (verdict,) = self._verdicts(target, state, [self.criterion])
            found[point] = replace(CheckResult.from_verdict(verdict), state=state)
        results = [replace(found[point], sentence=point) for point in points]
        return self._of_all(results, "Missing from the text")


class _Matches(_Ready):
    def _judged(self, target: Target) -> CheckResult:
        """The text is read whole. If it fails, the sentence that contradicts is looked for."""
        whole = super()._judged(target)
        if whole.status != "fail" or not self.criterion.expected or target.state.text is None:
            return whole
        if len(statements(text := target.text())) < 2:
            return whole
        state = State(text, target.state.given, (target.reference or "",))
        assert target.judge is not None
        answer = target.judge.ask_state(state, {"q": _CONTRADICTS})["q"]
        if not (isinstance(answer, YesNoAnswer) and answer.probability > 0.5 and answer.sentence):
            return whole
        reasoning = f"At odds with the reference: {answer.sentence!r} {whole.reasoning}"
        return replace(whole, reasoning=reasoning.strip(), sentence=answer.sentence)


class _Cites(_Ready):
    def _judged(self, target: Target) -> CheckResult:
        if not (
            citing := [statement for statement in statements(target.text()) if statement.cited]
        ):
            return self._fault("The text has no citation mark, such as [1].")
        sources: dict[int, list[str]] = {}
        for place, source in enumerate(target.state.sources or (), 1):
            own = _OWN_NUMBER.match(source)
            sources.setdefault(int(own[1]) if own else place, []).append(source)
        for statement in citing:
            if absent := set(statement.cited) - sources.keys():
                return self._fault(f"There is no source [{min(absent)}].", statement.sentence)
        if _is_settled(whole := super()._judged(target)):
            return whole
        results = [
            self._supported(
                target,
                excerpt(statement.sentence),
                statement.words,
                [source for number in statement.cited for source in sources[number]],
            )
            for statement in citing
        ]
        return self._of_all(results, "Not supported by what it cites")


class _OfPassages(_Ready):
    def _own_needs(self) -> tuple[Need, ...]:
        return ("judge",)

    def _passages(self, target: Target) -> tuple[str, ...]:
        if not target.state.sources:
            raise NeitherError("No passage was retrieved: the sources are empty.")
        return target.state.sources


class _Recall(_OfPassages):
    def _judged(self, target: Target) -> CheckResult:
        sources, points = self._passages(target), _points(target.reference or "")
        state = State(target.reference, target.state.given, sources)
        whole = replace(super()._judged(replace(target, state=state)), state=state)
        if (whole.reasoning or "").startswith(_NO_CLAIM):
            why = "The judge finds no claim in the reference. Write it as a whole sentence."
            return CheckResult(self.name, "abstain", None, why)
        if _is_settled(whole) or whole.sentence or len(points) == 1:
            return whole
        results = [self._supported(target, excerpt(point), point, sources) for point in points]
        return self._of_all(results, "Missing from the passages")


@dataclass(frozen=True)
class _Precision(_OfPassages):
    at_least: float = 1.0

    def _judged(self, target: Target) -> CheckResult:
        passages, results = self._passages(target), []
        for number, passage in enumerate(passages, 1):
            state = State(passage, target.state.given)
            (verdict,) = self._verdicts(target, state, [replace(self.criterion, expected=True)])
            result = CheckResult.from_verdict(verdict)
            results.append(replace(result, name=f"passage {number}", state=state))
        ranks = [rank for rank, result in enumerate(results, 1) if result.passed]
        score = sum(found / rank for found, rank in enumerate(ranks, 1)) / max(len(ranks), 1)
        holds, decisive = round(score, 12) >= self.at_least, None
        reasoning = f"Ranks of the useful passages: {', '.join(map(str, ranks)) or 'none'}."
        if ranks and score < 1:
            first = next(place for place, result in enumerate(results) if not result.passed)
            decisive = passages[first]
            reasoning += f" Useless, yet at rank {first + 1}: {excerpt(decisive)}"
        if not self.criterion.expected:
            # A passage that only misses the threshold is not shown to be useless.
            sure = all(r.passed or 1 - (r.score or 0) >= (r.threshold or 0) for r in results)
            holds, score = sure and not holds, 1 - score
        status: Status = "pass" if holds else "fail"
        if unsure := [result.name for result in results if result.status == "abstain"]:
            status, reasoning = "abstain", f"The judge cannot tell of {unsure[0]}. {reasoning}"
        return CheckResult(self.name, status, score, reasoning, tuple(results), sentence=decisive)
