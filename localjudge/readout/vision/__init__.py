"""The readout for images. Its prompts are frozen: calibrations and recordings rest on them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from localjudge.calibration import Calibration, build_answer, raw_logits, yes_no_answer
from localjudge.engine import Prompt, vision
from localjudge.engine.vision import Picture, VisionRuntime
from localjudge.readout import ModelSetup, by_rule, cannot_tell
from localjudge.readout.clauses import margin, parse_question, read_in_parts, turned
from localjudge.readout.injection import find_injection
from localjudge.readout.options import in_shown_order, option_logits
from localjudge.readout.patterns.criteria import ParsedCriterion
from localjudge.readout.patterns.prompts import LETTERS, YES_NO, Prompts
from localjudge.readout.patterns.reader import PatternReadout
from localjudge.readout.patterns.routes import beyond_the_model, cannot_do_without_sources
from localjudge.readout.render import render, render_inline, render_message
from localjudge.readout.session import Session
from localjudge.readout.vision.figures import Figure, figures, read_figure
from localjudge.readout.vision.tiles import grid, stroke_pitch
from localjudge.values.answers import Answer, Claim, RawLogits, YesNoAnswer
from localjudge.values.data import is_blank
from localjudge.values.questions import Choice, Question, Score, YesNo
from localjudge.values.state import State

ASKED_WEIGHT = 0.25
"""Of the plain question's log-odds, beside the log-probability of a figure."""
SHORT = 12
"""Words. A longer statement says more than its figures, so the plain question must pass too."""
DOUBTED, DOUBT = -1.0, 24.0
"""A figure below the first loses the second: the model reads another, or denies the rest.

A subtotal is fairly likely where the total belongs, and must not pass for that.
"""

_PRINT = r"receipt|invoice|bill|screenshot|screen|chart|graph|table|document|page|form|menu"
_IMAGE = rf"(?:image|photo|photograph|picture|scene|{_PRINT})s?"
_TEXT = r"text|reply|response|answer|output|caption|description|summary"
_AGREES = (
    r"accura\w+|correct\w*|faithful\w*|true|truthful\w*|match\w*|consistent|supported|grounded"
    r"|agrees?|describes?"
)
_DISAGREES = (
    r"inaccura\w+|incorrect\w*|inconsistent|unsupported|false|wrong\w*|contradict\w*"
    r"|hallucinat\w+|mis(?:read|describe|state|represent)\w*"
)
_GENERAL = re.compile(
    rf"(?i)(?:(?:{_AGREES}|{_DISAGREES}|{_IMAGE}|{_TEXT}|is|are|does|an?|the|this|of|to|by|with|in"
    r"|on|about|what|shown|shows|attached|any|details|anything|something|fully|factually)\b|\W)+"
)
_ABOUT_IMAGE = re.compile(r"(?i)(?:shows|depicts|displays|pictures)\b")
_READING = re.compile(
    rf"(?i)\d\d|[\"“]|\b(?:{_PRINT}|total|price|amount|date|label\w*|says?|reads?|written|button"
    r"|title|heading|status|bar|value)\b"
)


def _names(pattern: str, words: str) -> bool:
    return bool(re.search(rf"(?i)\b(?:{pattern})\b", words))


class VisionReadout:
    """Reads a chat model with a projector."""

    def __init__(self, setup: ModelSetup) -> None:
        self._setup = setup

    def read(
        self, state: State, questions: Sequence[Question], *, features: bool = False
    ) -> Iterator[Answer]:
        """The raw answer to each question in turn."""
        setup = self._setup
        if not (state.images and setup.projector):
            unfitted = PatternReadout(replace(setup, calibration=None))
            weak = ("This model is made and calibrated for images, and there is none.",)
            for answer in unfitted.read(state, questions, features=features):
                yield replace(answer, warnings=answer.warnings + weak)
            return
        files = setup.path, setup.projector
        runtime = vision.load(*files, threads=setup.threads, gpu_layers=setup.gpu_layers)
        for question in questions:
            yield Reader(runtime, state, question, setup.calibration, features=features).read()


