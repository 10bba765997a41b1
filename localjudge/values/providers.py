"""How to tell each provider's messages, parts and replies from other data.

OpenAI (Chat and Responses), Anthropic, Bedrock, Gemini, Ollama, LangChain and pydantic-ai are known
by their field names, so no SDK is imported, and an SDK's object reads as its dict does.
"""

import dataclasses
import re
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from localjudge.values.data import MEDIA_KEYS
from localjudge.values.errors import UnreadableInputError

Fields: TypeAlias = dict[str, Any]


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_ROLES = {role: role for role in ("user", "assistant", "system", "developer", "tool", "function")}
_ROLES |= {"human": "user", "ai": "assistant", "model": "assistant"}
_SDKS = ("openai.", "anthropic.", "google.genai.", "ollama.", "langchain_core.", "pydantic_ai.")

BODIES = _words("content parts tool_calls function_call refusal audio thinking images")
_PLAIN_KEYS = _words("role content name id type status")
# One of these shows a mapping with a role to be a message, whatever else it holds.
_MARKS = _words(
    "tool_call_id tool_name refusal audio thinking reasoning reasoning_content images stop_reason"
)
_TEXT_KEYS = _words("type text citations annotations cache_control logprobs id index extras")

TEXTS = _words("text input_text output_text text-plain text-content refusal compaction")
THOUGHTS = ("thinking", "reasoning_content", "reasoning", "redacted_thinking")
CALL = re.compile(r".*(tool_use|[_-]call|_call_chunk)|mcp_approval_request|program")
RESULT = re.compile(r".*(tool_result|tool-return|_output)|mcp_approval_response|retry-prompt")
_OUTPUT_ITEMS = _words(
    "function_call custom_tool_call mcp_call web_search_call file_search_call shell_call "
    "code_interpreter_call computer_call local_shell_call apply_patch_call image_generation_call"
)
# These set up the model or its cache. Nobody says or does anything in them.
SETTINGS = _words(
    "cache_point cache-point tool_addition tool_removal mcp_tool_listing mcp_list_tools fallback "
    "additional_tools configuration_update compaction_trigger reasoning_deadline "
    "tool-availability-delta capability-load-delta model-settings-delta instruction-baseline"
)
# Bedrock and Gemini name a part by its one key. Each has the type of the part that it is like.
_KEYED = {
    "tool_use": "tool_use",
    "tool_result": "tool_result",
    "function_call": "tool_use",
    "function_response": "tool_result",
    "tool_call": "tool_use",
    "tool_response": "tool_result",
    "executable_code": "code_execution_call",
    "code_execution_result": "tool_result",
    "reasoning_content": "reasoning",
    "citations_content": "search_result",
    "search_result": "search_result",
    "guard_content": "text",
    "audio_transcription": "text",
    "cache_point": "cache_point",
    "tool_addition": "tool_addition",
    "tool_removal": "tool_removal",
}
_IMAGES = _words(
    "image image_url input_image output_image image-url computer_screenshot image_generation_call"
)
_PAYLOADS = (
    *("image_url", "image", "source", "inline_data", "file_data"),
    *("data", "base64", "bytes", "result", "url", "file_uri"),
)
_HUMP = re.compile("(?<=[a-z])[A-Z]")
_MOST_FIELDS = 200


def is_message(item: object) -> bool:
    """Whether this is surely a message or a reply, and not data that has some of their keys."""
    if is_run(item):
        return True
    if isinstance(item, list) or (fields := message_fields(item)) is None:
        return False
    return _is_turn(fields) or _is_reply(fields) or _is_output_item(fields)


def is_part(item: object) -> bool:
    """Whether this is surely a part of a message's content."""
    fields = without_none(fields_of(item) or {})
    kind = kind_of(fields)
    if not kind:
        if _from_sdk(item) and "role" not in fields:
            return bool(kind_of(typed(fields)))
        keyed = len(fields.keys() - {"thought_signature"}) == 1 and kind_of(typed(fields))
        return bool(keyed) and "text" not in fields
    if _from_sdk(item) or "part_kind" in fields:
        return kind in TEXTS or is_step_kind(kind)
    if kind in ("text", "input_text", "output_text"):
        return isinstance(fields.get("text"), str) and fields.keys() <= _TEXT_KEYS
    if kind in THOUGHTS:
        return kind in fields or kind == "redacted_thinking"
    if kind.endswith(("tool_use", "tool_call")):
        return "name" in fields and bool(fields.keys() & {"input", "args"})
    return kind.endswith("tool_result") and "tool_use_id" in fields


def is_step(item: object) -> bool:
    """Whether this may stand among messages, as an item of OpenAI's Responses does."""
    kind = kind_of(fields_of(item) or {})
    return is_step_kind(kind) or kind in SETTINGS


def is_run(item: object) -> bool:
    """Whether this is the result of a pydantic-ai agent's run."""
    return _from_sdk(item) and hasattr(item, "all_messages") and hasattr(item, "output")


