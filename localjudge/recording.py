"""Record a model's answers in a file to commit, and give them again where there is no model.

Users reach this through ``--judge-record`` and ``--judge-replay``. The file is sorted, so that it
is the same however the tests are split up.
"""

import difflib
import heapq
import json
import math
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path, PurePath
from typing import Annotated, Any, Literal, NoReturn, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, InstanceOf, ValidationError

from localjudge import store
from localjudge.backends.address import is_url, read_address
from localjudge.backends.protocol import (
    DecisionModel,
    decide_checked,
    describe,
    model_name,
    read_features,
)
from localjudge.calibration import ModelInfo
from localjudge.values.answers import (
    Answer,
    ChoiceAnswer,
    RawLogits,
    ScoreAnswer,
    YesNoAnswer,
    read_breakdown,
    write_breakdown,
)
from localjudge.values.characters import as_text, printable, shortened
from localjudge.values.data import Json
from localjudge.values.errors import (
    InputTooLongError,
    JudgeError,
    NotTextError,
    UnreadableImageError,
    UnreadableInputError,
)
from localjudge.values.files import check_format, first_problem, locked, replace_text, unique_keys
from localjudge.values.messages import numbered_calls
from localjudge.values.questions import Question
from localjudge.values.sharing import Data, Linker, TableReader, TableWriter, Turn
from localjudge.values.state import State, make_state

__tracebackhide__ = True


FORMAT = "localjudge-recording"
VERSION = 2

Key: TypeAlias = tuple[str, str, str]
Spec: TypeAlias = str | DecisionModel | None

REFUSALS: dict[str, type[JudgeError]] = {
    "too_long": InputTooLongError,
    "image": UnreadableImageError,
    "not_text": NotTextError,
    "unreadable": UnreadableInputError,
}
"""The errors that follow from the input, and so are recorded. The others are the machine's."""

# Time and cache hits are left out, so that recording again changes no line.
_DETAILS = ("explanation", "sentence", "model", "calibration", "tokens")
_INPUT = ("text", "given", "sources", "reference", "images")
# Version 1 did not say which model answered for judges that named none, and had only this default.
_FIRST_DEFAULT = "localjudge-1"
_COMPARED_TEXTS = 10


class RecordingError(JudgeError):
    """A recording cannot be read or added to."""


@dataclass(frozen=True)
class Entry:
    """One question with its answer, or all questions of a request with the model's refusal."""

    model: str
    input: Data
    questions: list[Data]
    outcome: Data = field(default_factory=dict)

    @cached_property
    def key(self) -> Key:
        """What was asked, even after a formatter has sorted the file's fields.

        The order within a user's own mapping counts, since the model sees it.
        """
        context = json.dumps([self.input.get(name) for name in _INPUT[1:]], default=_turn_key)
        questions = json.dumps([sorted(question.items()) for question in self.questions])
        return self.model, json.dumps(self.input.get("text")) + context, questions


@dataclass
class Recording:
    """Entries by their key, and the weights and prompts for which each model's name stood."""

    models: dict[str, ModelInfo] = field(default_factory=dict)
    entries: dict[Key, Entry] = field(default_factory=dict)
    default: str | None = None
    """The model of the judges that name none. It stays so when a release has a new default."""

    def add_model(self, name: str, info: ModelInfo) -> None:
        """Refuse to mix the answers of two models under one name."""
        if not (known := self.models.setdefault(name, info)).matches(info):
            raise RecordingError(
                f"The recording has answers from {known} under the name {name}, which is now "
                f"{info}. Delete the file and record all tests again, or rename one model."
            )


def input_data(state: State) -> Data:
    """A state as data, with its conversation as a ``Turn``."""
    given = state.given
    return without_none(
        {
            "text": state.text,
            "given": _link(given) if given and isinstance(given, tuple) else given,
            "sources": None if state.sources is None else list(state.sources),
            "reference": state.reference,
            "images": [image.key for image in state.images] or None,
        }
    )


_link = Linker(numbered_calls)


def _turn_key(turn: Turn) -> Data:
    return {"messages": turn.key}


def question_data(question: Question) -> Data:
    """A question as data. Its options are a list, since their logits are in the same order."""
    data = without_none(question.to_dict())
    if "options" in data:
        data["options"] = [list(pair) for pair in data["options"].items()]
    return data


def without_none(data: Data) -> Data:
    """The fields that are set."""
    return {name: value for name, value in data.items() if value is not None}


