"""A YAML file as nodes, each with its line. Nothing in it is run, and its size is bounded.

Whoever reads a node says which type it has. YAML's own guess would make False of ``no``, 1.1 of
``1.10`` and 750 of ``12:30``.
"""

import difflib
import json
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from localjudge.values.data import Json
from localjudge.values.errors import JudgeError
from localjudge.values.files import WESTERN, decode, encoding_named

_NULLS = ("", "~", "null", "Null", "NULL")
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,3})?")
_JSON_SCALAR = re.compile(r"true|false|-?(0|[1-9][0-9]{0,99})(\.[0-9]+)?")


class SuiteError(ValueError):
    """A suite, or one case of it, cannot be used. The message names the file and the line."""


def suggestion(word: str, known: Collection[str]) -> str:
    """A question about the nearest known word, if one is near."""
    near = difflib.get_close_matches(word.lower(), known, n=1)
    return f" Did you mean {near[0]!r}?" if near else ""


@dataclass(frozen=True, eq=False)
class Node:
    """A scalar as it was written, a list or a mapping."""

    value: "str | list[Node] | dict[str, Node]" = field(repr=False)
    where: str
    plain: bool = False
    """It is a scalar without quotes."""
    lost: str = ""
    """What follows a plain scalar as a comment, though it looks like a part of it."""
    swallowed: str = ""
    """A line that YAML adds to a plain scalar, though it looks like an item of a list."""
    keys: "dict[str, Node]" = field(default_factory=dict, repr=False)
    size: int = 1
    """A measure of it with every alias written out."""
    depth: int = 0

    def error(self, cause: str) -> SuiteError:
        """An error about this value, to raise."""
        return SuiteError(f"{self.where}: {cause}")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Give this value's place to the misuse that the block raises."""
        try:
            yield
        except SuiteError:
            raise
        except (ValueError, TypeError, JudgeError) as error:
            raise self.error(str(error)) from error

    @property
    def is_null(self) -> bool:
        """Whether it is left empty, or says null."""
        return self.plain and self.value in _NULLS

    def text(self) -> str:
        """The scalar as written."""
        if not isinstance(self.value, str):
            raise self.error(
                f"expected text, and found {self._found()}. Put the text in single quotes if it "
                "holds ': ' or starts with a bracket."
            )
        if self.lost:
            raise self.error(
                f"YAML reads {self.lost!r} as a comment. Put the whole text in quotes, or put a "
                "space after the # if it is a comment."
            )
        if self.swallowed:
            raise self.error(
                f"YAML reads the line {self.swallowed!r} as a part of this text. If it is an item "
                "of its own, indent it like the one above. If not, write the text as a `|` block."
            )
        if self.is_null:
            raise self.error(f"expected text, and found {self._found()}. Put the text in quotes.")
        return self.value

    def number(self) -> float:
        """A decimal number."""
        if not isinstance(self.value, str) or not _NUMBER.fullmatch(self.value):
            raise self.error(f"expected a number such as 0.8, and found {self._found()}.")
        return float(self.value)

    def whole(self) -> int:
        """A whole number."""
        if not isinstance(self.value, str) or not re.fullmatch("[0-9]{1,18}", self.value):
            raise self.error(f"expected a whole number such as 80, and found {self._found()}.")
        return int(self.value)

    def flag(self) -> bool:
        """True or false."""
        word = self.value.lower() if isinstance(self.value, str) else ""
        if word not in ("true", "yes", "false", "no"):
            raise self.error(f"expected true or false, and found {self._found()}.")
        return word in ("true", "yes")

    def items(self) -> "list[Node]":
        """The items of a list. Anything else is a list of one."""
        return self.value if isinstance(self.value, list) else [self]

    def fields(self, known: Collection[str] | None = None) -> "dict[str, Node]":
        """The values of a mapping, which has no key but the known ones."""
        if not isinstance(self.value, dict):
            such = f" ({', '.join(known)})" if known else ""
            raise self.error(f"expected keys{such} with values, and found {self._found()}.")
        for key in self.value:
            if known is not None and key not in known:
                quote = " Put a text that holds ': ' in quotes." * (" " in key)
                raise self.keys[key].error(
                    f"unknown key {key!r}.{suggestion(key, known) or quote} "
                    f"The keys here are {', '.join(known)}."
                )
        return self.value

    def data(self) -> Json:
        """Free-form data. Only what JSON spells as a number or a bool becomes one."""
        if isinstance(self.value, list):
            return [item.data() for item in self.value]
        if isinstance(self.value, dict):
            return {key: item.data() for key, item in self.value.items()}
        if self.is_null and not self.lost:
            return None
        text = self.text()
        is_json = self.plain and _JSON_SCALAR.fullmatch(text)
        return json.loads(text) if is_json else text

    def _found(self) -> str:
        if isinstance(self.value, str):
            return "no value" if self.is_null else repr(self.value[:40])
        return "a list" if isinstance(self.value, list) else "a mapping"


MAX_BYTES = 64 * 2**20
MAX_DEPTH = 40
# Aliases may repeat a block in every case, but not multiply each other.
_FREE_SIZE = 100_000
_GROWTH = 50
_CHARACTERS_A_UNIT = 100

