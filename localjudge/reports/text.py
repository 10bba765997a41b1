"""A report as plain text. It holds no markup, so whoever prints it must read none in it."""

import heapq
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator

from localjudge.judging.message import counted, numbers, one_line, origin, result_text, state_text
from localjudge.judging.results import CheckResult, Subject
from localjudge.reports.model import (
    WORST_FIRST,
    Case,
    CaseStatus,
    Comparison,
    Report,
    compare,
    win_rates,
)
from localjudge.values.characters import printable, shortened

_NEAREST = 5

_OUTCOMES: dict[CaseStatus, str] = {
    "error": "ended in an error",
    "fail": "failed",
    "abstain": "abstained",
    "skip": "skipped",
    "pass": "passed",
}
_FLIPS_SHOWN = 20
_MESSAGE_LIMIT = 8000


def to_text(report: Report, earlier: Report | None = None, *, most: int | None = None) -> str:
    """The cases that did not pass, or the worst ``most`` of them, and then the summary."""
    cases = troubled(report)
    parts = [
        f"{case.status.upper():<5} {one_line(case.id)}\n{textwrap.indent(case_text(case), '  ')}"
        for case in cases[:most]
    ]
    if hidden := len(cases) - len(parts):
        parts.append(f"... and {hidden:,} more that did not pass. A report file has them all.")
    return "\n\n".join([*parts, summary_text(report, earlier)]) + "\n"


def summary_text(report: Report, earlier: Report | None = None) -> str:
    """Counts, time, cache hits, the verdicts nearest their threshold, and what flipped."""
    lines = [headline(report), *map(one_line, facts(report, earlier))]
    if close := nearest(report):
        lines += ["", "Nearest their threshold:"]
    for case, check in close:
        title = shortened(one_line(check.title), 120)
        lines.append(f"  {check.margin:+.2f} {check.status:<4}  {title} ({numbers(check)})")
        lines.append(f"{'':14}{shortened(one_line(case.id), 160)}")
    if earlier is not None:
        lines += ["", *_flips(compare(earlier, report))]
    return "\n".join(lines)


def case_text(case: Case) -> str:
    """A case's checks, each text after those that did not pass on it, and its message."""
    parts = [checks_text(case.checks, case.subject)]
    if case.message:
        parts.append(printable(shortened(case.message, _MESSAGE_LIMIT)))
    return "\n\n".join(filter(None, parts))


def checks_text(checks: Iterable[CheckResult], subject: Subject | None = None) -> str:
    """Trees of checks. A text is shown once, after its checks, if one of them did not pass."""
    groups: list[tuple[Subject | None, list[CheckResult]]] = []
    for check in checks:
        if not groups or groups[-1][0] != (check.subject or subject):
            groups.append((check.subject or subject, []))
        groups[-1][1].append(check)
    lines: list[str] = []
    for shared, group in groups:
        lines += map(result_text, group)
        if shared and shared.text is not None and any(c.status != "pass" for c in group):
            lines.append(textwrap.indent(state_text(shared), " " * 6))
    return printable("\n".join(lines))


def _flips(comparison: Comparison) -> Iterator[str]:
    yield changes(comparison)
    for flip in comparison.flips[:_FLIPS_SHOWN]:
        yield f"  {flip.before.status} -> {flip.after.status}  {one_line(flip.after.id)}"
        for before, after in flip.checks:
            yield f"      {change(before, after)}  {one_line(after.title)}"
    if len(comparison.flips) > _FLIPS_SHOWN:
        yield f"  ... and {len(comparison.flips) - _FLIPS_SHOWN:,} more. The page has them all."


def headline(report: Report) -> str:
    """Such as "12 cases: 1 failed, 11 passed"."""
    return _tally("case", Counter(case.status for case in report.cases))


def facts(report: Report, earlier: Report | None = None) -> list[str]:
    """The verdicts, time, cache hits and models, the report's own notes, and its win rates."""
    checks = [check for case in report.cases for check in case.walk()]
    verdicts = Counter[CaseStatus](c.status for c in checks if c.probability is not None)
    answered = [check for check in checks if check.model is not None]
    lines = [_tally("verdict", verdicts)] if verdicts else []
    if corrected := sum(check.corrected for check in checks):
        lines.append(f"{counted(corrected, 'correction')} in place of the judge's verdict")
    if questions := sum(check.probabilities is not None for check in checks):
        lines.append(f"{counted(questions, 'question')} answered")
    if answered:
        seconds = sum(check.seconds for check in answered)
        hits = counted(sum(check.cached for check in answered), "cache hit")
        lines.append(f"{seconds:.1f}s judging in a run of {report.seconds:.1f}s, {hits}")
    calibrations: dict[str | None, set[str | None]] = {}
    for check in answered:
        calibrations.setdefault(check.model, set()).add(check.calibration)
    for model, names in calibrations.items():
        lines.append(origin(str(model), ", ".join(sorted(filter(None, names)))))
    return [*lines, *report.notes, *(() if earlier is None else _wins(earlier, report))]


def nearest(report: Report) -> list[tuple[Case, CheckResult]]:
    """The verdicts nearest their threshold, which a small change is the likeliest to flip."""
    measured = (pair for pair in report.verdicts() if pair[1].margin is not None)
    return heapq.nsmallest(_NEAREST, measured, key=lambda pair: abs(pair[1].margin or 0))


def troubled(report: Report) -> list[Case]:
    """The cases that ran and did not pass, the worst first."""
    cases = [case for case in report.cases if case.status not in ("pass", "skip")]
    return sorted(cases, key=lambda case: WORST_FIRST.index(case.status))


def changes(comparison: Comparison) -> str:
    """One sentence on how a report differs from an earlier one."""
    return (
        f"Since the earlier report: {counted(len(comparison.flips), 'case')} flipped, "
        f"{len(comparison.added):,} new, {len(comparison.removed):,} gone"
    )


def _wins(earlier: Report, report: Report) -> list[str]:
    """The win rate over all checks, and for each check that several cases have."""
    rates = win_rates(earlier, report)
    shown = [name for place, name in enumerate(rates) if not place or rates[name].n > 1]
    return [
        f"Win rate against the earlier report, {shortened(one_line(name), 120)}: "
        f"{rates[name]:.0%} in {rates[name].n:,} of {counted(len(report.cases), 'case')}"
        for name in shown[: 1 if len(rates) == 2 else None]
    ]


def change(before: CheckResult, after: CheckResult) -> str:
    """Such as "pass 0.91 -> fail 0.32"."""
    return " -> ".join(
        check.status if check.score is None else f"{check.status} {check.score:.2f}"
        for check in (before, after)
    )


def _tally(noun: str, found: Counter[CaseStatus]) -> str:
    parts = [f"{found[status]:,} {_OUTCOMES[status]}" for status in WORST_FIRST if found[status]]
    return counted(found.total(), noun) + (f": {', '.join(parts)}" if parts else "")
