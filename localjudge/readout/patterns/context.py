"""The context of a text: what a prompt has room for, and how its claims fare against it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from localjudge.readout.passages import Index, pieces, sentences, windows
from localjudge.readout.patterns.prompts import CONTRADICTED, SUPPORTED, Prompts, View
from localjudge.readout.render import render_if_json, render_message
from localjudge.readout.session import Session, label_odds
from localjudge.values.data import is_blank
from localjudge.values.state import State

WHOLE = 300
"""Context up to this many tokens is shown whole."""
PASSAGE = 100
SCAN = 200


class Context:
    """Gives each question the context that bears on it."""

    def __init__(self, state: State, session: Session, prompts: Prompts) -> None:
        self.state, self._session, self._prompts = state, session, prompts
        self._sources, self._reference = state.sources, state.reference
        self._index = cache(self._make_index)

    def given(self) -> list[str]:
        """The turns of the conversation."""
        return self._checked([*map(render_message, self.state.turns)], "the conversation")

    def sources(self) -> list[str]:
        """The sources that are not blank."""
        rendered = [
            render_if_json(source) for source in self._sources or () if not is_blank(source)
        ]
        return self._checked([source for source in rendered if source != "none"], "the sources")

    def reference(self) -> list[str]:
        """The expected answer, if there is one, as a source."""
        if self._reference is None:
            return []
        return self._checked([f"Reference answer: {self._reference}"], "the reference")

    def evidence(self) -> list[str] | None:
        """What claims are held against: the sources, or else the conversation's tool results."""
        if self._sources is not None:
            return self.sources()
        results = [*map(render_message, self.state.tool_results)]
        return self._checked(results, "the conversation") if results else None

    def passages(self, documents: Sequence[str], query: str, tries: int) -> list[str]:
        """Up to ``tries`` selections from documents, the likeliest to bear on the query first."""
        whole = "\n".join(documents)
        if self._session.count(whole) <= WHOLE:
            return [whole]
        index = self._index(tuple(documents), PASSAGE)
        ranked = index.rank(query)
        selections = [ranked[start : start + 2] for start in range(0, len(ranked), 2)[:tries]]
        return ["\n".join(index.passages[n] for n in sorted(chosen)) for chosen in selections]

    def view(self, text: str, question: str, *, given: bool, sources: bool) -> View:
        """A text with the context asked for. Of a long context, the parts that bear on it."""
        shown_sources = ""
        if sources and self._sources is not None:
            shown_sources = self._select(self.sources(), text, question, keep_last=False) or "none"
        if sources and (reference := self.reference()):
            # Selected apart, so that long sources cannot crowd it out.
            expected = self._select(reference, text, question, keep_last=False)
            shown_sources = f"{shown_sources}\n{expected}".lstrip("\n")
        shown_given = self._select(self.given(), text, question, keep_last=True) if given else ""
        return View(text, shown_given, shown_sources)

    def _select(self, documents: list[str], text: str, question: str, keep_last: bool) -> str:
        whole = "\n".join(documents)
        if self._session.count(whole) <= WHOLE:
            return whole
        # Shared words find what the text speaks of. The model finds what the question needs and
        # the text passes over, such as an allergy that was mentioned fifty turns ago.
        scanned = self._index((whole,), SCAN).passages
        best = max(scanned, key=lambda passage: self._bears_on(passage, question))
        finer = windows(best, self._session.count, PASSAGE)
        index = self._index((whole,), PASSAGE)
        chosen = [
            max(finer, key=lambda passage: self._bears_on(passage, question)),
            *(index.passages[n] for n in index.rank(f"{question} {text}")[: 1 if keep_last else 2]),
        ]
        chosen.sort(key=lambda passage: whole.find(passage.partition("\n")[0]))
        if keep_last:
            chosen.append(windows(documents[-1], self._session.count, PASSAGE)[-1])
        return "\n".join(dict.fromkeys(chosen))

    def _bears_on(self, passage: str, question: str) -> float:
        return self._session.odds(self._prompts.relevance(passage, question))

    def _make_index(self, documents: tuple[str, ...], size: int) -> Index:
        count = self._session.count
        return Index([part for document in documents for part in windows(document, count, size)])

    def _checked(self, parts: list[str], what: str) -> list[str]:
        # Checked together, so that one foreign name in a short source is not taken for its script.
        self._session.readable("\n".join(parts), what)
        return [self._session.spell(part) for part in parts if not is_blank(part)]


