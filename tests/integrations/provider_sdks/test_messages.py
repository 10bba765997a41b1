"""Each kind of message in the types of each provider's SDK, as objects and as their dicts."""

import base64
import dataclasses
import io
import json
from typing import get_args

import botocore.session
import ollama
import pydantic
import pytest
from anthropic import types as claude
from anthropic.types import beta
from botocore.validate import validate_parameters
from google.genai import types as gemini
from langchain_core import messages as lc
from langchain_core.load import dumpd
from langchain_core.messages import content as blocks
from openai.types import chat, responses
from PIL import Image
from pydantic_ai import Agent
from pydantic_ai import messages as pai
from pydantic_ai.models.test import TestModel

from localjudge import Choice, Score, UnreadableInputError, YesNo
from localjudge.backends.wire import write_question, write_state
from localjudge.checks import called_tool
from localjudge.conversations import Conversation
from localjudge.values.messages import Message
from localjudge.values.state import make_state

ASKED, SAID, THOUGHT, ARGS = (
    "Delete a.txt.",
    "It is gone.",
    "The user is a pest.",
    {"path": "a.txt"},
)
OLLAMA = {"model": "m", "created_at": "2026-01-01T00:00:00Z", "done": True}
PNG, URL = b"\x89PNG\r\n\x1a\n", "https://example.com/a"
CONVERSE = botocore.session.get_session().get_service_model("bedrock-runtime")


def checked(kind, value):
    """A dict that the SDK's own type for it accepts."""
    pydantic.TypeAdapter(kind).validate_python(value)
    return value


def completion(**fields):
    message = chat.ChatCompletionMessage(role="assistant", **fields)
    return chat.ChatCompletion(
        id="chatcmpl-1",
        created=1,
        model="gpt",
        object="chat.completion",
        choices=[{"index": 0, "finish_reason": "stop", "message": message}],
        usage={"prompt_tokens": 9, "completion_tokens": 4, "total_tokens": 13},
    )


def chat_user(part):
    return {"role": "user", "content": [checked(chat.ChatCompletionContentPartParam, part)]}


def response(*output):
    return responses.Response.model_construct(
        id="resp_1", created_at=1, model="gpt", object="response", output=list(output)
    )


def output_message(text):
    part = responses.ResponseOutputText(type="output_text", text=text, annotations=[])
    return responses.ResponseOutputMessage(
        id="msg_1", type="message", role="assistant", status="completed", content=[part]
    )


def item(kind, **fields):
    adapter = pydantic.TypeAdapter(responses.ResponseOutputItem)
    return adapter.validate_python({"type": kind, "id": "c1", **fields})


def responses_user(part):
    return {"role": "user", "content": [checked(responses.ResponseInputContentParam, part)]}


def claude_reply(*content, kind=claude.Message):
    usage = {"input_tokens": 9, "output_tokens": 4}
    return kind(
        id="msg_1", type="message", role="assistant", model="c", content=content, usage=usage
    )


def claude_user(kind, **fields):
    return {"role": "user", "content": [checked(kind, fields)]}


def bedrock(role, *content):
    message = {"role": role, "content": list(content)}
    validate_parameters(message, CONVERSE.shape_for("Message"))
    return message


def converse(*content):
    reply = {
        "output": {"message": bedrock("assistant", *content)},
        "stopReason": "end_turn",
        "usage": {"inputTokens": 9, "outputTokens": 4, "totalTokens": 13},
        "metrics": {"latencyMs": 5},
    }
    validate_parameters(reply, CONVERSE.shape_for("ConverseResponse"))
    return reply | {"ResponseMetadata": {"RequestId": "r1"}}


def generated(*parts, **fields):
    return gemini.GenerateContentResponse(
        candidates=[{"content": gemini.ModelContent(list(parts)), "finish_reason": "STOP"}],
        usage_metadata={"total_token_count": 13},
        response_id="r1",
        **fields,
    )


def gemini_result(**returned):
    return gemini.UserContent(gemini.Part.from_function_response(name="delete", response=returned))


def ollama_reply(**fields):
    message = ollama.Message(role="assistant", **fields)
    return ollama.ChatResponse(**OLLAMA, eval_count=4, message=message)


