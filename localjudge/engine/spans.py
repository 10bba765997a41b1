"""Prompts whose every token has a role, and the protocol of a runtime that reads them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Protocol, TypeAlias


class Role(IntEnum):
    """What a token is part of. It is added to the token's embedding, so no text can forge it."""

    PROMPT = 0
    SOURCES = 1
    GIVEN = 2
    REFERENCE = 3
    TEXT = 4
    ASKED = 5


Spans: TypeAlias = tuple[tuple[Role, str], ...]


@dataclass(frozen=True)
class Question:
    """What follows a shared part, and the first words of its possible answers."""

    spans: Spans
    labels: tuple[str, ...]


@dataclass(frozen=True)
class Reply:
    """The model's reply to one question."""

    logits: tuple[float, ...]
    """For each label, its log-probability given that the answer is one of them."""
    features: tuple[float, ...] = field(default=(), repr=False)


class SpanRuntime(Protocol):
    """Safe under threads. A reply never depends on what is asked before it or beside it."""

    def tokenize(self, text: str) -> Sequence[int]:
        """The tokens of plain text."""

    def can_read(self, character: str) -> bool:
        """Whether the vocabulary can spell this character."""

    def read_apart(
        self, shared: Spans, questions: Sequence[Question], features: bool
    ) -> list[Reply]:
        """Read the shared part once. It does not see the questions."""

    def read_jointly(
        self, shared: Spans, questions: Sequence[Question], features: bool
    ) -> list[Reply]:
        """Read the shared part anew for each question, which is slower and a little better."""

    def write(self, prompts: Sequence[tuple[Spans, Spans]], most: int) -> list[str | None]:
        """The likeliest text after each prompt, or ``None`` if it runs to over ``most`` tokens."""
