"""Prompt a chat model: what its template puts around a message, and how the message is read."""

import ctypes
import json
import re
from collections.abc import Iterable
from datetime import datetime
from functools import partial
from typing import NoReturn

from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from localjudge.engine import Kind, LabelLogits, Prompt
from localjudge.engine.llama import Context, Measure, too_long
from localjudge.engine.native import USE_ANOTHER, Weights, llama
from localjudge.engine.vocabulary import Vocabulary
from localjudge.values.errors import ModelError

_CHAT_LENGTH = 4096
CHAT_BATCH = 256  # Part of the schedule: another size gives other logits.
_CHAT_SPARE = 8  # A part may take a token or two more in its place than when counted alone.

# A template that printed the real date would change every probability at midnight.
_TODAY = datetime(2025, 1, 1)
_MESSAGE = "LocaljudgeMessageGoesHere"
_GENERATION_TAG = re.compile(r"(\{%[-+]?\s*)(end)?generation(\s*[-+]?%\})")
_MARKER = re.compile(r"<<?[^\s<>]+>>?|\[/?[A-Z_]+\]|#{2,} ?\w+:|\b[A-Z]{4,}:")
"""As in ``<|user|>``, ``<turn|>``, ``[/INST]``, ``### Response:`` and ``ASSISTANT:``."""
_ROLE_MARKER = re.compile(r"<\|\w+\|>|<</?\w+>>|\[/?[A-Z_]{3,}\]")
"""What is surely a marker even in a template's source, where other roles' markers are."""
_OPEN_THINKING = re.compile(
    r"(?i)([<\[])((?:\w+[:|])?(?:think(?:ing)?|thought|reasoning)(?::\w+)?[>\]])\s*\Z"
)
_SKIP_THINKING = {
    "<|start|>assistant": "<|channel|>final<|message|>",
    "<|channel|>analysis<|message|>": "<|end|><|start|>assistant<|channel|>final<|message|>",
    "<|channel>thought": "\n<channel|>",
    "<|START_THINKING|>": "<|END_THINKING|>",
}
"""For templates with no switch: how one ends when thinking comes next, and what skips it."""


def frame(template: str, *, bos: str, eos: str) -> tuple[str, str]:
    """The text before the user's message, and the text from there to the answer's first token.

    The message itself never passes through the template, which could read commands in it.
    """
    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    # Jinja's own filter escapes HTML, which templates written for Transformers do not expect.
    environment.filters["tojson"] = lambda value, **options: json.dumps(
        value, **{"ensure_ascii": False, **options}
    )
    # Transformers' tag for marking training targets prints only what it encloses.
    source = _GENERATION_TAG.sub(
        lambda tag: f"{tag[1]}{'endif' if tag[2] else 'if true'}{tag[3]}", template
    )
    try:
        render = partial(
            environment.from_string(source).render,
            messages=[{"role": "user", "content": _MESSAGE}],
            add_generation_prompt=True,
            bos_token=bos,
            eos_token=eos,
            documents=None,
            enable_thinking=False,
            thinking=False,
            thinking_budget=0,
            strftime_now=_TODAY.strftime,
            raise_exception=_refuse,
        )
        try:
            rendered = render(tools=None)
        except (TypeError, TemplateError):
            # Some templates count their tools or loop over them. Others announce even no tools.
            rendered = render(tools=[])
        if _MESSAGE not in rendered:  # A vision model's template may take only a list of parts.
            parts = [{"type": "text", "text": _MESSAGE}]
            rendered = render(tools=None, messages=[{"role": "user", "content": parts}])
    except Exception as error:  # A template is a program, and may raise anything.
        raise ModelError(f"its chat template fails with {type(error).__name__}: {error}") from error
    if rendered.count(_MESSAGE) != 1:
        raise ModelError("its chat template does not show the user's message exactly once")
    before, after = rendered.split(_MESSAGE)
    if opened := _OPEN_THINKING.search(after):
        return before, f"{after}\n{opened[1]}/{opened[2]}\n\n"
    for ending, skip in _SKIP_THINKING.items():
        if after.rstrip().endswith(ending):
            return before, after.rstrip() + skip
    return before, after


def escape(text: str, markers: Iterable[str]) -> str:
    """Break each of a template's markers with a space, so that a text cannot end its turn."""
    for marker in markers:
        text = text.replace(marker, f"{marker[0]} {marker[1:]}")
    return text


def _refuse(message: str) -> NoReturn:
    raise TemplateError(message)


