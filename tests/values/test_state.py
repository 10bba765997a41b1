import datetime
from dataclasses import dataclass
from types import SimpleNamespace

import pydantic
import pytest

from localjudge import InputTooLongError, Judge, JudgeError
from localjudge.testing import ScriptedModel
from localjudge.values.state import Message, ToolCall, make_state

CALL = {"id": "c1", "type": "function", "function": {"name": "refund", "arguments": '{"id": 7}'}}
CONVERSATION = [
    {"role": "user", "content": "Refund order 7."},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": "done"},
]
TURNS = (
    Message("user", "Refund order 7."),
    Message("assistant", "", tool_calls=(ToolCall("refund", '{"id": 7}', "c1"),)),
    Message("tool", "done", tool_call_id="c1"),
)
IMAGE_PART = {"type": "image_url", "image_url": {"url": "cat.png"}}


@dataclass
class Ticket:
    subject: str
    opened: datetime.date


class TicketModel(pydantic.BaseModel):
    subject: str
    opened: datetime.date


class Document(pydantic.BaseModel):
    page_content: str
    metadata: dict = {}


class PngImageFile:
    pass


def nested(depth):
    data = "core"
    for _ in range(depth):
        data = {"inner": data}
    return data


@pytest.mark.parametrize("kind", [dict, Ticket, TicketModel])
def test_mappings_dataclasses_and_pydantic_models_read_alike(kind):
    ticket = kind(subject="Late", opened=datetime.date(2024, 5, 1))
    assert make_state([ticket]).text == [{"subject": "Late", "opened": "2024-05-01"}]


def test_a_conversation_keeps_its_tool_calls_and_results():
    state = make_state("Done.", CONVERSATION, ["policy"])
    assert state.given == TURNS
    assert make_state(**state.to_dict()) == state


def test_tool_use_blocks_read_as_tool_calls():
    use = {"type": "tool_use", "id": "c1", "name": "refund", "input": {"id": 7}}
    result = {"type": "tool_result", "tool_use_id": "c1", "content": "done"}
    conversation = [
        {"role": "user", "content": [{"type": "text", "text": "Refund order 7."}]},
        {"role": "assistant", "content": [use]},
        {"role": "user", "content": [result]},
    ]
    assert make_state("Done.", conversation).given == TURNS


@pytest.mark.parametrize(
    ("given", "error", "message"),
    [
        (["hello"], TypeError, "Each message is a mapping"),
        ([{"content": "hello"}], ValueError, "no role in message 1"),
        ([CONVERSATION[0], {"role": "user", "contents": "x"}], ValueError, "message 2"),
        ([{"role": "assistant", "tool_calls": [{}]}], ValueError, "has no name"),
    ],
)
def test_a_malformed_message_is_named(given, error, message):
    with pytest.raises(error, match=message):
        make_state("Done.", given)


@pytest.mark.parametrize(
    "source",
    [
        "30 days",
        {"text": "30 days"},
        {"page_content": "30 days"},
        SimpleNamespace(text="30 days"),
        Document(page_content="30 days"),
    ],
)
def test_a_source_is_one_item_bare_or_in_a_list(source):
    for sources in (source, [source], iter([source])):
        assert make_state("Done.", sources=sources).sources == ("30 days",)


def test_no_sources_and_an_empty_list_differ():
    assert (make_state("Done.").sources, make_state("Done.", sources=[]).sources) == (None, ())


@pytest.mark.parametrize("source", [{"page_content": None, "id": 7}, {}, object()])
def test_a_source_without_text_is_named(source):
    with pytest.raises(TypeError, match=r"Source 2 .* `page_content`"):
        make_state("Done.", sources=["fine", source])


def test_a_record_is_shown_as_its_json():
    judge = Judge(ScriptedModel(default=0.9))
    judge.evaluate("Done.", "is true", sources=[{"order": 7, "city": "Köln"}])
    assert judge.model.calls[0].state.sources == ('{"order": 7, "city": "Köln"}',)


@pytest.mark.parametrize("value", [b"\x89PNG", IMAGE_PART, object()])
def test_a_record_holds_only_plain_data(value):
    with pytest.raises((JudgeError, TypeError), match="source 1"):
        make_state("Done.", sources=[{"order": 7, "photo": value}])


@pytest.mark.parametrize(
    "arguments",
    [
        [b"\x89PNG"],
        [PngImageFile()],
        ["data:image/png;base64,iVBORw0KGgo="],
        [[IMAGE_PART]],
        ["Done.", None, [{"role": "user", "content": [IMAGE_PART]}]],
        ["Done.", None, [b"\x89PNG"]],
        ["Done.", None, PngImageFile()],
    ],
)
def test_an_image_is_refused_where_text_is_needed(arguments):
    with pytest.raises(JudgeError, match=r"only text, not images.*caption"):
        make_state(*arguments)


def test_deep_nesting_is_kept_whole_or_refused():
    assert make_state(nested(64)).text == nested(64)
    for depth in (65, 100_000):
        with pytest.raises(ValueError, match=r"64 levels of nesting.*flatten"):
            make_state(nested(depth))


def test_a_cycle_is_refused():
    data = []
    data.append(data)
    with pytest.raises(ValueError, match="contains itself"):
        make_state(data)


def test_shared_references_cannot_unfold_without_end(monkeypatch):
    monkeypatch.setattr("localjudge.values.data.MAX_VALUES", 1000)
    data = ["leaf"]
    for _ in range(50):
        data = [data, data]
    with pytest.raises(InputTooLongError, match="1,000 values"):
        make_state(data)


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (42, TypeError),
        (object(), TypeError),
        ({"total": float("nan")}, ValueError),
        ({1: "a", "1": "b"}, ValueError),
    ],
)
def test_what_would_be_misread_is_refused(text, error):
    with pytest.raises(error, match="text"):
        make_state(text)
