"""Read a long text in windows, at a cost linear in its length, and come to one answer."""

import math
from collections.abc import Callable, Sequence
from statistics import fmean

from localjudge.calibration import yes_no_answer
from localjudge.readout.patterns.routes import Scope
from localjudge.values.answers import RawLogits, YesNoAnswer

WHOLE_TEXT = 320
"""A text up to this many tokens is read in one pass."""
WINDOW = 160
SEARCH_PENALTY = 0.3
"""Log-odds for each e-fold of windows: the best of many readings is high by chance alone."""


def pool_yes_no(windows: Sequence[str], scope: Scope, odds: Callable[[str], float]) -> YesNoAnswer:
    """Find the windows that decide a criterion, and read them again side by side."""
    if scope in (Scope.START, Scope.END):
        window = windows[0 if scope is Scope.START else -1]
        return yes_no_answer(
            RawLogits((odds(window),), "direct"), explanation=f"Read {scope.value} of the text."
        )
    readings = [odds(window) for window in windows]
    explanation = f"Read in {len(windows)} windows"
    if scope is Scope.WHOLE:
        return yes_no_answer(
            RawLogits((fmean(readings),), "windows"), explanation=f"{explanation}, averaged."
        )
    # One window that says yes decides "some part"; one that says no decides "every part".
    sign = 1 if scope is Scope.SOME else -1
    ranked = sorted(range(len(windows)), key=lambda number: -sign * readings[number])
    # Together, two windows can meet "mentions the price and the date" where neither does alone.
    together = odds("\n".join(windows[number] for number in sorted(ranked[:2])))
    pooled = (readings[ranked[0]] + together) / 2
    if scope is Scope.SOME:
        pooled -= SEARCH_PENALTY * math.log(len(windows))
    excerpt = " ".join(windows[ranked[0]].split())[:80]
    explanation += f"; window {ranked[0] + 1} weighed most ({excerpt!r}...)."
    return yes_no_answer(RawLogits((pooled,), "windows"), explanation=explanation)
