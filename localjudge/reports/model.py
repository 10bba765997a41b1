"""What every report is made from: a run's cases, each with a tree of results."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, field, replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Literal, TypeAlias

from localjudge.judging.results import CheckResult, Subject
from localjudge.values.errors import JudgeError
from localjudge.values.images import preview_url, read_images
from localjudge.values.sharing import Linker
from localjudge.values.state import Message, State
from localjudge.values.verdicts import Judgment, Status

if TYPE_CHECKING:
    from localjudge.statistics import Estimate

CaseStatus: TypeAlias = Literal["pass", "fail", "abstain", "error", "skip"]

_Path = tuple[tuple[str, int | None, int], ...]

_link: Linker[Message] = Linker(lambda messages, start: (m.to_dict() for m in messages[start:]))

ALL_CHECKS = "all checks"
WORST_FIRST: tuple[CaseStatus, ...] = ("error", "fail", "abstain", "skip", "pass")


@dataclass(frozen=True)
class Case:
    """A test, a case of a suite, or a row of a file."""

    id: str
    status: CaseStatus
    checks: tuple[CheckResult, ...] = ()
    _: KW_ONLY
    message: str | None = None
    """Why it did not pass, where its checks may not say: a test's failure, a row's error."""
    seconds: float = 0.0
    subject: Subject | None = None

    def walk(self) -> Iterator[CheckResult]:
        """Every check, a parent before its sub-checks, each with its subject filled in."""
        return _walk(self.checks, self.subject)

    def verdicts(self) -> Iterator[CheckResult]:
        """The criteria that a model gave a probability, each with its subject filled in."""
        return (check for check in self.walk() if check.probability is not None)


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


@dataclass(frozen=True)
class Report:
    """The outcome of one run of pytest or of a suite."""

    title: str
    cases: tuple[Case, ...]
    _: KW_ONLY
    seconds: float = 0.0
    created: str = field(default_factory=_now)
    notes: tuple[str, ...] = ()
    """Sentences about the whole run, such as that it was interrupted or missed its pass rate."""

    def counts(self) -> dict[CaseStatus, int]:
        """The number of cases of each status, the worst first."""
        found = Counter(case.status for case in self.cases)
        return {status: found[status] for status in WORST_FIRST}

    def verdicts(self) -> Iterator[tuple[Case, CheckResult]]:
        """Every criterion that a model gave a probability, with its case and its subject."""
        return ((case, check) for case in self.cases for check in case.verdicts())


def subject_of(state: State) -> Subject:
    """A state as plain data, which shares its messages with those of earlier turns."""
    given = state.given
    turns = (_link(given).messages() if given else ()) if isinstance(given, tuple) else given
    images = tuple(
        {"key": image.key, "preview": preview_url(image)}
        | ({"path": image.path} if image.path else {})
        for image in state.images
    )
    return Subject(state.text, turns, state.sources, state.reference, images)


def image_files(subject: Subject) -> list[str]:
    """For each image its file, or its preview if no file holds it any more."""

    def file(image: dict[str, str]) -> str:
        with suppress(KeyError, ValueError, JudgeError):
            if read_images(image["path"])[0].key == image["key"]:
                return image["path"]
        return image.get("preview", "")

    return list(map(file, subject.images))


def reported(result: CheckResult, state: State | None = None) -> CheckResult:
    """A result as a report keeps it: plain data, with each criterion under its own wording."""
    state = result.state or state
    subject = result.subject if state is None else subject_of(state)
    kept = replace(
        result,
        name=result.criterion,
        reasoning=result.reasoning or None,
        checks=tuple(map(reported, result.checks)),
        parts=tuple(map(reported, result.parts)),
        subject=None if result.renamed else subject,
        verdict=None,
        state=None,
        error=None,
    )
    if result.renamed:
        return CheckResult(result.name, result.status, checks=(kept,), subject=subject)
    return kept


def reported_judgment(judgment: Judgment) -> tuple[CheckResult, ...]:
    """One result for each verdict, under the judgment's description if it has one."""
    results = tuple(map(CheckResult.from_verdict, judgment.verdicts))
    if judgment.description is not None:
        results = (CheckResult(judgment.description, judgment.status, checks=results),)
    return tuple(reported(result, judgment.state) for result in results)


def reported_conversation(
    name: str, messages: tuple[Message, ...], results: Iterable[CheckResult]
) -> CheckResult:
    """A conversation with its results. Those on one message have its index as their ``turn``."""
    below = tuple(results)
    status: Status = min((result.status for result in below), key=WORST_FIRST.index, default="pass")
    subject = subject_of(State(None, messages))
    return CheckResult(name, status, checks=below, kind="conversation", subject=subject)