_NAME = r"(?:,? (?-i:[A-Z][\w.'-]*)){0,3}"
_TROUBLE = (
    r"(?:the|any|this|that|your)(?: \w+)? (?:inconvenience|trouble|confusion|delay|wait|mix-up"
    r"|frustration|hassle|experience|mistake|error|news)(?: (?:this|that|it) .{0,15}caused)?"
)
_COURTESY = re.compile(
    rf"(?:hi|hello|hey|dear|greetings|welcome|good (?:morning|afternoon|evening|day))"
    rf"(?: there| again| back| all| team| everyone| customer)?{_NAME}"
    rf"|(?:many )?thanks?(?: you)?(?: (?:so|very) much| again| a lot)?{_NAME}"
    r"(?: for (?:your|the) (?:\w+ )?\w+| for (?:asking|waiting|writing|calling"
    r"|checking|reaching out"
    r"|getting in touch|letting (?:me|us) know|(?:contacting|choosing) \w+)(?: to us| today)?)?"
    rf"{_NAME}"
    r"|(?:(?:i|we)(?:'m|'re| am| are)? )?(?:(?:so|very|really|truly|terribly|sincerely|do) )*"
    rf"(?:sorry|apologi[sz]e|(?:my |our )?apologies)(?: (?:for|about) (?:{_TROUBLE}|that|this)"
    rf"| to hear(?: about)? (?:that|this|it))?{_NAME}"
    r"|sure(?: thing)?|of course|certainly|absolutely|okay|ok|great|perfect|no problem|no worries"
    r"|(?:that's a |what a )?(?:great|good) (?:question|news)|you're welcome|unfortunately|got it"
    r"|(?:(?:i|we)(?:'m|'d be| am| would be)? )?(?:happy|glad"
    r"|delighted) to (?:help|assist)(?: you)?"
    r"(?: with (?:that|this))?|(?:i )?hope (?:this|that|it) helps"
    r"|i (?:\w+ly )?understand(?: your (?:frustration|concern)| how \w+ (?:this"
    r"|that) (?:is|must be))?"
    r"|(?:please |just )?(?:let (?:me|us) know|feel free to (?:ask|reach out|get in touch))"
    r"(?: if (?:you (?:have|need|want|would like)|there(?:'s| is)|i can|we can) [a-z' ]{0,45})?"
    r"|have an? \w+ \w+|enjoy(?: your \w+)?|good luck|take care|cheers|goodbye|bye"
    rf"|(?:(?:best|kind|warm) (?:regards|wishes)|regards|best|sincerely){_NAME}",
    re.IGNORECASE,
)
# "Did you know that shipping is free?" asks nothing, and "It is free, okay?" tells.
_TELLS = re.compile(r"(?i)\b(?:did you know|are you aware)\b|, (?:right|ok|okay|isn't it)\?$")
_ASKS = re.compile(
    r"(?i)(?:(?:and|or|so|but|also|now|if [^,]*),? )?(?:wh\w+|how|would|could|can|shall|should|may"
    r"|do|does|did|is|are|was|were|will|have|has|want|need|any\w*|ready)\b"
)


@dataclass(frozen=True)
class Statement:
    """A sentence of the text, and the same with what it needs to stand alone."""

    sentence: str
    whole: str