def answer_data(answer: Answer) -> Data:
    """All that it takes to give an answer again, to the last bit."""
    data: Data
    if isinstance(answer, YesNoAnswer):
        data = {"probability": answer.probability}
    elif isinstance(answer, ChoiceAnswer):
        data = {"probabilities": dict(answer.probabilities)}
    else:
        data = {"probabilities": list(answer.probabilities.values())}
    data |= {name: getattr(answer, name) for name in _DETAILS} | write_breakdown(answer)
    data |= {"warnings": list(answer.warnings) or None, "raw": answer.raw and answer.raw.to_dict()}
    return without_none(data)


def restore_answer(data: Data) -> Answer:
    """The answer that ``answer_data`` described."""
    details = {name: data[name] for name in _DETAILS if name in data}
    details["warnings"] = tuple(data.get("warnings", ()))
    if raw := data.get("raw"):
        details["raw"] = RawLogits.from_dict(raw)
    if "probability" in data:
        return YesNoAnswer(data["probability"], **details, **read_breakdown(data))
    if data["probabilities"] is None:
        raise ValueError("An answer has no probabilities. Restore the file")
    if isinstance(data["probabilities"], dict):
        return ChoiceAnswer(data["probabilities"], **details)
    return ScoreAnswer(data["probabilities"], **details)


def restore_features(data: Data) -> tuple[float, ...]:
    """The features that were recorded for a calibration's head."""
    if not all(map(math.isfinite, features := tuple(map(float, data["hidden"].split())))):
        raise ValueError("A feature is not a finite number")
    return features


class NotRecordedError(JudgeError):
    """The recording that is being replayed has no answer for this input."""


def recorded_name(spec: Spec) -> str:
    """What a model is filed under: the same on every machine, and known without the model."""
    if not isinstance(spec, str):
        return store.DEFAULT_MODEL if spec is None else model_name(spec)
    if is_url(spec):
        address = read_address(spec)  # A timeout or a number of retries changes no answer.
        query = f"?model={address.model}" if address.model else ""
        return "chat+" * address.chat + address.base + query
    return spec if spec.startswith("hf:") else PurePath(spec).name


class Recorder:
    """Asks the real model, and hands each answer to ``keep``."""

    reads_images = True

    def __init__(
        self, spec: Spec, model: DecisionModel, keep: Callable[[Entry, ModelInfo], None]
    ) -> None:
        self.name = model_name(model)
        self._filed_as = self.name if spec is None else recorded_name(spec)
        self._model = model
        self._keep = keep

    def info(self) -> ModelInfo:
        """The real model's weights and prompts."""
        return describe(self._model)

    def decide(self, state: State, questions: Mapping[str, Question]) -> dict[str, Answer]:
        """The real model's answers, or its error."""
        data = input_data(state)
        asked = {name: question_data(question) for name, question in questions.items()}
        try:
            answers = decide_checked(self._model, state, questions)
        except tuple(REFUSALS.values()) as error:
            kind = next(name for name, known in REFUSALS.items() if isinstance(error, known))
            refusal = {"error": kind, "message": str(error)}
            self._keep(Entry(self._filed_as, data, [*asked.values()], refusal), self.info())
            raise
        info = self.info()
        for name, answer in answers.items():
            self._keep(Entry(self._filed_as, data, [asked[name]], answer_data(answer)), info)
        return answers

    def read_features(self, state: State, question: Question) -> tuple[float, ...]:
        """The real model's features, for a calibration's head."""
        try:
            features = read_features(self._model, state, question)
        except tuple(REFUSALS.values()):
            features = ()  # `decide` comes next, and records the refusal.
        # One string, so that it takes one line of the file.
        outcome = {"hidden": " ".join(map(repr, features))}
        self._keep(_features_entry(self._filed_as, state, question, outcome), self.info())
        return features


