"""How far a run is, and how long the rest will take."""

import time
from collections.abc import Callable
from datetime import timedelta
from typing import TextIO

from localjudge.judging.message import one_line
from localjudge.reports import Case

# A terminal's line is redrawn, while every line stays in a log.
_SECONDS_APART = {True: 0.1, False: 10.0}
_NAMED_CASES = 20


class Progress:
    """Call it with each finished case. It names the first that do not pass as they come."""

    def __init__(
        self, total: int, stream: TextIO, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.done = 0
        self._total = total
        self._stream = stream
        self._clock = clock
        self._on_terminal = stream.isatty()
        self._troubled = 0
        self._judged = 0
        self._first_at = 0.0
        self._shown_at = clock()
        self._width = 0
        self._show(self._line(self._shown_at))

    def __call__(self, case: Case, judged: bool) -> None:
        now = self._clock()
        self.done += 1
        self._judged += judged
        if judged and self._judged == 1:
            self._first_at = now
        if case.status != "pass":
            self._troubled += 1
            if self._troubled <= _NAMED_CASES:
                self.clear()
                print(
                    f"{case.status.upper():<5} {one_line(case.id)}", file=self._stream, flush=True
                )
        if self.done < self._total and now - self._shown_at >= _SECONDS_APART[self._on_terminal]:
            self._shown_at = now
            self._show(self._line(now))

    def clear(self) -> None:
        """Take the line off the terminal."""
        if self._width:
            print(f"\r{' ' * self._width}\r", end="", file=self._stream, flush=True)
            self._width = 0

    def _line(self, now: float) -> str:
        line = f"{self.done:,} of {self._total:,} cases done"
        if self._troubled:
            line += f", {self._troubled:,} did not pass"
        # The first case also loads the model, and resumed cases take no time, so neither counts.
        if self._judged > 1:
            left = (now - self._first_at) / (self._judged - 1) * (self._total - self.done)
            line += f", about {timedelta(seconds=round(left))} left"
        return line

    def _show(self, line: str) -> None:
        self.clear()
        print(line, end="" if self._on_terminal else "\n", file=self._stream, flush=True)
        self._width = len(line) if self._on_terminal else 0