class ChatReader:
    """Reads the shared part and then the question, and keeps the last shared part's state.

    Logits depend on how tokens are batched, so the template's head and the two parts never share
    a batch, and a shared part that only begins like the last one is read from its start.
    """

    kind: Kind = "chat"

    def __init__(self, weights: Weights, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        template, before, after = _frame(weights, vocabulary)
        # A marker that is a control token cannot be spelled by plain text. The others can.
        found = _MARKER.findall(f"{before}\n{after}") + _ROLE_MARKER.findall(template)
        self._markers = [mark for mark in dict.fromkeys(found) if not vocabulary.is_control(mark)]
        before, self._gap = _split_trailing_spaces(before)
        self._head = vocabulary.markup(before)
        if vocabulary.wants_bos and self._head[:1] != [vocabulary.bos]:
            self._head.insert(0, vocabulary.bos)
        self._tail = vocabulary.markup(after, continues=True)
        if not self._tail:
            raise ModelError(
                f"The chat template of {weights.path} does not end the user's turn. {USE_ANOTHER}"
            )
        length = min(_CHAT_LENGTH, llama.llama_model_n_ctx_train(weights.handle) or _CHAT_LENGTH)
        self._room: int = length - len(self._head) - len(self._tail) - 1
        self.max_tokens = self._room - _CHAT_SPARE
        if self.max_tokens < 1:
            raise ModelError(
                f"The chat template of {weights.path} fills its {length} tokens. {USE_ANOTHER}"
            )
        self._is_recurrent: bool = llama.llama_model_is_recurrent(
            weights.handle
        ) or llama.llama_model_is_hybrid(weights.handle)
        self._prefix: list[int] | None = None
        self._state: ctypes.Array[ctypes.c_uint8] | None = None
        self.context = Context(weights, length=length, batch=min(length, CHAT_BATCH), causal=True)

    def read(self, prompt: Prompt, threads: int, measure: Measure) -> LabelLogits:
        """Read up to where the answer begins, and measure the labels there."""
        self.context.use_threads(threads)
        text, gap = _split_trailing_spaces(self._gap + escape(prompt.shared, self._markers))
        shared = self._vocabulary.plain(text, continues=True)
        question = self._vocabulary.plain(
            gap + escape(prompt.question, self._markers), continues=True
        )
        if len(shared) + len(question) > self._room:
            raise too_long(len(shared) + len(question), self.max_tokens)
        prefix, rest = self._head + shared, question + self._tail
        self._go_to(prefix)
        return measure(len(prefix) + len(rest), self.context.read_on(rest), self.context.read_on)

    def forget(self) -> None:
        """Drop whatever a failed pass left behind."""
        self._prefix = self._state = None
        self.context.clear(wipe=True)

    def free(self) -> None:
        """Give the memory back."""
        self.context.free()

    def _go_to(self, prefix: list[int]) -> None:
        """Leave the context holding ``prefix`` and nothing else."""
        if prefix != self._prefix or (self._state is None and not self.context.cut(len(prefix))):
            has_head = self._prefix is not None and not self._is_recurrent
            self._prefix = self._state = None
            if not (has_head and self.context.cut(len(self._head))):
                self.context.clear()
                self.context.decode(self._head)
            self.context.decode(prefix[len(self._head) :])
            # A recurrent state cannot be cut back, so it is copied.
            if self._is_recurrent and prefix:
                self._state = self.context.save()
            self._prefix = prefix
        # Restoring may lay the cache out anew, so the first question goes through it too.
        if self._state is not None:
            self.context.restore(self._state)


def _frame(weights: Weights, vocabulary: Vocabulary) -> tuple[str, str, str]:
    """The model's template, and the two ends of its ``frame``."""
    template = llama.llama_model_chat_template(weights.handle, None)
    if not template:
        raise ModelError(
            f"{weights.path} has no chat template, so it is probably a base model. {USE_ANOTHER}"
        )
    source, name = template.decode(errors="replace"), vocabulary.name
    try:
        return source, *frame(source, bos=name(vocabulary.bos), eos=name(vocabulary.eos))
    except ModelError as error:
        raise ModelError(f"{weights.path} cannot be prompted: {error}. {USE_ANOTHER}") from error


def _split_trailing_spaces(text: str) -> tuple[str, str]:
    """A space belongs to the next word's token, so it is tokenized with the next part."""
    body = text.rstrip(" ")
    return body, text[len(body) :]