class Player:
    """Answers from a recording alone. It never looks for the model that it stands in for."""

    reads_images = True

    def __init__(self, spec: Spec, recording: Recording, path: Path) -> None:
        if len(recording.models) == 1 and spec in (
            None,
            *(i.name for i in recording.models.values()),
        ):
            (self._filed_as,) = recording.models
        else:
            self._filed_as = (spec is None and recording.default) or recorded_name(spec)
        self._info = recording.models.get(self._filed_as, ModelInfo(self._filed_as))
        self._recording = recording
        self._path = path
        self.name = self._info.name

    def info(self) -> ModelInfo:
        """The weights and prompts that were recorded, so that calibrations are still checked."""
        return self._info

    def decide(self, state: State, questions: Mapping[str, Question]) -> dict[str, Answer]:
        """The recorded answers, or the recorded refusal."""
        data = input_data(state)
        asked = {name: question_data(question) for name, question in questions.items()}
        entries = self._recording.entries
        whole = entries.get(Entry(self._filed_as, data, [*asked.values()]).key)
        if whole and "error" in whole.outcome:
            raise REFUSALS[whole.outcome["error"]](whole.outcome["message"])
        answers = {}
        for name, question in asked.items():
            wanted = Entry(self._filed_as, data, [question])
            if (found := entries.get(wanted.key)) is None or "error" in found.outcome:
                self._refuse(wanted)
            answers[name] = restore_answer(found.outcome)
        return answers

    def read_features(self, state: State, question: Question) -> tuple[float, ...]:
        """The recorded features."""
        wanted = _features_entry(self._filed_as, state, question, {})
        if (found := self._recording.entries.get(wanted.key)) is None:
            self._refuse(wanted)
        return restore_features(found.outcome)

    def _refuse(self, wanted: Entry) -> NoReturn:
        lines = [
            f"{self._path} has no answer for this input.",
            f"Question: {_brief(wanted.questions[0]['instructions'])}",
            f"Text: {_brief(wanted.input.get('text'))}",
            *self._hint(wanted),
            "To record it, run this test on a machine that has the model, with "
            f"--judge-record={shlex.quote(str(self._path))} in place of --judge-replay, "
            "and commit the file.",
        ]
        raise NotRecordedError(printable("\n".join(lines)))

    def _hint(self, wanted: Entry) -> list[str]:
        """How the input differs from the nearest one that was recorded."""
        alike = [e for e in self._recording.entries.values() if e.key[2] == wanted.key[2]]
        if others := [e.model for e in alike if e.key[1] == wanted.key[1] and e.key != wanted.key]:
            return [f"It is recorded for {', '.join(others)}, but this judge uses {wanted.model}."]
        texts = [entry.input.get("text") for entry in alike]
        if wanted.input.get("text") in texts:
            return [
                "This text is recorded with another `given`, image, reference or other sources."
            ]
        # difflib takes a millisecond a text, so it gets only those that share the most words.
        brief = _brief(wanted.input.get("text"))
        words = set(brief.split())
        likely = heapq.nsmallest(
            _COMPARED_TEXTS, map(_brief, texts), key=lambda text: len(words ^ set(text.split()))
        )
        close = difflib.get_close_matches(brief, likely, n=1)
        return [f"Nearest recorded text: {text}" for text in close]


def _features_entry(model: str, state: State, question: Question, outcome: Data) -> Entry:
    return Entry(model, input_data(state), [question_data(question) | {"hidden": True}], outcome)


def _brief(data: Json) -> str:
    return repr(shortened(as_text(data), 300))


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class _Raw(_Strict):
    logits: Annotated[list[float], Field(min_length=1)]
    reading: str
    negated: bool
    certain: bool


class _Outcome(_Strict):
    question: Data
    probability: float | None = None
    probabilities: dict[str, float] | list[float] | None = None
    explanation: str | None = None
    sentence: str | None = None
    model: str | None = None
    calibration: str | None = None
    tokens: int = 0
    warnings: list[str] = []
    raw: _Raw | None = None
    parts: list[Data] = []
    claims: list[Data] = []
    hidden: str = ""


class _Refusal(_Strict):
    questions: list[Data]
    error: Literal["too_long", "image", "not_text", "unreadable"]
    message: str


class _Input(_Strict):
    model: str
    text: Any = None
    given: str | list[Data] | InstanceOf[Turn] | None = None
    sources: list[str] | None = None
    reference: str | None = None
    images: list[str] | None = None
    answers: list[_Outcome] = []
    refusals: list[_Refusal] = []


class _Model(_Strict):
    name: str
    prompt: str | None = None
    identity: str | None = None


class _File(_Strict):
    format: str
    version: int
    models: dict[str, _Model]
    default: str | None = None
    inputs: list[_Input]
    texts: Data = {}
    messages: Data = {}