def is_step_kind(kind: str) -> bool:
    return kind in THOUGHTS or bool(CALL.fullmatch(kind) or RESULT.fullmatch(kind))


def _is_turn(fields: Fields) -> bool:
    if kind_of(fields) in ("request", "response"):
        held = as_list(fields.get("parts"))
        return bool(held) and all("part_kind" in (fields_of(part) or {}) for part in held)
    role, content = role_of(fields), first_of(fields, "content", "parts")
    if "additional_kwargs" in fields:
        return role is not None
    if role not in _ROLES or not fields.keys() & BODIES:
        return False
    plain = fields.keys() <= _PLAIN_KEYS | {"parts"}
    if "role" not in fields:
        return plain and kind_of(fields) in ("human", "ai")
    if fields.get("type") == "message" or fields.keys() & {"tool_calls", "function_call"}:
        return True
    if "content" in fields and fields.keys() & _MARKS:
        return True
    parts = (typed(without_none(fields_of(part) or {})) for part in as_list(content))
    known = (kind_of(part) or part.keys() & MEDIA_KEYS for part in parts)
    return plain and (isinstance(content, str | None) or any(known))


def _is_output_item(fields: Fields) -> bool:
    kind = kind_of(fields)
    if kind == "reasoning":
        return isinstance(fields.get("summary"), list)
    return kind.removesuffix("_output") in _OUTPUT_ITEMS and bool(fields.keys() & {"id", "call_id"})


def _is_reply(fields: Fields) -> bool:
    try:
        return in_reply(fields, "") is not None
    except (ValueError, UnreadableInputError):
        return True


def in_reply(fields: Fields, where: str) -> list[object] | None:
    """The messages of a whole reply, without its ids and usage, or ``None`` if it is no reply."""
    output, named = fields.get("output"), fields.get("object")
    first = fields_of(next(iter(as_list(fields.get("choices"))), None)) or {}
    ollama = fields.keys() >= {"model", "created_at", "done"} and bool(
        fields.keys() & {"message", "response"}
    )
    if named == "chat.completion.chunk" or (ollama and fields["done"] is False):
        raise ValueError(f"Found a piece of a stream in {where}. Pass the whole reply.")
    if named == "response" and isinstance(output, list):
        return output or [{"role": "assistant", "content": ""}]
    if named in ("chat.completion", "text_completion") or _is_turn(nested(first, "message")):
        choice = _only(fields.get("choices"), where)
        return [choice.get("message") or {"role": "assistant", "content": choice.get("text")}]
    first = fields_of(next(iter(as_list(fields.get("candidates"))), None)) or {}
    gemini = "usage_metadata" in fields and "candidates" in fields
    blocked = "block_reason" in nested(fields, "prompt_feedback")
    if gemini or blocked or nested(first, "content").get("role") == "model":
        content = nested(_only(fields.get("candidates"), where), "content")
        return [*_own_calls(fields), {"role": "model", "parts": content.get("parts")}]
    if "finish_reason" in fields and nested(fields, "content").get("role") == "model":
        return [fields["content"]]
    if "stop_reason" in fields and _is_turn(nested(nested(fields, "output"), "message")):
        return [nested(fields, "output")["message"]]
    if ollama and "response" in fields:
        said = {"role": "assistant", "content": fields["response"], "images": fields.get("image")}
        return [said | {"thinking": fields.get("thinking")}]
    if (len(fields) == 1 or fields.keys() & {"done", "finish_reason"}) and _is_turn(
        nested(fields, "message")
    ):
        return [fields["message"]]
    return None


def _only(choices: object, where: str) -> Fields:
    listed = as_list(choices)
    if not listed:
        raise UnreadableInputError(f"The reply in {where} is empty. Was its prompt blocked?")
    if len(listed) > 1:
        raise ValueError(f"The reply in {where} has {len(listed)} choices. Pass one of them.")
    return fields_of(listed[0]) or {}


def _own_calls(reply: Fields) -> list[object]:
    """The calls that Gemini's SDK made by itself since the user last spoke, and their results."""
    steps: list[object] = []
    for turn in as_list(reply.get("automatic_function_calling_history")):
        fields = fields_of(turn) or {}
        spoke = fields.get("role") != "model" and not has_result(fields.get("parts"))
        steps = [] if spoke else [*steps, turn]
    return steps


def joined_chunks(items: Iterable[object]) -> list[object]:
    """The items, with the chunks of each LangChain stream added up."""
    joined: list[Any] = []
    for item in items:
        last = joined[-1] if joined else None
        if _is_chunk(item) and _is_chunk(last) and getattr(last, "chunk_position", 0) != "last":
            if not (_from_sdk(last) and _from_sdk(item)):
                raise ValueError("Found pieces of a stream as dicts. Add up the chunks first.")
            joined[-1] += item
        else:
            joined.append(item)
    return joined