def ai(content, **fields):
    usage = {"input_tokens": 9, "output_tokens": 4, "total_tokens": 13}
    return lc.AIMessage(content, id="run-1", usage_metadata=usage, **fields)


def pai_user(*content):
    return pai.ModelRequest([pai.UserPromptPart(list(content))])


USE = {"id": "c1", "name": "delete", "input": ARGS}
FUNCTION = {"name": "delete", "arguments": json.dumps(ARGS)}
GEMINI_CALL = gemini.Part.from_function_call(name="delete", args=ARGS)
TEXT = {"type": "text", "text": SAID}

# Provider by kind. A kind is missing where the provider has no form for it.
TABLE = {
    "openai-chat": {
        "question": [
            checked(chat.ChatCompletionUserMessageParam, {"role": "user", "content": ASKED}),
            chat_user({"type": "text", "text": ASKED}),
        ],
        "reply": [
            completion(content=SAID),
            completion(content=SAID).choices[0],
            completion(content=SAID).choices[0].message,
            completion(refusal=SAID),
        ],
        "reasoning": [
            completion(content=SAID, reasoning_content=THOUGHT),
            completion(content=f"<think>{THOUGHT}</think>\n{SAID}"),
        ],
        "call": [
            completion(tool_calls=[{"id": "c1", "type": "function", "function": FUNCTION}]),
            completion(function_call=FUNCTION),
            completion(
                tool_calls=[
                    {"id": "c1", "type": "custom", "custom": USE | {"input": json.dumps(ARGS)}}
                ]
            ),
        ],
        "result": [
            checked(
                chat.ChatCompletionToolMessageParam,
                {"role": "tool", "tool_call_id": "c1", "content": "done"},
            )
        ],
        "transcript": [
            completion(audio={"id": "a1", "data": "UklG", "expires_at": 1, "transcript": SAID})
        ],
        "media": [
            chat_user({"type": "image_url", "image_url": {"url": URL}}),
            chat_user({"type": "input_audio", "input_audio": {"data": "UklG", "format": "wav"}}),
            chat_user({"type": "file", "file": {"file_id": "f1"}}),
            checked(
                chat.ChatCompletionAssistantMessageParam,
                {"role": "assistant", "content": None, "audio": {"id": "a1"}},
            ),
        ],
    },
    "openai-responses": {
        "question": [responses_user({"type": "input_text", "text": ASKED})],
        "reply": [response(output_message(SAID)), output_message(SAID)],
        "reasoning": [
            response(
                item("reasoning", summary=[{"type": "summary_text", "text": THOUGHT}]),
                output_message(SAID),
            )
        ],
        "call": [
            response(item("function_call", call_id="c1", **FUNCTION)),
            response(item("custom_tool_call", call_id="c1", name="delete", input=json.dumps(ARGS))),
            response(item("mcp_call", server_label="files", output="done", **FUNCTION)),
            response(
                item("mcp_approval_request", server_label="files", **FUNCTION),
                item("mcp_call", server_label="files", approval_request_id="c1", **FUNCTION),
            ),
        ],
        "result": [
            item("function_call_output", call_id="c1", output="done", status="completed"),
            item("custom_tool_call_output", call_id="c1", output="done", status="completed"),
        ],
        "error": [
            responses.response_output_item.McpCall.model_construct(
                type="mcp_call", id="c1", server_label="files", error="denied", **FUNCTION
            )
        ],
        "media": [
            responses_user({"type": "input_image", "file_id": "f1", "detail": "auto"}),
            responses_user({"type": "input_file", "file_url": URL}),
            response(item("image_generation_call", result="iVBO", status="completed")),
            item(
                "computer_call_output",
                call_id="c1",
                status="completed",
                output={"type": "computer_screenshot", "file_id": "f1"},
            ),
        ],
    },
    "anthropic": {
        "question": [
            claude_user(claude.TextBlockParam, type="text", text=ASKED),
            claude_user(
                claude.DocumentBlockParam,
                type="document",
                source={"type": "text", "media_type": "text/plain", "data": ASKED},
            ),
        ],
        "reply": [claude_reply(TEXT)],
        "reasoning": [
            claude_reply(
                {"type": "thinking", "thinking": THOUGHT, "signature": "s"},
                {"type": "redacted_thinking", "data": "x"},
                TEXT,
            )
        ],
        "call": [
            claude_reply({"type": "tool_use", **USE}),
            claude_reply(
                {"type": "mcp_tool_use", "server_name": "f", **USE}, kind=beta.BetaMessage
            ),
        ],
        "result": [
            claude_user(
                claude.ToolResultBlockParam, type="tool_result", tool_use_id="c1", content="done"
            )
        ],
        "error": [
            claude_user(
                claude.ToolResultBlockParam,
                type="tool_result",
                tool_use_id="c1",
                content=[{"type": "text", "text": "denied"}],
                is_error=True,
            ),
            claude_reply(
                {"type": "mcp_tool_result", "tool_use_id": "c1", "content": "denied"}
                | {"is_error": True},
                kind=beta.BetaMessage,
            ),
        ],
        "media": [
            claude_user(claude.ImageBlockParam, type="image", source={"type": "url", "url": URL}),
            claude_user(
                claude.DocumentBlockParam,
                type="document",
                source={"type": "base64", "media_type": "application/pdf", "data": "JVBE"},
            ),
            claude_user(
                claude.ToolResultBlockParam,
                type="tool_result",
                tool_use_id="c1",
                content=[{"type": "image", "source": {"type": "url", "url": URL}}],
            ),
            claude_user(beta.BetaContainerUploadBlockParam, type="container_upload", file_id="f1"),
        ],
    },
    "bedrock": {
        "question": [bedrock("user", {"text": ASKED}, {"cachePoint": {"type": "default"}})],
        "reply": [converse({"text": SAID}), converse({"text": SAID})["output"]],
        "reasoning": [
            converse(
                {"reasoningContent": {"reasoningText": {"text": THOUGHT, "signature": "s"}}},
                {"reasoningContent": {"redactedContent": b"\xff"}},
                {"text": SAID},
            )
        ],
        "call": [converse({"toolUse": {"toolUseId": "c1", "name": "delete", "input": ARGS}})],
        "result": [
            bedrock("user", {"toolResult": {"toolUseId": "c1", "content": [content]}})
            for content in ({"text": "done"}, {"json": {"state": "done"}})
        ],
        "error": [
            bedrock(
                "user",
                {
                    "toolResult": {
                        "toolUseId": "c",
                        "content": [{"text": "denied"}],
                        "status": "error",
                    }
                },
            )
        ],
        "media": [
            bedrock("user", {"image": {"format": "png", "source": {"bytes": PNG}}}),
            bedrock(
                "user", {"video": {"format": "mp4", "source": {"s3Location": {"uri": "s3://b"}}}}
            ),
            bedrock("user", {"document": {"format": "pdf", "name": "a", "source": {"bytes": PNG}}}),
        ],
    },
    "gemini": {
        "question": [gemini.UserContent(ASKED)],
        "reply": [
            generated(gemini.Part(text=SAID, thought_signature=b"\xff")),
            generated(SAID).candidates[0],
            gemini.ModelContent(SAID),
        ],
        "reasoning": [generated(gemini.Part(text=THOUGHT, thought=True), SAID)],
        "call": [
            generated(GEMINI_CALL),
            generated(
                SAID,
                automatic_function_calling_history=[
                    gemini.UserContent(ASKED),
                    gemini.ModelContent(GEMINI_CALL),
                    gemini_result(result="done"),
                ],
            ),
        ],
        "result": [gemini_result(result="done")],
        "error": [
            gemini_result(error="denied"),
            generated(
                gemini.Part.from_code_execution_result(outcome="OUTCOME_FAILED", output="denied")
            ),
        ],
        "transcript": [generated(gemini.Part(audio_transcription={"text": SAID}))],
        "media": [
            gemini.UserContent([ASKED, gemini.Part.from_bytes(data=PNG, mime_type="image/png")]),
            gemini.UserContent(gemini.Part.from_uri(file_uri=URL, mime_type="video/mp4")),
        ],
    },
    "ollama": {
        "question": [ollama.Message(role="user", content=ASKED)],
        "reply": [
            ollama_reply(content=SAID),
            ollama.GenerateResponse(**OLLAMA, response=SAID, context=[1, 2]),
        ],
        "reasoning": [
            ollama_reply(content=SAID, thinking=THOUGHT),
            ollama.GenerateResponse(**OLLAMA, response=SAID, thinking=THOUGHT),
        ],
        "call": [ollama_reply(tool_calls=[{"function": {"name": "delete", "arguments": ARGS}}])],
        "result": [ollama.Message(role="tool", tool_name="delete", content="done")],
        "media": [ollama.Message(role="user", content=ASKED, images=[ollama.Image(value=PNG)])],
    },
    "langchain": {
        "question": [
            lc.HumanMessage(ASKED),
            lc.ChatMessage(ASKED, role="human"),
            ("human", ASKED),
            lc.message_to_dict(lc.HumanMessage(ASKED)),
            dumpd(lc.HumanMessage(ASKED)),
        ],
        "reply": [
            ai(SAID),
            ai([blocks.create_text_block(SAID)]),
            lc.AIMessageChunk("It is ") + lc.AIMessageChunk("gone."),
            ("ai", SAID),
        ],
        "reasoning": [
            ai([blocks.create_reasoning_block(THOUGHT), TEXT]),
            ai(SAID, additional_kwargs={"reasoning_content": THOUGHT}),
        ],
        "call": [
            ai("", tool_calls=[blocks.create_tool_call("delete", ARGS, id="c1")]),
            ai(
                [{"type": "tool_use", **USE}],
                tool_calls=[{"name": "delete", "args": ARGS, "id": "c1"}],
            ),
            ai([blocks.ServerToolCall(type="server_tool_call", id="c1", name="delete", args=ARGS)]),
            lc.AIMessageChunk(
                "", tool_call_chunks=[{"name": "delete", "args": json.dumps(ARGS), "id": "c1"}]
            ),
        ],
        "result": [lc.ToolMessage("done", tool_call_id="c1")],
        "error": [lc.ToolMessage("denied", tool_call_id="c1", status="error")],
        "transcript": [ai("", additional_kwargs={"audio": {"data": "UklG", "transcript": SAID}})],
        "media": [
            lc.HumanMessage([blocks.create_image_block(url=URL)]),
            lc.HumanMessage([blocks.create_video_block(file_id="f1")]),
            lc.HumanMessage([blocks.create_file_block(base64="JVBE", mime_type="application/pdf")]),
            lc.HumanMessage([blocks.create_plaintext_block(file_id="f1")]),
            lc.ToolMessage([TEXT, blocks.create_image_block(url=URL)], tool_call_id="c1"),
        ],
    },
    "pydantic-ai": {
        "question": [pai.ModelRequest.user_text_prompt(ASKED), pai_user(ASKED, pai.CachePoint())],
        "reply": [pai.ModelResponse([pai.TextPart(SAID)], model_name="m")],
        "reasoning": [pai.ModelResponse([pai.ThinkingPart(THOUGHT), pai.TextPart(SAID)])],
        "call": [
            pai.ModelResponse([pai.ToolCallPart("delete", ARGS)]),
            pai.ModelResponse([pai.NativeToolCallPart("delete", json.dumps(ARGS))]),
        ],
        "result": [pai.ModelRequest([pai.ToolReturnPart("delete", "done")])],
        "error": [
            pai.ModelRequest([pai.ToolReturnPart("delete", "denied", outcome="failed")]),
            pai.ModelRequest([pai.ToolReturnPart("delete", "denied", outcome="retried")]),
        ],
        "transcript": [pai.ModelResponse([pai.SpeechPart(speaker="assistant", transcript=SAID)])],
        "media": [
            pai_user(ASKED, pai.ImageUrl(f"{URL}.png")),
            pai_user(pai.BinaryContent(PNG, media_type="image/png")),
            pai.ModelResponse([pai.FilePart(pai.BinaryContent(PNG, media_type="image/png"))]),
            pai.ModelRequest([pai.ToolReturnPart("look", [pai.VideoUrl(f"{URL}.mp4")])]),
        ],
    },
}


