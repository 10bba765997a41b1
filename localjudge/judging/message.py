"""Results as plain text, for someone whose test has just failed."""

import textwrap
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from localjudge.judging.results import CheckResult, Subject
from localjudge.values.answers import Claim
from localjudge.values.characters import as_text, printable, shortened
from localjudge.values.state import Message, State
from localjudge.values.verdicts import Judgment, Verdict

_BAR_WIDTH = 20
_TEXT_LIMIT = 4000
_CONTEXT_LIMIT = 240
_CONTEXT_ITEMS = 6
_CLAIMS_SHOWN = 10
_INDENT = " " * 6


def failure_message(judgment: Judgment) -> str:
    """Each criterion that did not pass, then the text, its shortened context and the model."""
    failed, total = len(judgment.failures), len(judgment.verdicts)
    count = "its criterion" if total == 1 else f"{failed} of {total} criteria"
    subject = "The text" if judgment.description is None else f"[{judgment.description}] The text"
    parts = [
        f"{subject} did not pass {count}.",
        *map(verdict_text, judgment.failures),
        state_text(judgment.state),
        origin(judgment.model, judgment.calibration),
    ]
    return printable("\n\n".join(parts))


def summary(judgment: Judgment) -> str:
    """Every verdict with all its parts and claims, then their count and the model."""
    total = len(judgment.verdicts)
    count = f"{total - len(judgment.failures)} of {total} passed."
    results = map(CheckResult.from_verdict, judgment.verdicts)
    lines = [result_text(result, warnings=False, whole=True) for result in results]
    ending = f"{count} {origin(judgment.model, judgment.calibration)}"
    return printable("\n".join([*lines, "", ending]))


def verdict_text(verdict: Verdict, *, warnings: bool = True) -> str:
    """One verdict, as ``result_text`` shows it."""
    return result_text(CheckResult.from_verdict(verdict), warnings=warnings)


def result_text(result: CheckResult, *, warnings: bool = True, whole: bool = False) -> str:
    """The status and the name, then the numbers, the reasons and all that lies below.

    Of the parts and claims, those behind a failure are shown, or with ``whole`` every one.
    """
    label = "ASKED" if result.probabilities else result.status.upper()
    turn = "" if result.turn is None else f"message {result.turn + 1}: "
    title = shortened(result.title.strip(), _TEXT_LIMIT).splitlines() or [""]
    details = [*title[1:], *_details(result, warnings, whole)]
    lines = (textwrap.indent(detail, _INDENT) for detail in details if detail)
    return "\n".join([f"{label:<5} {turn}{title[0]}", *lines])


def _details(result: CheckResult, warnings: bool, whole: bool) -> Iterator[str | None]:
    if result.renamed:
        yield f"criterion: {result.criterion}"
    if result.score is not None and result.threshold is not None:
        other_side = "" if result.expected else f"; P(yes) {1 - result.score:.2f}"
        yield f"{bar(result.score, result.threshold)} {numbers(result)}{other_side}"
    elif result.score not in (0, 1):
        yield numbers(result)
    if (result.status, result.kind) == ("abstain", "criterion"):
        yield "The judge cannot tell, which is never a pass."
    yield result.satisfied_when and f"satisfied when: {result.satisfied_when}"
    yield result.not_satisfied_when and f"not satisfied when: {result.not_satisfied_when}"
    claims = result.claims if whole else result.failed_claims
    most = len(claims) if whole else _CLAIMS_SHOWN
    named = any(claim.sentence == result.sentence for claim in claims)
    yield from reasons(result.reasoning, None if named else result.sentence)
    yield from map(_claim_text, claims[:most])
    if len(claims) > most:
        yield f"and {counted(len(claims) - most, 'more claim')}"
    if whole:
        yield from (result_text(part, warnings=False, whole=True) for part in result.parts)
    elif parts := result.failed_parts:
        verb, nearest = ("misses", "weakest") if result.expected else ("meets", "strongest")
        how = f"The {nearest}" if parts[0].passed == result.expected else f"It {verb} {len(parts)}"
        yield f"{how} of its {counted(len(result.parts), 'condition')}:"
        yield from (result_text(part, warnings=False) for part in parts)
    if warnings:
        yield from (f"warning: {text}" for text in result.warnings if text != result.reasoning)
    for check in result.checks:
        yield result_text(check, warnings=warnings)
        if not check.passed and check.subject and check.subject.text is not None:
            # Its context is that of the check above, or the conversation so far.
            yield textwrap.indent(state_text(Subject(check.subject.text)), _INDENT)
    yield from (f"not run: {one_line(name)}" for name in result.skipped)


