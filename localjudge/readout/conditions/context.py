"""What a prompt shows beside a text: the context that it needs, or the parts that bear on it."""

import re
from collections.abc import Collection, Sequence
from functools import cache

from localjudge.engine.spans import Spans
from localjudge.readout.conditions import prompts
from localjudge.readout.conditions.session import Prompt, Session
from localjudge.readout.passages import Index, windows
from localjudge.readout.render import render_if_json, render_message
from localjudge.values.data import is_blank
from localjudge.values.state import State

SHORT_GIVEN = 250
"""Tokens. A conversation up to this length is always shown: "Yes, it is" says nothing alone."""
_OF_THE_TALK = re.compile(
    r"(?i)\b(?:user|customer|student|patient|question|request|instruction|problem|conversation|asked)"
)
"""With such a word a longer one is shown too, if it fits: a plan may have left it out."""
PASSAGE = 100
_TITLES = 24
"""Tokens for the words round the sections."""


class Context:
    """The context of one state, in the model's characters."""

    def __init__(self, state: State, session: Session) -> None:
        self.state, self._session = state, session
        self.index = cache(self._index)

    def has(self, name: str) -> bool:
        """Whether there is a context of this name. An empty list of sources is one."""
        return bool(self.state.turns) if name == "given" else getattr(self.state, name) is not None

    def documents(self, name: str) -> list[str]:
        """The turns, the sources or the reference, as they are shown."""
        state = self.state
        if name == "given":
            return self.checked(
                [render_message(turn) for turn in self.state.turns], "the conversation"
            )
        if name == "sources":
            return self.checked(prompts.show_sources(state.sources or ()), "the sources")
        # Before there was a reference, users passed it as the source.
        expected = [state.reference] if state.reference is not None else state.sources or ()
        return self.checked([*map(render_if_json, expected)], "the reference")

    def checked(self, documents: Sequence[str], what: str) -> list[str]:
        """Checked together, so that one foreign name in a short one is not taken for its script."""
        self._session.readable("\n".join(documents), what)
        return [self._session.spell(document) for document in documents]

    def view(self, text: str, needs: Collection[str], question: str) -> Spans:
        """A text after the context that it needs."""
        count = self._session.count
        shown = {name: self.documents(name) for name in needs}
        room = prompts.SHARED_TOKENS - _TITLES - count(text)
        if "given" not in shown and self._is_worth_showing(question):
            given = self.documents("given")
            if count("\n".join(given + [d for each in shown.values() for d in each])) <= room:
                shown["given"] = given
        sections: dict[str, str] = {}
        for name in sorted(shown, key=lambda name: (count("\n".join(shown[name])), name)):
            share = room // (len(shown) - len(sections))
            sections[name] = self._select(name, shown[name], share, text, question)
            room -= count(sections[name])
        if "sources" in sections:
            sections["sources"] = sections["sources"] or prompts.NO_SOURCES
        return prompts.shared(text, **sections)

    def prepare(self, asked: Sequence[tuple[str, Collection[str], str]]) -> None:
        """For these arguments of ``view``, read each passage of a long context only once."""
        count, scans = self._session.count, []
        wholes = {name: _whole(self.documents(name)) for name in {n for a in asked for n in a[1]}}
        for text, needs, question in asked:
            room = prompts.SHARED_TOKENS - _TITLES - count(text)
            long = (wholes[name] for name in needs if count(wholes[name]) > room)
            scans += [prompt for whole in long for prompt in self._scan(whole, question)]
        self._session.prepare(scans)

    def fill(self, passages: Sequence[str], ranked: Sequence[int], room: int) -> str:
        """The first of the ranked passages that fit, in their own order."""
        chosen = []
        for number in dict.fromkeys(ranked):
            if (room := room - self._session.count(passages[number]) - 1) < 0:
                break
            chosen.append(number)
        lines = [line for number in sorted(chosen) for line in passages[number].split("\n")]
        # A passage begins with the last sentence of the one before it.
        return "\n".join(b for a, b in zip(["", *lines], lines, strict=False) if a != b)

    def _is_worth_showing(self, question: str) -> bool:
        whole = "\n".join(map(render_message, self.state.turns))
        most = prompts.SHARED_TOKENS if _OF_THE_TALK.search(question) else SHORT_GIVEN
        short = len(whole) < 16 * most and self._session.count(whole) <= most
        return short and self._session.can_spell(whole)

    def _select(self, name: str, documents: list[str], room: int, text: str, question: str) -> str:
        if self._session.count(whole := _whole(documents)) <= room:
            return whole
        # Shared words find what the text speaks of. The model finds what the question needs and
        # the text passes over, such as an allergy that was mentioned fifty turns ago.
        index, scan = self.index((whole,), PASSAGE), self._scan(whole, question)
        self._session.prepare(scan)
        needed = sorted(range(len(scan)), key=lambda n: -self._session.first(scan[n])[0])
        ranked = [
            n for pair in zip(needed, index.rank(f"{question} {text}"), strict=True) for n in pair
        ]
        last = [len(scan) - 1] if name == "given" else []
        return self.fill(index.passages, last + ranked, room)

    def _scan(self, whole: str, question: str) -> list[Prompt]:
        passages = self.index((whole,), PASSAGE).passages
        return [(prompts.shared(passage), prompts.bears_on(question)) for passage in passages]

    def _index(self, documents: tuple[str, ...], size: int) -> Index:
        count = self._session.count
        return Index([part for document in documents for part in windows(document, count, size)])


def _whole(documents: Sequence[str]) -> str:
    return "\n".join(document for document in documents if not is_blank(document))