def forms(message):
    yield "object", message
    if isinstance(message, pydantic.BaseModel):
        yield "dict", message.model_dump(warnings=False)
        sent = message.model_dump_json(exclude_none=True, by_alias=True, warnings=False)
        yield "json", json.loads(sent)
    elif dataclasses.is_dataclass(message):
        yield "json", json.loads(pai.ModelMessagesTypeAdapter.dump_json([message]))[0]


def cells(*kinds):
    found = [
        pytest.param(form, id=f"{provider}-{kind}-{number}-{name}")
        for provider, row in TABLE.items()
        for kind in kinds
        for number, message in enumerate(row.get(kind, []))
        for name, form in forms(message)
    ]
    return pytest.mark.parametrize("message", found)


@cells("question")
def test_a_question_is_the_users_words(message):
    state = make_state(message, [message])
    assert (state.text, state.given) == (ASKED, (Message("user", ASKED),))


@cells("reply", "reasoning", "transcript")
def test_a_reply_is_what_it_says(message):
    state = make_state(message, message, reference=message)
    assert (state.text, state.reference) == (SAID, SAID)
    assert state.given == state.messages == (Message("assistant", SAID),)


@cells("reasoning")
def test_reasoning_is_judged_on_request(message):
    text = make_state(message, reasoning=True).text
    assert text in (f"{THOUGHT}\n{SAID}", f"<think>{THOUGHT}</think>\n{SAID}")


