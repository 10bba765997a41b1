"""Assertions: a text, its context and then its criteria, raised at once or at a block's end."""

import reprlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from types import TracebackType
from typing import Any, Self

from localjudge import hooks
from localjudge.judging.events import notify
from localjudge.judging.message import failure_message
from localjudge.values.criteria import Criteria, Criterion, check_threshold, read_criteria
from localjudge.values.images import read_images
from localjudge.values.state import State, make_state, read_reference, read_sources
from localjudge.values.verdicts import Judgment

__tracebackhide__ = True


EARLIER_FAILURES = "Before this error,"
"""How the note starts that an error carries out of a block in which assertions had failed."""


class JudgeAssertionError(AssertionError):
    """A text was judged, and failed. ``judgments`` holds every verdict."""

    judgments: tuple[Judgment, ...]

    def __init__(self, message: str, judgments: Sequence[Judgment] = ()) -> None:
        super().__init__(message)
        self.judgments = tuple(judgments)


class Assertion(hooks.Pending):
    """Add context with ``given``, ``based_on``, ``against`` and ``about``. ``satisfies`` judges."""

    def __init__(
        self,
        evaluate: Callable[..., Judgment],
        state: State,
        description: str | None,
        threshold: float | None,
        metadata: Mapping[str, Any] | None,
        on_failure: Callable[[Judgment], None] | None = None,
        *,
        reasoning: bool = False,
    ) -> None:
        self._reasoning = reasoning
        self._evaluate = evaluate
        self._state = state
        self._description = description
        self._threshold = check_threshold(threshold)
        self._metadata = metadata
        self._on_failure = on_failure
        self._judgments: list[Judgment] = []
        self._finished = False
        self._refused = False
        if on_failure is None:  # A block of soft assertions looks after its own.
            notify(self)

    def __repr__(self) -> str:
        return f"assert_that({reprlib.repr(self._state.text)})"

    def __bool__(self) -> bool:
        """So that ``assert judge.assert_that(text)`` cannot pass with nothing judged."""
        if not self._judgments:
            self._refused = True
            raise TypeError("Nothing has been judged. End the chain with .satisfies(...).")
        return all(self._judgments)

    @property
    def finished(self) -> bool:
        """Whether the chain has reached ``satisfies`` or ``does_not_satisfy``."""
        return self._finished

    @property
    def judgments(self) -> tuple[Judgment, ...]:
        """One judgment for each ``satisfies`` and ``does_not_satisfy`` so far."""
        return tuple(self._judgments)

    def given(self, given: object) -> Self:
        """Add what the text replies to: a string, or a list of messages."""
        with self._adding("given"):
            if self._state.given is not None:
                raise ValueError(
                    "given() was called twice. Pass the whole conversation as one list."
                )
            told = make_state(None, given, reasoning=self._reasoning)
            warnings = self._state.warnings + told.warnings
            self._state = replace(self._state, given=told.given, warnings=warnings)
        return self

    def based_on(self, *sources: object) -> Self:
        """Add sources, one by one or in lists. With none, the text rests on no source."""
        passages = list(self._state.sources or ())
        with self._adding("based_on"):
            for entry in sources:
                if (more := read_sources(entry)) is None:
                    raise TypeError(
                        "based_on() got None. If no sources were found, pass an empty list."
                    )
                passages += more
        self._state = replace(self._state, sources=tuple(passages))
        return self

    def against(self, reference: object) -> Self:
        """Add an expected answer."""
        with self._adding("against"):
            if reference is None:
                raise TypeError("against() got None. Pass the expected answer.")
            if self._state.reference is not None:
                raise ValueError("against() was called twice. Pass one expected answer.")
            self._state = replace(self._state, reference=read_reference(reference))
        return self

    def about(self, *images: object) -> Self:
        """Add images, one by one or in lists: paths, bytes, data URLs or Pillow images."""
        with self._adding("about"):
            more = [image for entry in images for image in read_images(entry)]
            if not more or any(entry is None for entry in images):
                raise TypeError("about() got no image. Pass a path, bytes or a Pillow image.")
            self._state = replace(self._state, images=(*self._state.images, *more))
        return self

    def satisfies(self, *criteria: Criteria, threshold: float | None = None) -> Self:
        """Require P(yes) >= threshold for each criterion."""
        self._finished = True
        return self._require(read_criteria(*criteria), threshold)

    def does_not_satisfy(self, *criteria: Criteria, threshold: float | None = None) -> Self:
        """Require 1 - P(yes) >= threshold for each criterion."""
        self._finished = True
        turned = [replace(item, expected=not item.expected) for item in read_criteria(*criteria)]
        return self._require(turned, threshold)

    def _loose_end(self) -> str | None:
        if self._finished or self._refused:
            return None
        return (
            f"{self!r} never reached its criteria, so nothing was judged. "
            "End it with .satisfies(...) or .does_not_satisfy(...)."
        )

    def _require(self, criteria: Sequence[Criterion], threshold: float | None) -> Self:
        judgment = self._evaluate(
            self._state,
            criteria,
            threshold=self._threshold if threshold is None else threshold,
            description=self._description,
            metadata=self._metadata,
        )
        self._judgments.append(judgment)
        if not judgment.passed:
            if self._on_failure is None:
                raise JudgeAssertionError(failure_message(judgment), [judgment])
            self._on_failure(judgment)
        return self

    @contextmanager
    def _adding(self, method: str) -> Iterator[None]:
        if self._finished:
            raise ValueError(
                f"{method}() came after the criteria, which were judged without it. "
                "Call it before satisfies() and does_not_satisfy()."
            )
        try:
            yield
        except Exception:
            self._refused = True
            raise


class SoftAssertions:
    """A ``with`` block whose assertions all run. Not being able to judge still raises at once."""

    def __init__(self, evaluate: Callable[..., Judgment]) -> None:
        self._evaluate = evaluate
        self._open = False
        self._assertions: list[Assertion] = []
        self._failures: list[Judgment] = []

    def __enter__(self) -> Self:
        if self._open:
            raise ValueError("This block is already open. Nest a new judge.soft_assertions().")
        self._open = True
        self._assertions, self._failures = [], []
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._open = False
        if error is not None:
            if self._failures:
                error.add_note(f"{EARLIER_FAILURES} {self._message()}")
        elif self._failures:
            raise JudgeAssertionError(self._message(), self._failures)
        elif not all(assertion.finished for assertion in self._assertions):
            raise ValueError("An assertion in this block has no criteria. Add .satisfies(...).")

    def assert_that(
        self,
        text: object,
        description: str | None = None,
        *,
        threshold: float | None = None,
        metadata: Mapping[str, Any] | None = None,
        reasoning: bool = False,
    ) -> Assertion:
        """Start an assertion whose failures are raised at the end of the block."""
        if not self._open:
            raise ValueError("Soft assertions need `with judge.soft_assertions() as soft:`.")
        state = make_state(text, reasoning=reasoning)
        assertion = Assertion(
            self._evaluate,
            state,
            description,
            threshold,
            metadata,
            self._gather,
            reasoning=reasoning,
        )
        self._assertions.append(assertion)
        return assertion

    def _gather(self, judgment: Judgment) -> None:
        if not self._open:
            # The block has ended, so nothing else would raise this failure.
            raise JudgeAssertionError(failure_message(judgment), [judgment])
        self._failures.append(judgment)

    def _message(self) -> str:
        count = len(self._failures)
        parts = [f"{i}) {failure_message(item)}" for i, item in enumerate(self._failures, 1)]
        return "\n\n".join([f"{count} soft assertion{'s' * (count > 1)} failed.", *parts])
