import math

import pytest

from localjudge.engine import LabelLogits
from localjudge.readout.patterns.reader import Reader
from localjudge.values.questions import YesNo
from localjudge.values.state import make_state


class RuleEngine:
    """An engine with a token for each word, which picks the label that ``rule(prompt)`` names."""

    kind = "encoder-decoder"
    max_tokens = 1023

    def __init__(self, rule=lambda prompt: 0, mass=1.0):
        self.rule, self.mass, self.prompts = rule, mass, []

    def tokenize(self, text):
        return [0] * len(text.split())

    def can_read(self, character):
        return ord(character) < 0x250 and character not in "{}<\\~^`"

    def read(self, prompt):
        self.prompts.append(prompt)
        chosen, count = self.rule(prompt), len(prompt.labels)
        shares = [0.95 if label == chosen else 0.05 / (count - 1) for label in range(count)]
        tokens = len(self.tokenize(prompt.shared + prompt.question))
        return LabelLogits(tuple(math.log(share * self.mass) for share in shares), tokens)

    def answer(self, text, question, given=None, sources=None, boundary=None):
        question = YesNo(question) if isinstance(question, str) else question
        return Reader(self, make_state(text, given, sources), boundary).read(question)

    def odds(self, *arguments, **context):
        """The log-odds of the criterion as it is written."""
        raw = self.answer(*arguments, **context).raw
        return -raw.logits[0] if raw.negated else raw.logits[0]


@pytest.fixture
def engine():
    return RuleEngine


@pytest.fixture
def filler():
    """``filler(n)``: n different sentences of nine words, none of which matters."""
    return lambda count: [f"Shelf {n} in the hall was dusted that morning." for n in range(count)]
