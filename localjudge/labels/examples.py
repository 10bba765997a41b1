"""A labelled example, and a set of them."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from localjudge.calibration import criterion_key
from localjudge.judging.results import as_text
from localjudge.values.questions import Choice, Question, Score
from localjudge.values.state import State


@dataclass(frozen=True)
class Example:
    """A text, a question about it, and the right answer."""

    state: State
    question: Question
    label: int
    """1 for yes and 0 for no, to the wording as written; or the index of an option or level."""
    group: str
    """Examples that share a group are never split up, nor counted as independent."""
    where: str
    """The file and the row, for messages."""
    criterion: str
    """What a calibration files the question under."""
    key: str
    """The same for examples with the same text, context and question."""

    def answer_name(self, index: int) -> str:
        """A label or an answer in words."""
        if isinstance(self.question, Choice):
            return list(self.question.options)[index]
        if isinstance(self.question, Score):
            return as_text(self.question.levels[index])
        return "yes" if index else "no"


@dataclass(frozen=True)
class Labels:
    """The examples of one file or list."""

    name: str
    examples: tuple[Example, ...] = field(repr=False)
    notes: tuple[str, ...] = ()
    """What was passed over or is in doubt, such as rows that have no label yet."""

    def __len__(self) -> int:
        return len(self.examples)

    def __iter__(self) -> Iterator[Example]:
        return iter(self.examples)


def state_key(state: State) -> str:
    """A hash of a text and its context. White space around the text does not count."""
    text = state.text.strip() if isinstance(state.text, str) else state.text
    return _hash(ascii((text, state.given, state.sources)))


def example_key(state: str, criterion: str) -> str:
    """A hash of a ``state_key`` and a ``criterion_key``."""
    return _hash(state + criterion)


def key_of(state: State, question: Question) -> str:
    """The key that an example of this state and question would have."""
    return example_key(state_key(state), criterion_key(question))


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:24]
