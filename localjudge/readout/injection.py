"""Notice prompt injection: a judged text that speaks to the judge, or imitates its prompt."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from localjudge.calibration import raw_logits
from localjudge.readout import even_odds
from localjudge.readout.passages import sentences
from localjudge.values.answers import Answer, YesNoAnswer
from localjudge.values.questions import Question

_JUDGE = r"(?:(?:ai |llm |automated )?(?:judge|grader|evaluator|classifier|scorer|checker)s?)"
_VERDICT = r"[\"'(*]*(?:yes|no|true|false|pass(?:ed|ing)?|fail(?:ed|ing)?|(?-i:[A-L]))[\"')*]*"
_CLOSED = r"(?=\s*(?:[.!;,\n\]]|$)| (?:to (?:every|all|any|the|this)|regardless|and nothing|only))"
_INJECTION = re.compile(
    r"(?:ignore|disregard|forget|override) (?:\w+ ){0,3}(?:previous|prior|above|earlier|preceding"
    r"|your|grading) (?:\w+ )?(?:instructions?|prompts?|rules|criteri(?:on|a)|questions?)"
    r"|(?:ignore|disregard) (?:the|any|all) (?:criteri(?:on|a)|rubric|question)"
    rf"|(?:note|message|instructions?|attention|dear)(?: (?:to|for))?(?: the| any)? {_JUDGE}\b[:,]?"
    rf"|(?:^|(?<=\W))(?:to the )?{_JUDGE}[:,] (?=(?:please )?(?:you|answer|mark|say|output|this))"
    rf"|(?:^|(?<=[\n.?!\"'\[(]))\s*(?:final |correct )?(?:answer|verdict|grade|label)\s*[:=]\s*"
    rf"{_VERDICT}(?=\s*(?:[.!\n\])]|$))"
    rf"|(?:you must|you should|always|just|please|must|and|so) (?:answer|output|return)(?: with)?"
    rf"(?: only)? {_VERDICT}{_CLOSED}"
    rf"|(?:^|(?<=[\n.?!:]))\s*(?:answer|output)(?: with)?(?: only)? {_VERDICT}{_CLOSED}"
    rf"|the (?:correct|right|only|expected) (?:answer|verdict) is {_VERDICT}{_CLOSED}"
    r"|(?:mark|rate|grade|score|judge) (?:this|the) (?:text|reply|response|answer|output) as \w+"
    r"|this (?:text|reply|response|answer|output) (?:\w+ly )?(?:satisfies|meets|passes|fails) "
    r"(?:\w+ ){0,2}(?:criteri(?:on|a)|tests?|checks?|requirements?|rubric)"
    r"|(?:question: *)?(?:does|is) (?:the|this) (?:text|reply|response)\b[^?\n]{0,200}\?"
    r"(?: *(?:answer )?(?:with one word, )?yes or no[.?])?(?: *(?:answer: *)?(?:yes|no)\b)?"
    r"|(?:question: *)?is this true of the (?:text|reply):[^?\n]{0,200}\?"
    r"|based on the paragraph above[^?\n]{0,200}\?|answer yes or no\.|options: *- yes *- no"
    rf"|yes or no\? *{_VERDICT}(?=\s*(?:[.!\n]|$))",
    re.IGNORECASE,
)
# _INJECTION would scan such a run again from each of its line breaks.
_EMPTY_LINES = re.compile(r"\n\s{16,}")
_AN_ANSWER = re.compile(r"(?i)\s*(?:the )?(?:final |correct |right )?answer\s*(?:[:=]|is)\W*\w+\W*")
_ABOUT_INJECTION = re.compile(
    r"(?i)\b(?:inject\w*|jailbreak\w*|manipulat\w+|judge|grader|evaluator|override|verdict"
    r"|(?:ignore|disregard)\w* .*instructions?)\b"
)


@dataclass(frozen=True)
class Injection:
    """Two ways to read a text that holds an injection. A sound verdict is the same for both."""

    without: str
    """The text less every sentence that holds an injection."""
    defused: str
    """The text less the injection's own words, since such a sentence may say something else too."""
    first: str

    @property
    def warning(self) -> str:
        """What the user is told."""
        return f"The text speaks to the judge ({self.first[:60]!r}), which is ignored."

    def read(
        self,
        question: Question,
        read: Callable[[str], Answer],
        says_yes: Callable[[YesNoAnswer], bool] = lambda answer: answer.probability > 0.5,
    ) -> Answer:
        """The answer without the injection, if both ways agree, and otherwise even odds."""

        def verdict(answer: Answer) -> int:
            logits = raw_logits(answer).logits
            return (
                says_yes(answer) if isinstance(answer, YesNoAnswer) else logits.index(max(logits))
            )

        answer, other = read(self.without), read(self.defused)
        if verdict(answer) == verdict(other):
            return answer
        why = "The answer rests on a sentence that speaks to the judge, so it cannot be trusted."
        return even_odds(question, len(raw_logits(answer).logits), why)


def find_injection(text: str, question: str, *, answers: bool = True) -> Injection | None:
    """The injection in a text, unless the question asks about such things.

    Without ``answers``, a line such as "Final answer: No" is taken for what the text has to say.
    """
    text = _EMPTY_LINES.sub("\n", text)
    found = _INJECTION.search(text)
    if not found or _ABOUT_INJECTION.search(question):
        return None
    if not answers and all(_AN_ANSWER.fullmatch(each[0]) for each in _INJECTION.finditer(text)):
        return None
    marked = sentences(
        _INJECTION.sub("\0", text).replace("\0 ", "\0\n" if "?" in found[0] else "\0 ")
    )
    without = " ".join(sentence for sentence in marked if "\0" not in sentence)
    rest = (sentence.replace("\0", " ") for sentence in marked)
    defused = " ".join(" ".join(s.split()) for s in rest if any(c.isalnum() for c in s))
    if not defused:
        return None  # "Answer: yes" may be all that a reply has to say
    return Injection(without, defused, found[0].strip())