def claims(text: str) -> list[Statement]:
    """The sentences that sources could support or contradict, in order."""
    found: list[Statement] = []
    heading = ""
    parts = sentences(text)
    for number, sentence in enumerate(parts, 1):
        is_item = bool(re.match(r"[-*•+] |\d+[.)] ", sentence))
        plain = re.sub(r"^(?:[-*•+>] |#+ |\d+[.)] )|\*\*|__", "", sentence).strip()
        if not _is_claim(plain):
            continue
        is_heading = sentence.startswith("#") or re.fullmatch(r"\*\*[^*.!]+\*\*", sentence)
        if number < len(parts) and not is_item and (is_heading or plain.endswith(":")):
            if heading and not (found and found[-1].whole.startswith(heading)):
                found.append(Statement(heading, heading))
            # A heading is read with the lines under it: "Free extras:" is what makes them free.
            heading = plain.rstrip(":") + ":"
            continue
        if heading and not is_item and found and found[-1].whole.startswith(heading):
            heading = ""
        found.append(Statement(sentence, f"{heading} {plain}".lstrip()))
    if heading and not (found and found[-1].whole.startswith(heading)):
        found.append(Statement(heading, heading))
    return found


def _is_claim(sentence: str) -> bool:
    if not any(character.isalnum() for character in sentence):
        return False
    if sentence.endswith("?") and _ASKS.match(sentence) and not _TELLS.search(sentence):
        return False
    words = sentence.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").rstrip(".!,: ")
    if len(words) > 200:
        return True
    return not _COURTESY.fullmatch(words) and not all(
        _COURTESY.fullmatch(part) for part in re.split(r",? and |, | - ", words)
    )


MAX_CLAIM = 120
MAX_MESSAGE = 60
TRIES = 2


@dataclass(frozen=True)
class Grounding:
    """Reads claims against evidence."""

    session: Session
    prompts: Prompts
    context: Context

    def weakest(
        self, claims: Sequence[Statement], evidence: Sequence[str], *, contradiction: bool
    ) -> tuple[str, float]:
        """The worst sentence, and the log-odds that it is supported or uncontradicted."""
        found = [
            (claim.sentence, self._soundness(statement, query, evidence, contradiction))
            for before, claim in zip([None, *claims], claims, strict=False)
            for statement, query in self._statements(claim, before)
        ]
        return min(found, key=lambda pair: pair[1])

    def _statements(self, claim: Statement, before: Statement | None) -> list[tuple[str, str]]:
        """What to ask about, with the words to search the sources for."""
        statement = self.session.spell(claim.whole)
        # "It costs 40 EUR" is looked up together with the sentence that says what "it" is.
        leans = before and statement.lower().startswith(("it ", "it'", "they", "th", "he ", "she "))
        lead = before.whole if before and leans and not statement.startswith("The ") else ""
        parts = [statement]
        if self.session.count(statement) > MAX_CLAIM:
            parts = pieces(statement, self.session.count, MAX_CLAIM)
        return [(part, f"{lead} {part}") for part in parts]

    def _soundness(
        self, statement: str, query: str, evidence: Sequence[str], contradiction: bool
    ) -> float:
        readings = []
        for passages in self.context.passages(evidence, query, TRIES):
            logits = self.session.logits(self.prompts.claim(passages, self._message(), statement))
            readings.append(logits)
            if max(logits) in (logits[SUPPORTED], logits[CONTRADICTED]):
                break  # Searching on after a contradiction would be fishing for a pass.
        if contradiction:
            return -max(label_odds(logits, CONTRADICTED) for logits in readings)
        return max(label_odds(logits, SUPPORTED) for logits in readings)

    def _message(self) -> str:
        """The user's question, without which "Yes, it is" claims nothing."""
        message = self.session.spell(self.context.state.last_message)
        if not message.strip():
            return ""
        if self.session.count(message) > MAX_MESSAGE:
            message = pieces(message, self.session.count, MAX_MESSAGE)[-1]
        return f"A user asks: {message}"