def _walk(checks: Iterable[CheckResult], subject: Subject | None) -> Iterator[CheckResult]:
    for check in checks:
        yield check if check.subject or not subject else replace(check, subject=subject)
        yield from _walk(check.checks, check.subject or subject)


@dataclass(frozen=True)
class Flip:
    """A case whose status changed, or in which that of a check did."""

    before: Case
    after: Case
    checks: tuple[tuple[CheckResult, CheckResult], ...]
    """Each check that changed, as it was and as it is."""


@dataclass(frozen=True)
class Comparison:
    """The flips, and the ids of the cases that only one of the reports has."""

    flips: tuple[Flip, ...]
    added: tuple[str, ...]
    removed: tuple[str, ...]


def compare(earlier: Report, report: Report) -> Comparison:
    """Match cases by id and checks by name. Those that share one are matched in order.

    ``assets/compare.js`` has the same rules.
    """
    before, after = _cases(earlier), _cases(report)
    flips = []
    for key, case in after.items():
        if (old := before.get(key)) is None:
            continue
        known = dict(_checks(old.checks))
        changed = tuple(
            (known[path], check)
            for path, check in _checks(case.checks)
            if path in known and known[path].status != check.status
        )
        if changed or old.status != case.status:
            flips.append(Flip(old, case, changed))
    return Comparison(
        tuple(flips),
        added=tuple(case.id for key, case in after.items() if key not in before),
        removed=tuple(case.id for key, case in before.items() if key not in after),
    )


def win_rates(earlier: Report, report: Report) -> "dict[str, Estimate]":
    """The share of cases in which ``report`` scores higher, a tie counting half, with its interval.

    There is one for each outermost check by its name, after one for "all checks", in which a
    case goes to the run that wins more of them. A check counts only where both runs gave it a
    score, with the same model and calibration.
    """
    from localjudge.statistics import Estimate, upper_bound

    before = _cases(earlier)
    wins: dict[str, list[float]] = defaultdict(list, {ALL_CHECKS: []})
    for key, case in _cases(report).items():
        old = dict(_checks(before[key].checks)) if key in before else {}
        leads: dict[str, int] = defaultdict(int)
        for path, check in _checks(case.checks):
            if len(path) == 1 and path in old and (lead := _lead(old[path], check)) is not None:
                leads[check.title] += lead
        for name, lead in [(ALL_CHECKS, sum(leads.values())), *leads.items()] if leads else ():
            wins[name].append(0.5 if lead == 0 else float(lead > 0))

    def estimate(won: float, n: int) -> Estimate:
        low, high = (upper_bound(math.ceil(k), n, 0.025) for k in (n - won, won))
        return Estimate(won / n, 1 - low, high, n)

    return {name: estimate(sum(found), len(found)) for name, found in wins.items() if found}


def mismatched(earlier: Report, report: Report) -> list[str]:
    """The ids that stand for another question in each run, as when a row without one has moved."""
    before = _cases(earlier)
    pairs = ((before.get(key, case), case) for key, case in _cases(report).items())
    return [new.id for old, new in pairs if _asked(old) != _asked(new)]


def _asked(case: Case) -> list[object]:
    """The user's turns alone, since two runs may be there to compare system prompts."""
    given = case.subject.given if case.subject else None
    if isinstance(given, str):
        return [given]
    return [turn.get("content") for turn in given or () if turn.get("role") == "user"]


def _lead(old: CheckResult, new: CheckResult) -> int | None:
    was, now = _score(old), _score(new)
    # What a rule or a correction decided is 0 or 1, whichever the judge.
    judges = [
        {
            (c.model, c.calibration)
            for c in check.walk()
            if c.model and 1e-9 < (c.score or 0) < 1 - 1e-9
        }
        for check in (old, new)
    ]
    if was is None or now is None or (all(judges) and judges[0] != judges[1]):
        return None
    return (now > was) - (now < was)


def _score(check: CheckResult) -> float | None:
    if check.status not in ("pass", "fail"):
        return None
    # A criterion that was given a name stands alone below that name.
    return (
        _score(check.checks[0]) if check.score is None and len(check.checks) == 1 else check.score
    )


def _cases(report: Report) -> dict[tuple[str, int], Case]:
    seen: Counter[str] = Counter()
    cases = {}
    for case in report.cases:
        seen[case.id] += 1
        cases[case.id, seen[case.id]] = case
    return cases


def _checks(
    checks: Iterable[CheckResult], above: _Path = ()
) -> Iterator[tuple[_Path, CheckResult]]:
    seen: Counter[tuple[str, int | None]] = Counter()
    for check in checks:
        name = check.title, check.turn
        seen[name] += 1
        path = (*above, (*name, seen[name]))
        yield path, check
        yield from _checks(check.checks, path)