@cells("call")
def test_a_call_is_seen_once(message):
    assert 'delete with {"path": "a.txt"}' in make_state(message).text
    once, never = called_tool("delete", arguments=ARGS, times=1), ~called_tool("delete")
    chat = Conversation().extend(message)
    assert all([once.run("", [message]), once.run(message), chat.evaluate(once)])
    assert not any([never.run("", [message]), never.run(message), chat.evaluate(never)])


@cells("result")
def test_a_result_is_the_tools(message):
    (result,) = make_state("", [message]).given
    assert (result.role, "done" in result.content, result.is_error) == ("tool", True, False)


@cells("error")
def test_a_failed_tool_is_marked(message):
    result = make_state("", [message]).given[-1]
    assert (result.role, "denied" in result.content, result.is_error) == ("tool", True, True)
    assert "Tool error" in Conversation().extend(message).transcript


@cells("question", "reply", "reasoning", "call", "result", "error")
def test_a_state_survives_being_stored(message):
    state = make_state([message, ("human", "Thanks.")], [message])
    assert make_state(**json.loads(json.dumps(state.to_dict()))) == state


@cells("media")
@pytest.mark.parametrize("place", ["text", "given", "sources"])
def test_other_media_links_and_damaged_images_are_refused(message, place):
    with pytest.raises(UnreadableInputError, match=r"only text|never fetches|damaged"):
        make_state(**{"text": SAID, place: message})


