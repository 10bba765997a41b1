"""Users' structured values as plain JSON data, and a mapping that cannot be changed."""

import dataclasses
import datetime
import decimal
import enum
import math
import numbers
import re
import uuid
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any, NoReturn, TypeAlias, TypeVar

from localjudge.values.characters import is_invisible
from localjudge.values.errors import InputTooLongError, NotTextError

Json: TypeAlias = "str | int | float | bool | list[Json] | dict[str, Json] | None"

MAX_DEPTH = 64
MAX_VALUES = 1_000_000

_MEDIA_URL = re.compile(r"\s*data:(image|audio|video)/[\w.+-]+;base64,", re.IGNORECASE)
_MEDIA_PARTS = frozenset({"image", "image_url", "input_image", "audio", "input_audio"})
_MEDIA_FIELDS = frozenset({"image", "image_url", "input_audio", "source", "data", "base64"})
# Users' own data has these types too, so outside a message the rest of the keys must fit as well.
_MEDIA_TYPES = _MEDIA_PARTS | frozenset(
    "video video_url input_video audio_url output_audio output_image image_file file input_file "
    "document document_url media text-plain container_upload computer_screenshot "
    "image_generation_call image-url audio-url video-url document-url uploaded-file binary".split()
)
_PAYLOADS = _MEDIA_FIELDS | frozenset(
    "url file file_id file_data file_url file_uri video video_url audio_url result".split()
)
_ABOUT_PAYLOADS = frozenset(
    "type kind id index detail filename mime_type media_type source_type extras cache_control "
    "status identifier vendor_metadata force_download provider_name".split()
)
MEDIA_KEYS = frozenset(
    "image document video audio inline_data inlineData file_data fileData".split()
)

K = TypeVar("K")
V = TypeVar("V")


class FrozenDict(dict[K, V]):
    """A read-only ``dict``. Unlike a mapping proxy, it pickles and goes through ``json``."""

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError("This mapping is read-only. Change a copy: dict(mapping).")

    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (dict(self),)


def not_text(what: str, found: str) -> NotTextError:
    """The refusal of an input that no text model can read."""
    return NotTextError(
        f"Found {found} in {what}, where the judge reads only text, not images, audio or bytes. "
        "Pass decoded text, a caption or a transcript. An image goes in images=[...]."
    )


def refuse_media(fields: Mapping[Any, Any], what: str, *, is_part: bool = False) -> None:
    """Raise if this is an image, a sound, a video or a file, in the form of any provider.

    ``is_part`` says that it is a message or a part of one, and so cannot be other data.
    """
    if found := _media(fields, is_part):
        raise not_text(what, f"an image or other media ({found})")


def is_media_part(fields: Mapping[Any, Any]) -> bool:
    """Whether this is media even where it might be a user's own data."""
    return _media(fields, False) is not None


def _media(fields: Mapping[Any, Any], is_part: bool) -> str | None:
    kind = fields.get("part_kind") or fields.get("type") or fields.get("kind")
    if isinstance(kind, str) and kind in _MEDIA_TYPES:
        source = fields.get("source")
        form = source.get("type") if isinstance(source, Mapping) else getattr(source, "type", None)
        if (kind == "document" and form in ("text", "content")) or (
            kind == "text-plain" and fields.get("text") is not None
        ):
            return None
        keys = {str(key).lstrip("_") for key in fields}
        fits = keys & _PAYLOADS and keys <= _PAYLOADS | _ABOUT_PAYLOADS
        known = "type" in keys and kind in _MEDIA_PARTS and keys & _MEDIA_FIELDS
        if is_part or fits or known or form in ("base64", "url", "file"):
            return f"type {kind!r}"
    if "role" in fields and "content" in fields and fields.get("images"):
        return "'images'"
    if "role" not in fields and (is_part or len(fields) == 1):
        for key in sorted(MEDIA_KEYS & fields.keys()):
            held = fields[key]
            marks = {"source", "mime_type", "mimeType"}
            if held and (is_part or (isinstance(held, Mapping) and marks & held.keys())):
                return repr(key)
    return None