def _claim_text(claim: Claim) -> str:
    line = f'claim: "{_brief(claim.sentence)}" (supported with probability {claim.probability:.2f})'
    source = "" if claim.source is None else f" in source [{claim.source + 1}]"
    quotation = f': "{_brief(claim.evidence)}"' if claim.evidence else ""
    return f"{line}\n  evidence{source}{quotation}" if source or quotation else line


def causes(result: CheckResult) -> Iterator[str]:
    """The rubric lines and the claims behind a failure, at any depth, each in a few words."""
    yield from (f'claim "{_brief(claim.sentence)}"' for claim in result.failed_claims)
    for part in result.failed_parts:
        yield f'condition "{_brief(part.title)}"'
        yield from causes(part)
    for check in () if result.passed else result.checks:
        yield from causes(check)


def numbers(result: CheckResult) -> str:
    """A score against its threshold, or the likeliest answers to a question."""
    if result.probabilities:
        ranked = sorted(result.probabilities.items(), key=lambda item: -item[1])
        shown = [f"{name} {share:.2f}" for name, share in ranked[:4]]
        return ", ".join(shown + [f"{len(ranked) - 4} more"] * (len(ranked) > 4))
    if result.score is None:
        return ""
    word = "score" if result.kind != "criterion" else "probability" if result.expected else "P(no)"
    if result.threshold is None:
        return f"{word} {result.score:.2f}"
    score, threshold = _distinct(result.score, result.threshold)
    return f"{word} {score}, threshold {threshold}"


def reasons(explanation: str | None, sentence: str | None) -> list[str]:
    """The explanation, and the deciding sentence unless the explanation quotes it."""
    lines = [explanation] if explanation else []
    if sentence and sentence not in (explanation or ""):
        lines.append(f'deciding sentence: "{sentence}"')
    return lines


def bar(probability: float, threshold: float | None = None) -> str:
    """A probability as a bar, in ASCII so that every log can show it. ``|`` is the threshold."""
    cells = ("#" * round(probability * _BAR_WIDTH)).ljust(_BAR_WIDTH, ".")
    if threshold is not None:
        mark = round(threshold * _BAR_WIDTH)
        cells = f"{cells[:mark]}|{cells[mark:]}"
    return f"[{cells}]"


def origin(model: str, calibration: str | None) -> str:
    """The line that says what produced a result."""
    return f"Model: {model}, " + (f"calibration: {calibration}" if calibration else "uncalibrated")


def _distinct(probability: float, threshold: float) -> tuple[str, str]:
    """Enough digits that a near miss does not read as "0.80, threshold 0.80"."""
    for digits in range(2, 18):
        value, needed = f"{probability:.{digits}f}", f"{threshold:.{digits}f}"
        if value != needed or probability == threshold:
            break
    return value, needed


def state_text(state: State | Subject) -> str:
    """A text, and the start and the end of its context."""
    text = "None" if state.text is None else shortened(as_text(state.text), _TEXT_LIMIT)
    sections = {"Text": text if text.strip() else "(empty)"}
    if state.images:
        named = (image if isinstance(image, dict) else vars(image) for image in state.images)
        sections["Images"] = _listed([one.get("path") or one["key"][:12] for one in named])
    if isinstance(state.given, str):
        sections["Given"] = _listed([state.given])
    elif state.given:
        sections["Given"] = _listed(state.given, _turn)
    if state.reference is not None:
        sections["Reference"] = shortened(state.reference, _TEXT_LIMIT)
    if state.sources is not None:
        numbered = [f"[{i}] {source}" for i, source in enumerate(state.sources, 1)]
        sections["Sources"] = _listed(numbered) or "(none)"
    return "\n".join(f"{name}:\n{textwrap.indent(body, '  ')}" for name, body in sections.items())


def _turn(turn: Message | dict[str, Any]) -> str:
    message = turn.to_dict() if isinstance(turn, Message) else turn
    role, name = message.get("role"), message.get("name")
    functions = [call.get("function", call) for call in message.get("tool_calls") or ()]
    calls = [f"calls {call.get('name')}({call.get('arguments', '')})" for call in functions]
    speaker = f"{role} ({name})" if name else role
    return " ".join([f"{speaker}:", as_text(message.get("content") or ""), *calls])


def _listed(items: Sequence[Any], show: Callable[[Any], str] = str) -> str:
    if len(items) > _CONTEXT_ITEMS:
        half = _CONTEXT_ITEMS // 2
        gap = f"[... {len(items) - 2 * half} more ...]"
        return "\n".join([_listed(items[:half], show), gap, _listed(items[-half:], show)])
    return "\n".join(_brief(show(item)) for item in items)


def _brief(text: str) -> str:
    return " ".join(shortened(text, _CONTEXT_LIMIT).split())


def one_line(text: str) -> str:
    """A name that cannot break out of its line."""
    return printable(" ".join(text.split()))


def counted(count: int, noun: str) -> str:
    """Such as "1 case" and "5,000 cases"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"