_LINE_END = re.compile("[\n\x85\u2028\u2029]")
_TIGHT_COMMENT = re.compile(r"[ \t]*(#[^\s#].*)")
_PASTED_KEY = re.compile(r"^[ -]*\w+:\xa0", re.MULTILINE)
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def read_document(path: Path, encoding: str | None = None) -> Node:
    """The one document in the file."""
    if path.stat().st_size > MAX_BYTES:
        raise SuiteError(
            f"{path} is over {MAX_BYTES >> 20} MiB. Put its texts in a file of outputs."
        )
    # The encoding may be named for a file of outputs, and would garble a suite that is UTF-8.
    content, other = path.read_bytes(), encoding_named(encoding) if encoding else WESTERN
    encodings = [other] if b"\0" in content else ["utf-8", other]
    text = decode(content, str(path), encodings, "Save it as UTF-8, or give --encoding.")
    text = re.sub("\r\n?", "\n", text)
    try:
        return _Composer(path, text).document()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        # YAML stumbles over such a key only on the line after it.
        if pasted := _PASTED_KEY.search(text):
            number = text.count("\n", 0, pasted.end()) + 1
            if number in (line - 1, line):
                raise SuiteError(
                    f"{path}, line {number}: a no-break space follows the key. Use a plain space."
                ) from error
        begun = error.context_mark and f" {error.context} from line {error.context_mark.line + 1}"
        # As Python writes it, so that a tab or a no-break space shows.
        shown = repr("".join(_LINE_END.split(text)[line - 1 : line])[:60])
        raise SuiteError(
            f"{path}, line {line}: {shown} is not valid YAML: {error.problem}{begun or ''}. "
            "Indent with spaces, and put a text that holds ': ' or starts with a sign in quotes."
        ) from error
    except yaml.YAMLError as error:
        bad = yaml.reader.Reader.NON_PRINTABLE.search(text)
        line = text.count("\n", 0, bad.start()) + 1 if bad else 1
        raise SuiteError(
            f"{path}, line {line}: YAML allows no control character. Remove it, or write it as an "
            'escape in double quotes, such as "\\x1b".'
        ) from error


class _Composer:
    def __init__(self, path: Path, text: str) -> None:
        self._path = path
        self._lines = _LINE_END.split(text)
        self._events: Iterator[yaml.Event] = yaml.parse(text, _LOADER)
        self._anchors: dict[str, Node] = {}
        self._most = _FREE_SIZE + _GROWTH * (len(self._lines) + len(text) // _CHARACTERS_A_UNIT)

    def document(self) -> Node:
        starts = (event for event in self._events if isinstance(event, yaml.DocumentStartEvent))
        nodes = [node for _ in starts if not (node := self._node(next(self._events), 0)).is_null]
        if not nodes:
            raise SuiteError(f"{self._path} is empty. A suite has a list of cases under `cases:`.")
        if len(nodes) > 1:
            raise nodes[1].error("a second document starts here. Remove the --- above it.")
        return nodes[0]

    def _node(self, event: yaml.Event, level: int) -> Node:
        assert isinstance(event, yaml.NodeEvent)
        assert event.start_mark is not None
        place = Node("", f"{self._path}, line {event.start_mark.line + 1}")
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise place.error(
                    f"no &{event.anchor} ends above *{event.anchor}. If it is text, quote it."
                )
            node = self._anchors[event.anchor]
        elif (tag := getattr(event, "tag", None)) not in (None, "tag:yaml.org,2002:str"):
            raise place.error(
                f"a suite has no tags, such as {tag}. If it is text, put it in quotes."
            )
        elif isinstance(event, yaml.ScalarEvent):
            node = self._scalar(event, place.where)
        else:
            node = self._collection(event, place, level)
        if level + node.depth > MAX_DEPTH:
            raise _too_deep(place)
        if node.size > self._most:
            raise place.error("the aliases here multiply into too many values. Use fewer of them.")
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _scalar(self, event: yaml.ScalarEvent, where: str) -> Node:
        plain, lost, swallowed = not event.style and not event.tag, "", ""
        start, end = event.start_mark, event.end_mark
        if plain and start and end and end.line < len(self._lines):
            comment = _TIGHT_COMMENT.match(self._lines[end.line], end.column)
            lost = comment[1].rstrip() if comment else ""
            later = map(str.strip, self._lines[start.line + 1 : end.line + 1])
            swallowed = next((line[:60] for line in later if line.startswith("- ")), "")
        size = 1 + len(event.value) // _CHARACTERS_A_UNIT
        return Node(event.value, where, plain, lost, swallowed, size=size)

    def _collection(self, start: yaml.Event, place: Node, level: int) -> Node:
        if level >= MAX_DEPTH:
            raise _too_deep(place)
        parts = []
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            parts.append(self._node(event, level + 1))
        size = 1 + sum(part.size for part in parts)
        depth = 1 + max((part.depth for part in parts), default=0)
        if isinstance(start, yaml.SequenceStartEvent):
            return Node(parts, place.where, size=size, depth=depth)
        values, keys = _mapping(parts[::2], parts[1::2])
        return Node(values, place.where, keys=keys, size=size, depth=depth)


def _mapping(names: list[Node], nodes: list[Node]) -> tuple[dict[str, Node], dict[str, Node]]:
    """The values and the keys by name, with what ``<<`` merges in."""
    values: dict[str, Node] = {}
    keys: dict[str, Node] = {}
    for key, node in zip(names, nodes, strict=True):
        if (name := key.text()) in keys:
            first = keys[name].where.rpartition(", ")[2]
            raise key.error(f"the key {name!r} is already on {first}. Remove or rename one.")
        values[name], keys[name] = node, key
    for merged in values.pop("<<").items() if "<<" in values else ():
        values, keys = merged.fields() | values, merged.keys | keys
    return values, keys


def _too_deep(place: Node) -> SuiteError:
    return place.error(f"this is nested over {MAX_DEPTH} levels deep. Flatten it.")