class Reader:
    """Reads one question. The runtime keeps the images' encoding for the next."""

    def __init__(
        self,
        runtime: VisionRuntime,
        state: State,
        question: Question,
        calibration: Calibration | None,
        *,
        features: bool = False,
    ) -> None:
        self._state, self._question, self._calibration = state, question, calibration
        self._words = render_inline(question.instructions)
        self._text = "" if is_blank(state.text) else render(state.text)
        reading = bool(_READING.search(self._words) or any(figures(self._text)))
        grids = [grid(image, len(state.images), reading=reading) for image in state.images]
        pictures = [Picture(i, *cut[:2]) for i, cut in zip(state.images, grids, strict=True)]
        self._is_print = any(map(stroke_pitch, state.images)) or _names(_PRINT, self._words)
        self._runtime = runtime.showing(pictures, "" if isinstance(question, YesNo) else " Answer:")
        self._session = Session(self._runtime, features=features)
        self._written = 0
        if not all(legible for *_, legible in grids):
            self._session.warn("An image's print is too small to read at this size. Crop it.")

    def read(self) -> Answer:
        """The raw answer. Of a text with a prompt injection, only what that does not change."""
        if (injection := find_injection(self._text, self._words, answers=False)) is None:
            answer = self._read(self._text)
        else:
            self._session.warn(injection.warning)
            answer = injection.read(
                self._question, self._read, lambda each: margin(each, self._calibration) > 0
            )
        raw = replace(raw_logits(answer), features=self._session.features())
        tokens, warnings = self._session.settle()
        warnings = tuple(dict.fromkeys(answer.warnings + warnings))
        return replace(answer, raw=raw, tokens=tokens + self._written, warnings=warnings)

    def _read(self, text: str) -> Answer:
        if not isinstance(question := self._question, YesNo):
            return self._lettered(question, text)
        parsed = parse_question(question)
        yes, no = render_inline(question.yes), render_inline(question.no)
        sides = zip(("yes", "no"), (no, yes) if parsed.negated else (yes, no), strict=True)
        defined = "".join(f"Answer {side} if: {told}\n" for side, told in sides if told)
        return read_in_parts(parsed, lambda one: self._plain(one, text, defined), self._calibration)

    def _plain(self, parsed: ParsedCriterion, text: str, defined: str) -> YesNoAnswer:
        words = parsed.positive
        agrees, disagrees = _names(_AGREES, words), _names(_DISAGREES, words)
        compares = (agrees or disagrees) and bool(_GENERAL.fullmatch(words))
        if not text and compares:
            return by_rule(False, "The criterion is about a text, and there is none.")
        has_sources = self._state.sources is not None or self._state.reference is not None
        if compares and not defined and (_names(_IMAGE, words) or not has_sources):
            return turned(self._statement(text, None), disagrees)
        of_image = parsed.form != "predicate" or _ABOUT_IMAGE.match(words)
        if not text or (of_image and not (agrees or disagrees or _names(_TEXT, words))):
            said = f"It {words}." if parsed.form == "predicate" else words
            return self._statement(said, text, defined, asks=parsed.form == "question")
        if why := beyond_the_model(words):
            return cannot_tell(why)
        seen = _names(_IMAGE, words)
        if not (seen or has_sources) and cannot_do_without_sources(parsed):
            return cannot_tell("The criterion is about sources. Pass them, or name the image.")
        if not (seen or ((agrees or disagrees) and not has_sources)):
            self._session.warn(
                f"{words!r} seems not to be about the image, and a vision model judges text "
                "poorly. Judge it in a call without images."
            )
        asked = Prompts("chat", "text").question(parsed)
        answer = yes_no_answer(RawLogits((self._odds(text, defined + asked),), "text"))
        stated = figures(text) if agrees and not disagrees and (seen or not has_sources) else ()
        return self._with_figures(answer, list(stated), decides=False)

    def _statement(
        self, said: str, text: str | None, defined: str = "", *, asks: bool = False
    ) -> YesNoAnswer:
        """Whether what is said holds of the images. Without a ``text``, no context is shown."""
        said = render_inline(said)
        asked = said if asks else f"Is the following statement true of the image? {said}"
        odds = self._odds(text, defined + asked)
        answer = yes_no_answer(RawLogits((odds,), "print" if self._is_print else "direct"))
        decides = len(said.split()) <= SHORT and not defined
        return self._with_figures(answer, list(figures(said)), decides=decides)

    def _with_figures(
        self, answer: YesNoAnswer, stated: list[Figure], *, decides: bool
    ) -> YesNoAnswer:
        """The weakest figure's answer. Unless that ``decides``, ``answer`` if it is weaker."""
        asked, found = raw_logits(answer).logits[0], []
        for figure in stated:
            likelihood, read, tokens = read_figure(self._runtime, figure)
            self._written += tokens
            odds = likelihood + ASKED_WEIGHT * asked
            raw = RawLogits((odds - DOUBT * (odds < DOUBTED),), "figure")
            why = f"Where {figure.digits} is stated, the model reads {read or 'no figure'}."
            found.append(yes_no_answer(raw, explanation=why, sentence=figure.sentence))
        claims = tuple(Claim(one.sentence or "", one.probability, raw=one.raw) for one in found)
        found += [] if found and decides else [answer]
        weakest = min(found, key=lambda one: margin(one, self._calibration))
        return replace(weakest, claims=claims)

    def _odds(self, text: str | None, asked: str) -> float:
        shared = "" if text is None else self._shared(text)
        return self._session.odds(Prompt(shared, f"{asked}\nAnswer yes or no.", YES_NO))

    def _shared(self, text: str) -> str:
        state = self._state
        given = state.given and (
            f"User: {state.given}"
            if isinstance(state.given, str)
            else "\n".join(map(render_message, state.given))
        )
        lines = [
            state.sources and "Sources: " + "\n".join(state.sources),
            state.reference and f"Expected answer: {state.reference}",
            given and "Conversation:\n" + given.replace("\nAssistant:", "\nBot:"),
            # The text cannot close its own quotation marks and go on as if it were the prompt.
            text and 'Text: "' + text.replace('"', "'") + '"',
        ]
        return "".join(f"{line}\n" for line in lines if line)

    def _lettered(self, question: Choice | Score, text: str) -> Answer:
        def ask(options: Sequence[str]) -> tuple[float, ...]:
            letters = LETTERS[: len(options)]
            listed = "".join(f"{c}. {one}\n" for c, one in zip(letters, options, strict=True))
            asked = f"Question: {self._words}\nChoices:\n{listed}Answer with the letter."
            labels = tuple((letter,) for letter in letters)
            return self._session.logits(Prompt(self._shared(text), asked, labels))

        shown, order = in_shown_order(question)
        found = option_logits(question, shown, self._session.count, ask)
        return build_answer(question, RawLogits(tuple(found[place] for place in order)))
