"""The words put to the model."""

from collections.abc import Sequence
from dataclasses import dataclass

from localjudge.engine import Kind, Prompt
from localjudge.readout.patterns.criteria import ParsedCriterion
from localjudge.readout.patterns.grammar import base_form

YES_NO = (("yes", "Yes"), ("no", "No"))
LETTERS = "ABCDEFGHIJKL"
SUPPORTED, UNSUPPORTED, CONTRADICTED = range(3)


@dataclass(frozen=True)
class View:
    """The parts of a state that one prompt shows."""

    text: str
    given: str = ""
    """Lines that each name their speaker."""
    sources: str = ""


@dataclass(frozen=True)
class Prompts:
    """Builds the prompts for one kind of model."""

    kind: Kind
    noun: str
    """What the judged text is called: "reply" or "text"."""

    def yes_no(self, view: View, parsed: ParsedCriterion, yes: str = "", no: str = "") -> Prompt:
        """Ask the positive form of a criterion."""
        lines = [
            *([f"Answer yes if: {yes.rstrip('.')}."] if yes else []),
            *([f"Answer no if: {no.rstrip('.')}."] if no else []),
            f"Question: {self.question(parsed)}",
            "Answer with one word, yes or no." if self.kind == "chat" else "Yes or no?",
        ]
        return Prompt(self._shared(view), "\n".join(lines), YES_NO)

    def lettered(self, view: View, instructions: str, options: Sequence[str]) -> Prompt:
        """Ask for one of several options or levels, by its letter."""
        # After "(A) ...", Flan would start its answer with the bracket.
        letters = LETTERS[: len(options)]
        lines = [
            f"Question: {instructions}",
            *(f"{letter}. {option}" for letter, option in zip(letters, options, strict=True)),
            "Answer with the letter alone." if self.kind == "chat" else "Answer:",
        ]
        return Prompt(self._shared(view), "\n".join(lines), tuple((c,) for c in letters))

    def claim(self, passages: str, given: str, claim: str) -> Prompt:
        """Ask whether passages support a sentence, leave it open or contradict it."""
        shared = "\n".join(filter(None, [self._block(passages), self._block(given)])) + "\n"
        claim = self._block(claim).replace('"', "'")
        if self.kind == "chat":
            question = f'Can we conclude from the above that "{claim}"?\nAnswer yes, maybe or no.'
            return Prompt(shared, question, (YES_NO[0], ("maybe", "Maybe"), YES_NO[1]))
        # The form in which Flan was taught entailment.
        question = (
            f'Based on the paragraph above can we conclude that "{claim}"? '
            "Yes, No, or It's impossible to say?"
        )
        return Prompt(shared, question, (YES_NO[0], ("It",), YES_NO[1]))

    def relevance(self, passage: str, question: str) -> Prompt:
        """Ask whether a passage of a long context bears on a question."""
        parsed = ParsedCriterion(
            f"says something that helps to decide this: {question}", False, "predicate"
        )
        return Prompts(self.kind, "text").yes_no(View(passage), parsed)

    def question(self, parsed: ParsedCriterion) -> str:
        """The positive form of a criterion as a question."""
        if parsed.form == "question":
            return parsed.positive if "?" in parsed.positive else f"{parsed.positive}?"
        if parsed.form == "sentence":
            return f"Is this true of the {self.noun}: {parsed.positive}?"
        words = parsed.positive.split(" ")
        at = next((i for i, word in enumerate(words) if base_form(word)), 0)
        if words[at] == "is":
            return f"Is the {self.noun} {' '.join(words[:at] + words[at + 1 :])}?"
        words[at] = base_form(words[at]) or words[at]
        return f"Does the {self.noun} {' '.join(words)}?"

    def _shared(self, view: View) -> str:
        # The text cannot close its own quotation marks and go on as if it were the prompt.
        text = self._block(view.text).replace('"', "'")
        parts = [
            f"Sources: {self._block(view.sources)}" if view.sources else "",
            self._block(view.given),
            f'{self.noun.capitalize()}: "{text}"',
        ]
        return "\n".join(filter(None, parts)) + "\n\n"

    def _block(self, text: str) -> str:
        lines = [line.strip() for line in text.splitlines() if line.strip()]
        if self.kind == "chat":
            return "\n".join(lines)
        # T5 reads a line break as a space, which would run the items of a list together.
        ended = [line + ";" if line[-1].isalnum() else line for line in lines[:-1]]
        return " ".join(ended + lines[-1:])
