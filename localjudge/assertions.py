"""The public names of assertions, which raise ``AssertionError`` when a text fails."""

from localjudge.judging.assertion import Assertion, JudgeAssertionError, SoftAssertions
from localjudge.judging.judge import Judge

__all__ = ["Assertion", "Judge", "JudgeAssertionError", "SoftAssertions"]