def _is_chunk(item: object) -> bool:
    kind = item.get("type") if isinstance(item, Mapping) else getattr(item, "type", None)
    return isinstance(kind, str) and kind.endswith("MessageChunk")


def message_fields(item: object) -> Fields | None:
    """``fields_of``, with LangChain's pairs and its two stored forms undone."""
    if isinstance(item, tuple | list) and len(item) == 2 and isinstance(item[0], str):
        return {"role": item[0], "content": item[1]} if item[0] in _ROLES else None
    if (fields := fields_of(item)) is None:
        return None
    if "additional_kwargs" in (data := nested(fields, "data")) and "type" in fields:
        return data
    if fields.get("lc") == 1 and "content" in (stored := nested(fields, "kwargs")):
        return {"additional_kwargs": {}} | stored
    return fields


def fields_of(item: object) -> Fields | None:
    """The fields of a mapping or an object, one level deep, with camelCase names as snake_case."""
    if isinstance(item, type):
        return None
    if hasattr(type(item), "model_fields"):
        item = vars(item) | (getattr(item, "__pydantic_extra__", None) or {})
    elif dataclasses.is_dataclass(item):
        item = {one.name: getattr(item, one.name) for one in dataclasses.fields(item)}
    elif hasattr(item, "model_dump"):
        item = item.model_dump()
    if not isinstance(item, Mapping):
        return None
    if len(item) > _MOST_FIELDS:
        return {str(key): value for key, value in item.items()}
    return {_HUMP.sub(lambda hump: f"_{hump[0].lower()}", str(k)): v for k, v in item.items()}


def typed(fields: Fields) -> Fields:
    """A part of Bedrock's or Gemini's in the form of one that has a type."""
    if kind_of(fields):
        return fields
    for key, kind in _KEYED.items():
        if (inner := fields_of(fields.get(key))) is not None:
            inner = without_none(inner)
            if key == "guard_content" and "text" not in inner:
                return inner
            return inner | {"type": kind}
    if "text" in fields:
        return fields | {"type": "thinking" if fields.get("thought") else "text"}
    return {"type": "thinking"} if fields.keys() == {"thought_signature"} else fields


def image_in(fields: Fields) -> object:
    """The bytes, base64 or URL of a part that is an image. ``None`` for any other part."""
    found: Any = fields
    is_image = kind_of(fields) in _IMAGES or (not kind_of(fields) and fields.keys() == {"image"})
    for _ in range(4):
        if (inner := fields_of(found)) is None:
            return found if is_image and isinstance(found, str | bytes) else None
        is_image |= str(first_of(inner, "mime_type", "media_type")).startswith("image/")
        found = first_of(inner, *_PAYLOADS, *["content"] * (kind_of(inner) == "file"))
    return None


def holds_text(fields: Fields) -> bool:
    kind = kind_of(fields)
    if kind == "document":
        return nested(fields, "source").get("type") in ("text", "content")
    if kind == "search_result":
        return isinstance(fields.get("content"), list)
    if kind in TEXTS:
        return isinstance(first_of(fields, "text", "refusal", "content"), str)
    return fields.keys() == {"search_result"} or (
        fields.keys() == {"text"} and isinstance(fields["text"], str)
    )


def has_result(content: object) -> bool:
    parts = (typed(without_none(fields_of(part) or {})) for part in as_list(content))
    return any(kind_of(part) == "tool_result" for part in parts)


def failed(fields: Fields) -> bool:
    outcome = getattr(fields.get("outcome"), "value", fields.get("outcome"))
    return bool(
        fields.get("is_error")
        or fields.get("error")
        or fields.get("status") in ("error", "failed")
        or fields.get("approve") is False
        or outcome not in (None, "success", "OUTCOME_OK")
        or kind_of(fields) == "retry-prompt"
        or kind_of(nested(fields, "content")).endswith("_error")
        or nested(fields, "response").get("error")
    )


def role_of(fields: Fields) -> str | None:
    if isinstance(role := fields.get("role"), str) and role.strip():
        return _ROLES.get(role, str.__str__(role))
    if "parts" in fields and not kind_of(fields):
        return "user"  # Gemini's default.
    return _ROLES.get(kind_of(fields).removesuffix("MessageChunk").lower())


def kind_of(fields: Fields) -> str:
    kind = first_of(fields, "part_kind", "type", "kind")
    return kind if isinstance(kind, str) else ""


def _from_sdk(item: object) -> bool:
    return any(base.__module__.startswith(_SDKS) for base in type(item).__mro__)


def nested(fields: Fields, key: str) -> Fields:
    return fields_of(fields.get(key)) or {}


def first_of(fields: Fields, *keys: str) -> Any:
    return next((fields[key] for key in keys if fields.get(key) is not None), None)


def as_list(value: object) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [] if value is None else [value]


def without_none(fields: Fields) -> Fields:
    return {key: value for key, value in fields.items() if value is not None}