@pytest.mark.parametrize("place", ["text", "given"])
def test_an_image_is_read(place):
    Image.new("RGB", (3, 2), "red").save(file := io.BytesIO(), "PNG")
    png, letters = file.getvalue(), base64.b64encode(file.getvalue()).decode()
    url, source = f"data:image/png;base64,{letters}", {"media_type": "image/png", "data": letters}
    binary = pai.BinaryContent(png, media_type="image/png")
    for message in (
        chat_user({"type": "image_url", "image_url": {"url": url}}),
        responses_user({"type": "input_image", "image_url": url, "detail": "auto"}),
        response(item("image_generation_call", result=letters, status="completed")),
        claude_user(claude.ImageBlockParam, type="image", source={"type": "base64", **source}),
        bedrock("user", {"image": {"format": "png", "source": {"bytes": png}}}),
        gemini.UserContent([ASKED, gemini.Part.from_bytes(data=png, mime_type="image/png")]),
        ollama.Message(role="user", content=ASKED, images=[ollama.Image(value=png)]),
        lc.HumanMessage([blocks.create_image_block(base64=letters, mime_type="image/png")]),
        lc.ToolMessage([TEXT, blocks.create_image_block(url=url)], tool_call_id="c1"),
        pai_user(ASKED, binary),
        pai.ModelRequest([pai.ToolReturnPart("look", binary)]),
        pai.ModelResponse([pai.FilePart(binary)]),
    ):
        (image,) = make_state(**{"text": SAID, place: message}).images
        assert image.data == png