def read_recording(path: Path) -> Recording:
    """Read a file and check all of it. Whatever is wrong is a ``RecordingError``."""
    try:
        text = path.read_bytes()
        if b"\n<<<<<<< " in text:
            raise ValueError("It has a merge conflict. Take one side and record again")
        recording, entries = from_data(data := json.loads(text, object_pairs_hook=unique_keys))
        for entry in entries:
            if recording.entries.setdefault(entry.key, entry) != entry:
                raise ValueError(f"It has two answers to {entry.questions}. Delete both")
        for entry in _by_speech(entries) if data["version"] == 1 else ():
            recording.entries.setdefault(entry.key, entry)
    except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise RecordingError(f"Cannot read the recording {path}: {_cause(error)}.") from error
    return recording


def _by_speech(entries: Iterable[Entry]) -> Iterator[Entry]:
    """Version 1 filed a message under all its fields. It is now asked for by what it says.

    Not so a message with reasoning, since the recorded answer may rest on that.
    """
    for entry in entries:
        if isinstance(text := entry.input.get("text"), dict | list):
            with suppress(JudgeError, TypeError, ValueError):  # It can no longer be asked at all.
                if (said := make_state(text).text) == make_state(text, reasoning=True).text:
                    yield replace(entry, input=entry.input | {"text": said})


def update_recording(path: Path, new: Recording, *, without: Iterable[Key] = ()) -> Recording:
    """Put ``new`` into the file, keep its other entries but ``without``, and give the whole."""
    with locked(path):
        whole = read_recording(path) if path.exists() and path.stat().st_size else Recording()
        for name, info in new.models.items():
            whole.add_model(name, info)
        whole.default = whole.default or new.default
        whole.entries |= new.entries
        for key in without:
            whole.entries.pop(key, None)
        data = to_data(whole, (entry for _, entry in sorted(whole.entries.items())))
        replace_text(path, json.dumps(data, indent=2, ensure_ascii=False) + "\n")
    return whole


def to_data(recording: Recording, entries: Iterable[Entry]) -> Data:
    """The content of a file with the recording's models and these entries."""
    writer = TableWriter()
    inputs: dict[tuple[str, str], Data] = {}
    for entry in entries:
        if (item := inputs.get(entry.key[:2])) is None:
            item = inputs[entry.key[:2]] = writer.add({"model": entry.model, **entry.input})
        if "error" in entry.outcome:
            item.setdefault("refusals", []).append({"questions": entry.questions, **entry.outcome})
        else:
            item.setdefault("answers", []).append({"question": entry.questions[0], **entry.outcome})
    models = {name: without_none(asdict(info)) for name, info in sorted(recording.models.items())}
    head = {"format": FORMAT, "version": VERSION, "models": models, "default": recording.default}
    return head | {"inputs": [*inputs.values()]} | writer.tables()


def from_data(data: Any) -> tuple[Recording, list[Entry]]:
    """What ``to_data`` was given, in this version or an earlier one."""
    check_format(data, FORMAT, VERSION, oldest=1)
    if isinstance(inputs := data.get("inputs"), list):
        reader = TableReader(data)
        data["inputs"] = [reader.read(item) if isinstance(item, dict) else item for item in inputs]
    _File.model_validate(data)
    models = {name: ModelInfo(**info) for name, info in data["models"].items()}
    first = _FIRST_DEFAULT if data["version"] == 1 and _FIRST_DEFAULT in models else None
    link: Linker[Data] = Linker(lambda messages, start: messages[start:])
    entries: list[Entry] = []
    for item in data["inputs"]:
        if (model := item["model"]) not in models:
            raise ValueError(f'The model {model!r} is not listed under "models"')
        state = without_none({name: item.get(name) for name in _INPUT})
        if isinstance(state.get("given"), list) and state["given"]:
            state["given"] = link(state["given"])
        entries += (Entry(model, state, no.pop("questions"), no) for no in item.get("refusals", ()))
        for answer in item.get("answers", ()):
            (restore_features if "hidden" in answer["question"] else restore_answer)(answer)
            entries.append(Entry(model, state, [answer.pop("question")], answer))
    return Recording(models, default=data.get("default") or first), entries


def _cause(error: Exception) -> str:
    if isinstance(error, ValidationError):
        return f"{first_problem(error)}. Restore the file"
    if isinstance(error, KeyError):
        return f"An answer lacks {error}. Restore the file"
    if isinstance(error, json.JSONDecodeError | UnicodeError):
        return f"It is not JSON ({error}). Restore it, or name another file"
    return (error.strerror if isinstance(error, OSError) else None) or str(error).rstrip(".")