def to_data(value: object, what: str) -> Json:
    """Copy ``value`` as plain JSON data. ``what`` names it in errors, as in "the text"."""
    return _Converter(what).convert(value)


def check_whole(value: object, name: str, least: int = 0, most: float = math.inf) -> int:
    """Validate a whole number. ``True`` is none."""
    if isinstance(value, bool) or not isinstance(value, int):
        raise TypeError(f"{name} is a whole number, not {value!r}.")
    if not least <= value <= most:
        highest = f" and at most {most}" * (most < math.inf)
        raise ValueError(f"{name} is at least {least}{highest}, not {value}.")
    return value


def is_blank(data: Json) -> bool:
    """Whether there is nothing to read: no visible character, or an empty container."""
    if isinstance(data, str):
        return is_invisible(data)
    return data is None or data == [] or data == {}


class _Converter:
    def __init__(self, what: str) -> None:
        self._what = what
        self._parents: list[int] = []
        self._values = 0

    def convert(self, value: object) -> Json:
        # Shared references can make a small object unfold into billions of values.
        self._values += 1
        if self._values > MAX_VALUES:
            raise InputTooLongError(
                f"There are more than {MAX_VALUES:,} values in {self._what}. Pass a part of it."
            )
        if isinstance(value, enum.Enum):
            return self.convert(value.value)
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, str):
            if _MEDIA_URL.match(value):
                raise not_text(self._what, "an image or other media as a data URL")
            return str.__str__(value)
        if isinstance(value, numbers.Integral):
            return int(value)
        if isinstance(value, numbers.Real):
            if not math.isfinite(value):
                raise ValueError(f"Found {value} in {self._what}. Use None for a missing value.")
            return float(value)
        if isinstance(value, datetime.date | datetime.time):
            return value.isoformat()
        if isinstance(value, decimal.Decimal | uuid.UUID | PurePath | datetime.timedelta):
            return str(value)
        if isinstance(value, bytes | bytearray | memoryview):
            raise not_text(self._what, "bytes")
        if id(value) in self._parents:
            raise ValueError(f"Found a cycle in {self._what}: it contains itself. Pass a tree.")
        if len(self._parents) >= MAX_DEPTH:
            raise ValueError(
                f"Found over {MAX_DEPTH} levels of nesting in {self._what}: flatten it."
            )
        self._parents.append(id(value))
        data = self._container(value)
        self._parents.pop()
        return data

    def _container(self, value: object) -> Json:
        if isinstance(value, Mapping):
            return self._mapping(value)
        if isinstance(value, tuple) and hasattr(value, "_asdict"):
            return self._mapping(value._asdict())
        if isinstance(value, list | tuple):
            return [self.convert(item) for item in value]
        if isinstance(value, set | frozenset):
            return sorted((self.convert(item) for item in value), key=repr)
        if not isinstance(value, type):
            if dataclasses.is_dataclass(value):
                fields = dataclasses.fields(value)
                return self._mapping({field.name: getattr(value, field.name) for field in fields})
            if hasattr(value, "model_dump"):
                return self.convert(value.model_dump(mode="json"))
        kind = type(value).__name__
        if "image" in kind.lower():
            raise not_text(self._what, f"an image ({kind})")
        raise TypeError(
            f"Found a value of type {kind} in {self._what}. Pass a string, or a mapping, list, "
            "dataclass or Pydantic model of plain values."
        )

    def _mapping(self, value: Mapping[Any, object]) -> Json:
        refuse_media(value, self._what)
        data: dict[str, Json] = {}
        for key, item in value.items():
            name = str(self.convert(key))
            if name in data:
                raise ValueError(f"Two keys in {self._what} both read {name!r}. Rename one.")
            data[name] = self.convert(item)
        return data
