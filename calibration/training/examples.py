"""Turn labelled rows into the very prompts that the readout would put to the model."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from tokenizers import Tokenizer

from calibration.rows import Row
from localjudge import JudgeError
from localjudge.engine import Kind, LabelLogits, Prompt
from localjudge.readout.patterns import Reader
from localjudge.readout.patterns.criteria import parse
from localjudge.readout.patterns.prompts import CONTRADICTED, SUPPORTED, describe
from localjudge.readout.patterns.routes import relation
from localjudge.values.questions import Choice, Question, Score, YesNo

CLAIM_LABELS = ("supported", "unsupported", "contradicted")


@dataclass(frozen=True)
class Term:
    """One prompt's log-odds of one label, with a sign."""

    prompt: Prompt
    label: int
    sign: int = 1


@dataclass(frozen=True)
class Example:
    """Says whether all of its terms hold. When they do not, it does not say which one fails."""

    terms: tuple[Term, ...]
    holds: bool
    task: str


class Recorder:
    """An engine that tokenizes as the model does, and notes each prompt in place of running it."""

    kind: Kind = "encoder-decoder"
    max_tokens = 1023

    def __init__(self, folder: Path) -> None:
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokens = cache(
            lambda text: (
                self._tokenizer.encode(" ".join(text.split()), add_special_tokens=False).ids
            )
        )
        self._unknown = self._tokenizer.token_to_id("<unk>")
        self.prompts: list[Prompt] = []

    def tokenize(self, text: str) -> list[int]:
        """The tokens of plain text."""
        return list(self._tokens(text))

    def can_read(self, character: str) -> bool:
        """Whether the vocabulary can spell this character."""
        return self._unknown not in self.tokenize(character)

    def read(self, prompt: Prompt) -> LabelLogits:
        """Note the prompt."""
        self.prompts.append(prompt)
        return LabelLogits((-1.0,) * len(prompt.labels), 0)

    def ask(self, row: Row, question: Question) -> list[Prompt]:
        """The prompts of one question."""
        self.prompts = []
        Reader(self, row.state).read(question)
        return self.prompts


def make_examples(rows: Sequence[Row], recorder: Recorder) -> tuple[list[Example], Counter[str]]:
    """Distinct examples, and by task the number of rows that gave none."""
    examples: dict[Example, None] = {}
    unused: Counter[str] = Counter()
    for row in rows:
        try:
            found = list(_examples(row, recorder))
        except JudgeError:
            found = []
        unused[row.fields["task"]] += not found
        examples.update(dict.fromkeys(found))
    return list(examples), +unused


def _examples(row: Row, recorder: Recorder) -> Iterator[Example]:
    question, task = row.question, row.fields["task"]
    if task == "claims":
        prompts = recorder.ask(row, YesNo("is supported by the sources"))
        if len(prompts) == 1:
            yield Example((Term(prompts[0], CLAIM_LABELS.index(row.fields["label"])),), True, task)
    elif isinstance(question, Score):
        for prompt in recorder.ask(row, question)[:1]:
            yield Example((Term(prompt, row.label),), True, "score")
    elif isinstance(question, Choice):
        right = describe(question.options)[row.fields["label"]]
        # Of a tournament's prompts, the heat that holds the right option.
        for prompt in recorder.ask(row, question):
            options = prompt.question.splitlines()[1:-1]
            if places := [n for n, option in enumerate(options) if option[3:] == right]:
                yield Example((Term(prompt, places[0]),), True, "choice")
                return
    else:
        yield from _yes_no(row, recorder.ask(row, question))


def _yes_no(row: Row, prompts: list[Prompt]) -> Iterator[Example]:
    wording = parse(str(row.question.instructions))
    holds, task = bool(row.label) != wording.negated, row.fields.get("kind", row.fields["task"])
    direct = [prompt for prompt in prompts if len(prompt.labels) == 2]
    sentences = [prompt for prompt in prompts if len(prompt.labels) == 3]
    if wording.clauses and len(direct) > 1:
        if len(direct) == len(wording.clauses) and not sentences:
            # "A or B" is "not (not A and not B)".
            flip = 1 if wording.needs_all else -1
            signs = [-flip if clause.negated else flip for clause in wording.clauses]
            terms = tuple(Term(prompt, 0, sign) for prompt, sign in zip(direct, signs, strict=True))
            yield Example(terms, holds == wording.needs_all, task)
        return
    if len(direct) <= 2:  # two for a text with orders to the judge, more for one read in windows
        yield from (Example((Term(prompt, 0),), holds, task) for prompt in direct)
    asked = relation(wording)
    if sentences and asked and not direct and len({p.shared for p in sentences}) == 1:
        label, sign = (CONTRADICTED, -1) if asked.contradiction else (SUPPORTED, 1)
        terms = tuple(Term(prompt, label, sign) for prompt in sentences)
        yield Example(terms, holds != asked.fault, "sentences")
