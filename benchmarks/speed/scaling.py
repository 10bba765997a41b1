"""Time and peak memory for ten times the text, the criteria and the rows."""

import re
from argparse import Namespace

from benchmarks.speed.ours import OursInBatch, peak_megabytes
from benchmarks.speed.tables import print_table, ratio, seconds, spread
from benchmarks.speed.timing import Run, started
from benchmarks.speed.workloads import HANDBOOK, SHORT

Rows = list[dict[str, object]]

_FORMS = ("mentions {}", "asks about {}", "apologises for {}", "explains {}")
_TOPICS = (
    *("a refund", "a delay", "the guarantee", "a delivery charge", "a missing part"),
    *("the assembly", "a gift card", "a cancellation", "an invoice", "a price change"),
)


def _text(times: int) -> tuple[str, Rows]:
    words = re.findall(r"\S+\s*", HANDBOOK)
    words = words[: len(words) // 10 * times]
    return f"{len(words):,} words", [{"text": "".join(words), "criteria": ["mentions a deposit"]}]


def _criteria(times: int) -> tuple[str, Rows]:
    criteria = [form.format(topic) for topic in _TOPICS[:times] for form in _FORMS]
    return f"{len(criteria)} criteria", [{"text": SHORT.text, "criteria": criteria}]


def _rows(times: int) -> tuple[str, Rows]:
    texts = [f"About order {4100 + number}: {SHORT.text}" for number in range(4 * times)]
    return f"{len(texts)} rows", [{"text": text, "criteria": SHORT.criteria} for text in texts]


def scaling(options: Namespace, repeats: int) -> None:
    """Time and peak memory for ten times the text, the criteria and the rows."""
    print_table(
        f"{options.model}: ten times the work",
        ("From", "To", "n", "Seconds", "Then", "Time ratio", "Peak MB", "Then", "Memory ratio"),
        (_line(options.model, make(1), make(10), repeats) for make in (_text, _criteria, _rows)),
    )
    print("\nEach run has its own process. Loading is in its peak, and not in its time.")


def _line(
    model: str, small: tuple[str, Rows], large: tuple[str, Rows], repeats: int
) -> tuple[object, ...]:
    rounds = [(*_measure(model, small[1]), *_measure(model, large[1])) for _ in range(repeats)]
    before, low, after, high = zip(*rounds, strict=True)
    times = seconds(before), seconds(after), ratio(after, before, ".1f")
    growth = spread(b / a for a, b in zip(low, high, strict=True))
    return small[0], large[0], repeats, *times, spread(low, ",.0f"), spread(high, ",.0f"), growth


def _measure(model: str, rows: Rows) -> tuple[Run, float]:
    with started(OursInBatch, model) as ours:
        return ours.time(rows), ours.call(peak_megabytes)
