"""Lay examples side by side, so that the one-way layers read each shared part once."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from calibration.training.examples import Example
from localjudge.engine import Prompt

Tokenize = Callable[[str], Sequence[int]]

END = 1
"""T5's end-of-text token, which closes a shared part as well as a question."""


@dataclass(frozen=True)
class Lot:
    """Examples that one thread reads at once."""

    examples: list[Example]
    one_way: bool
    """Whether their shared parts are read without the questions in the lower layers."""


@dataclass(frozen=True)
class Pack:
    """Prompts in one sequence, in which a shared part sees itself and a question sees both."""

    prompts: list[Prompt]
    tokens: Tensor
    positions: Tensor
    sees: Tensor
    """For each token, the tokens that it attends to."""
    places: Tensor
    """For each prompt, where its tokens are in the sequence, padded to the longest."""

    @property
    def filled(self) -> Tensor:
        """Which of the places are no padding."""
        return self.places >= 0


def make_pack(examples: Iterable[Example], tokenize: Tokenize) -> Pack:
    """One sequence that holds every prompt of the examples."""
    prompts = _prompts(examples)
    tokens: list[int] = []
    positions: list[int] = []

    def add(text: str, start: int) -> Tensor:
        part = [*tokenize(text), END]
        tokens.extend(part)
        positions.extend(range(start, start + len(part)))
        return torch.arange(len(tokens) - len(part), len(tokens))

    texts = {text: add(text, 0) for text in dict.fromkeys(prompt.shared for prompt in prompts)}
    questions = [add(prompt.question, len(texts[prompt.shared])) for prompt in prompts]
    places = [torch.cat([texts[p.shared], q]) for p, q in zip(prompts, questions, strict=True)]
    sees = torch.zeros(len(tokens), len(tokens), dtype=torch.bool)
    for text in texts.values():
        sees[text[:, None], text] = True
    for question, whole in zip(questions, places, strict=True):
        sees[question[:, None], whole] = True
    padded = pad_sequence(places, batch_first=True, padding_value=-1)
    return Pack(prompts, torch.tensor(tokens), torch.tensor(positions), sees, padded)


def fill(
    examples: Iterable[Example], tokenize: Tokenize, room: int, one_way: bool
) -> Iterator[Lot]:
    """Lots that cost up to ``room``, of prompts about as long as each other."""
    groups: dict[object, list[Example]] = {}
    for example in examples:
        first = example.terms[0].prompt
        # Options make a question far longer than a criterion, which would be padded to match.
        key = (first.shared, len(tokenize(first.question)) // 36) if one_way else first
        groups.setdefault(key, []).append(example)
    joined: list[Example] = []
    for group in sorted(
        groups.values(), key=lambda group: max(_length(p, tokenize) for p in _prompts(group))
    ):
        if joined and _cost(joined + group, tokenize, one_way) > room:
            yield Lot(joined, one_way)
            joined = []
        joined += group
    if joined:
        yield Lot(joined, one_way)


def _cost(examples: Iterable[Example], tokenize: Tokenize, one_way: bool) -> int:
    """The work that a lot takes, in tokens through the upper third of the encoder."""
    prompts = _prompts(examples)
    upper = len(prompts) * max(_length(prompt, tokenize) for prompt in prompts)
    parts = [*{prompt.shared for prompt in prompts}, *(prompt.question for prompt in prompts)]
    lower = sum(len(tokenize(part)) + 1 for part in parts) if one_way else upper
    return lower * 3 // 2 + upper


def _length(prompt: Prompt, tokenize: Tokenize) -> int:
    return len(tokenize(prompt.shared)) + len(tokenize(prompt.question)) + 2


def _prompts(examples: Iterable[Example]) -> list[Prompt]:
    return list(dict.fromkeys(term.prompt for example in examples for term in example.terms))