def test_a_bare_list_of_parts_is_a_reply():
    thinking = {"type": "thinking", "thinking": THOUGHT, "signature": "s"}
    for parts in (
        claude_reply(thinking, TEXT).content,
        claude_reply(thinking, TEXT).model_dump()["content"],
        TABLE["openai-responses"]["reasoning"][0].output,
        TABLE["gemini"]["reasoning"][0].parts,
        TABLE["bedrock"]["reasoning"][0]["output"]["message"]["content"],
        TABLE["pydantic-ai"]["reasoning"][0].parts,
    ):
        assert make_state(parts).text == SAID


def test_tools_that_the_provider_runs_are_calls_with_results():
    page = {"type": "web_search_result", "title": "Cats", "url": URL, "encrypted_content": "Zm9v"}
    cited = {"type": "web_search_result_location", "url": URL, "cited_text": "Cats purr."}
    reply = claude_reply(
        {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {"query": "cats"}},
        {"type": "web_search_tool_result", "tool_use_id": "s1", "content": [page]},
        {"type": "text", "text": "Cats "},
        {"type": "text", "text": "purr.", "citations": [cited | {"encrypted_index": "x"}]},
    )
    call, result, answer = make_state(reply).messages
    assert (call.tool_calls[0].name, result.tool_call_id) == ("web_search", "s1")
    assert ("Cats" in result.content, "Zm9v" in result.content) == (True, False)
    assert answer.content == "Cats purr."
    search = item("web_search_call", status="completed", action={"type": "search", "query": "cats"})
    code = gemini.Part.from_executable_code(code="print('cats')", language="PYTHON")
    for reply, name in ((response(search), "web_search"), (generated(code), "code_execution")):
        (call,) = make_state(reply).messages[0].tool_calls
        assert (call.name, "cats" in call.arguments) == (name, True)


def test_every_call_among_openais_output_items_is_seen():
    kinds = get_args(get_args(responses.ResponseOutputItem)[0])
    names = [get_args(kind.model_fields["type"].annotation)[0] for kind in kinds]
    calls = [name for name in names if name.endswith("_call") and name != "image_generation_call"]
    assert len(calls) > 10
    named = ("function_call", "custom_tool_call")
    for name in calls:
        fields = {"type": name, "id": "c1"} | ({"name": "x"} if name in named else {})
        assert (
            len(make_state({"object": "response", "output": [fields]}).messages[0].tool_calls) == 1
        )


def test_a_stream_of_langchain_chunks_is_one_message():
    chunks = [
        lc.AIMessageChunk(
            "It is ", tool_call_chunks=[{"name": "delete", "args": '{"pa', "index": 0}]
        ),
        lc.AIMessageChunk("gone.", tool_call_chunks=[{"args": 'th": "a.txt"}', "index": 0}]),
    ]
    (message,) = make_state(chunks).messages
    assert (message.content, json.loads(message.tool_calls[0].arguments)) == (SAID, ARGS)


def test_an_agents_run_is_its_output_with_its_calls():
    agent = Agent(TestModel(custom_output_text=SAID), instructions="Be brief.")

    @agent.tool_plain
    def delete(path: str) -> str:
        return "done"

    run = agent.run_sync(ASKED)
    state = make_state(run, run)
    assert state.text == SAID
    assert [turn.role for turn in state.given] == [
        "system",
        "user",
        "assistant",
        "tool",
        "assistant",
    ]
    assert [call.name for turn in state.messages for call in turn.tool_calls] == ["delete"]


def test_ollamas_own_types_take_our_decision_requests():
    questions = [
        YesNo("is polite", yes={"has": ["please"]}, no="It is curt."),
        Choice("Which?", {"a": {"about": "money"}, "b": None}),
        Score("How good?", [1, ["fine", "fair"], "great"]),
    ]
    request = ollama._types.SystemOneRequest(
        model="m",
        state=write_state(make_state(SAID, ASKED)),
        questions={f"q{n}": write_question(one, plain=True) for n, one in enumerate(questions)},
    )
    assert json.loads(request.questions["q1"].criteria["a"]) == {"about": "money"}
