"""What a text is required to satisfy."""

import numbers
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeAlias, cast

from localjudge.values.data import is_blank
from localjudge.values.questions import YesNo, read_context

READY_CHECKS = (
    "faithful relevant matches_reference covers_reference cites_sources context_precision "
    "context_recall"
).split()


@dataclass(frozen=True)
class Criterion:
    """A predicate, sentence, rubric or question about a text, with optional definitions."""

    text: str
    satisfied_when: str | None = None
    not_satisfied_when: str | None = None
    threshold: float | None = None
    _: KW_ONLY
    expected: bool = True
    """``False`` requires that the text does not satisfy it, as ``does_not_satisfy`` does."""
    context: Sequence[str] | None = None
    """Which of "given", "sources" and "reference" to show. ``None``: the judge decides."""

    def __post_init__(self) -> None:
        if not isinstance(self.text, str):
            raise TypeError(
                f"A criterion is a string or a Criterion, not {reprlib.repr(self.text)}."
            )
        if is_blank(self.text):
            raise ValueError('A criterion may not be blank. Write one such as "is polite".')
        for name in ("satisfied_when", "not_satisfied_when"):
            if not isinstance(getattr(self, name), str | None):
                raise TypeError(f"{name} is a string, not {reprlib.repr(getattr(self, name))}.")
        if not isinstance(self.expected, bool):
            raise TypeError(f"expected is True or False, not {self.expected!r}.")
        object.__setattr__(self, "threshold", check_threshold(self.threshold))
        object.__setattr__(self, "context", read_context(self.context))

    def __str__(self) -> str:
        return self.text

    def to_question(self) -> YesNo:
        """The question that a model is asked: the criterion as written, with nothing added."""
        return YesNo(self.text, self.satisfied_when, self.not_satisfied_when, context=self.context)

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data. ``Criterion(**criterion.to_dict())`` gives an equal criterion."""
        fields = {name: value for name, value in vars(self).items() if name != "context"}
        return fields if self.context is None else fields | {"context": list(self.context)}


Criteria: TypeAlias = str | Criterion | Iterable[str | Criterion]


def read_criteria(*criteria: Criteria) -> tuple[Criterion, ...]:
    """Validate criteria, given one by one or in lists. There must be at least one."""
    items: list[Any] = []
    for entry in criteria:
        if isinstance(entry, str | bytes | Mapping) or not isinstance(entry, Iterable):
            items.append(entry)
        else:
            items.extend(sorted(entry, key=str) if isinstance(entry, set | frozenset) else entry)
    if not items:
        raise ValueError('There are no criteria. Pass at least one, such as "is polite".')
    return tuple(item if isinstance(item, Criterion) else Criterion(item) for item in items)


def names_ready_check(wording: str) -> bool:
    """Whether this can mean only a ready check. "faithful" and "relevant" are criteria too."""
    return "_" in wording and wording in READY_CHECKS


def check_threshold(threshold: object) -> float | None:
    """Validate a threshold. ``None`` means that it is not set."""
    if threshold is None:
        return None
    if isinstance(threshold, bool) or not isinstance(threshold, numbers.Real):
        raise TypeError(f"A threshold is a number such as 0.8, not {threshold!r}.")
    if not 0 < cast(float, threshold) <= 1:
        raise ValueError(f"A threshold is above 0 and at most 1, such as 0.8, not {threshold!r}.")
    return float(threshold)
