"""What a test judged, as results: for its report, and to show under its failure.

This loads most of the package, so it is imported only once something has been judged.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TypeAlias

from localjudge.judging.events import IN_CHECK, CheckEvent, ErrorEvent, ResultEvent, Transcript
from localjudge.judging.message import bar, one_line, origin
from localjudge.judging.results import CheckResult, shares
from localjudge.reports.model import (
    Case,
    Report,
    reported,
    reported_conversation,
    reported_judgment,
)
from localjudge.reports.stored import to_json
from localjudge.reports.text import checks_text
from localjudge.values.answers import ChoiceAnswer, ScoreAnswer
from localjudge.values.characters import as_text, shortened
from localjudge.values.verdicts import Judgment

Found: TypeAlias = tuple[CheckResult, Transcript | None]
"""A result, and the conversation that it belongs to."""

_SHOWN = 20
# pytest cuts an explanation at eight lines.
_MOST_ROWS = 5


def found_in(event: object) -> list[Found]:
    """One result for each verdict, answer, error and outermost check."""
    if isinstance(event, CheckEvent):
        result = replace(reported(event.result, event.state), turn=event.message)
        return [(result, event.conversation)]
    if not isinstance(event, ResultEvent | ErrorEvent) or IN_CHECK in event.request.metadata:
        return []
    questions = event.request.questions
    if isinstance(event, ErrorEvent):
        name = "; ".join(as_text(question.instructions) for question in questions.values())
        results = [CheckResult(name, "error", None, f"{type(event.error).__name__}: {event.error}")]
    elif isinstance(event.result, Judgment):
        return [(result, None) for result in reported_judgment(event.result)]
    else:
        results = [CheckResult.from_answer(q, event.result[name]) for name, q in questions.items()]
    return [(reported(result, event.request.state), None) for result in results]


def to_payload(found: Iterable[Found], *, keep_texts: bool) -> str:
    """The results as a report of one case. A summary needs no texts, and a run can be long."""
    checks = tuple(check if keep_texts else _without_subjects(check) for check in _in_order(found))
    return to_json(Report("", (Case("", "pass", checks),)))


def to_section(found: Iterable[Found]) -> str:
    """What a failing test judged last, to show under its traceback."""
    checks = _in_order(found)
    hidden = f"... {len(checks) - _SHOWN:,} earlier checks\n" * (len(checks) > _SHOWN)
    return hidden + checks_text(checks[-_SHOWN:])


def _in_order(found: Iterable[Found]) -> list[CheckResult]:
    """The results of one conversation stand together, where its first was found."""
    slots: list[CheckResult | Transcript] = []
    talks: dict[int, list[CheckResult]] = {}
    for result, conversation in found:
        if conversation is None:
            slots.append(result)
            continue
        if id(conversation) not in talks:
            slots.append(conversation)
        talks.setdefault(id(conversation), []).append(result)
    return [
        slot
        if isinstance(slot, CheckResult)
        else reported_conversation(slot.name, slot.messages, talks[id(slot)])
        for slot in slots
    ]


def _without_subjects(check: CheckResult) -> CheckResult:
    return replace(check, subject=None, checks=tuple(map(_without_subjects, check.checks)))


def comparison_lines(
    answer: ChoiceAnswer | ScoreAnswer, other: object, headline: Callable[[str], str]
) -> list[str]:
    """A failed ``assert answer == "billing"`` with the answer's name, then the probabilities."""
    rows = shares(answer)
    chosen = answer.choice if isinstance(answer, ChoiceAnswer) else as_text(answer.level)
    ranked = sorted(rows, key=lambda name: (name != chosen, name != other, -rows[name]))
    shown = ranked[:_MOST_ROWS]
    if isinstance(answer, ChoiceAnswer):
        shown.sort(key=lambda name: -rows[name])
        title = "Options"
    else:
        shown = [name for name in rows if name in shown]
        title = f"Levels, the lowest first (score {answer.score:.2f})"
    if len(shown) < len(rows):
        title += f", {len(shown)} of {len(rows)}"
    return [
        headline(repr(chosen)),
        f"{title}:",
        *(
            f"  {bar(rows[name])} {rows[name]:.2f}  {shortened(one_line(name), 40)}"
            + " <- the answer" * (name == chosen)
            for name in shown
        ),
        one_line(origin(answer.model or "unnamed", answer.calibration)),
    ]
