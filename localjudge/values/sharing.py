"""How reports and recordings hold each text and message once, however many inputs share it.

Each turn of a conversation is judged with all the turns before it. Written out for each input,
they would grow with the square of the conversation's length.
"""

import hashlib
import json
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Generic, TypeAlias, TypeVar

Data: TypeAlias = dict[str, Any]
T = TypeVar("T")

_REF = "$ref"
_KEY_LENGTH = 20
_LISTS = ("sources", "images")


class Turn:
    """A message, and through ``before`` the conversation up to it. ``key`` stands for both."""

    __slots__ = ("before", "key", "message")

    def __init__(self, message: Data, before: "Turn | None") -> None:
        self.message, self.before = message, before
        self.key: str = _key(json.dumps([before and before.key, message], sort_keys=True))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Turn) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    def messages(self) -> tuple[Data, ...]:
        """The conversation, from its start."""
        found, turn = [self.message], self.before
        while turn:
            found.append(turn.message)
            turn = turn.before
        return tuple(reversed(found))


class Linker(Generic[T]):
    """Turns conversations into ``Turn``, and reads only what a recent one did not start with."""

    def __init__(self, convert: Callable[[Sequence[T], int], Iterable[Data]]) -> None:
        """``convert(messages, start)`` gives the messages from ``start`` on as data."""
        self._convert = convert
        self._recent: deque[tuple[Sequence[T], list[Turn]]] = deque(maxlen=16)

    def __call__(self, messages: Sequence[T]) -> Turn:
        """The last turn of a conversation that has at least one."""
        turns: list[Turn] = []
        for seen, linked in self._recent.copy():
            # Where two differ at the end of the best start so far, they share no longer one.
            at = len(turns)
            if at < min(len(seen), len(messages)) and seen[at] == messages[at]:
                turns = max(turns, linked[: _common_start(seen, messages)], key=len)
        if len(turns) < len(messages):
            for message in self._convert(messages, len(turns)):
                turns.append(Turn(message, turns[-1] if turns else None))
            self._recent.appendleft((messages, turns))
        return turns[-1]


class TableWriter:
    """Gathers the inputs of one file. Their keys follow from their content, so diffs are small."""

    def __init__(self) -> None:
        self._messages: dict[str, Data] = {}
        self._places: list[tuple[Any, str | int]] = []
        self._link: Linker[Data] = Linker(lambda messages, start: messages[start:])

    def add(self, fields: Mapping[str, Any]) -> Data:
        """A copy of an input, to put in the file. ``tables`` turns its repeats into references."""
        data = dict(fields)
        self._places += [(data, name) for name in ("text", "reference") if name in data]
        for name in filter(data.get, _LISTS):
            data[name] = items = list(data[name])
            self._places += [(items, index) for index in range(len(items))]
        if isinstance(given := data.get("given"), str):
            self._places.append((data, "given"))
        elif given:
            data["given"] = self._add_turns(given if isinstance(given, Turn) else self._link(given))
        return data

    def tables(self) -> Data:
        """The file's "texts" and "messages". Call it once, when all inputs are in."""
        spelt = [json.dumps(holder[name]) for holder, name in self._places]
        uses = Counter(spelt)
        texts = {}
        for (holder, name), text in zip(self._places, spelt, strict=True):
            # A user's own data may look like a reference, and in the table it is never read as one.
            if (uses[text] > 1 and len(text) > _KEY_LENGTH) or _is_reference(holder[name]):
                texts[key := _key(text)] = holder[name]
                holder[name] = {_REF: key}
        tables = {"texts": texts, "messages": self._messages}
        return {name: dict(sorted(table.items())) for name, table in tables.items()}

    def _add_turns(self, last: Turn) -> Data:
        turn: Turn | None = last
        while turn and turn.key not in self._messages:
            message = dict(turn.message)
            self._messages[turn.key] = {
                "after": turn.before and turn.before.key,
                "message": message,
            }
            if "content" in message:
                self._places.append((message, "content"))
            turn = turn.before
        return {_REF: last.key}


class TableReader:
    """Undoes what ``TableWriter`` did. A table that is damaged is a ``ValueError``."""

    def __init__(self, file: Mapping[str, Any]) -> None:
        self._texts: Any = file.get("texts")
        self._messages: Any = file.get("messages", {})
        self._turns: dict[str, Turn] = {}

    def read(self, fields: Mapping[str, Any]) -> Data:
        """An input with its texts in place. A conversation from the table is a ``Turn``."""
        data = dict(fields)
        if self._texts is None:  # The file has no tables, and so no references.
            return data
        try:
            data |= {name: self._text(data[name]) for name in ("text", "reference") if name in data}
            for name in _LISTS:
                if isinstance(data.get(name), list):
                    data[name] = list(map(self._text, data[name]))
            if _is_reference(given := data.get("given", "")):
                key = given[_REF]
                data["given"] = self._texts[key] if key in self._texts else self._turn(key)
        except (LookupError, TypeError, AttributeError):
            raise ValueError(
                'A reference into "texts" or "messages" leads nowhere. Restore the file'
            ) from None
        return data

    def _text(self, value: Any) -> Any:
        return self._texts[value[_REF]] if _is_reference(value) else value

    def _turn(self, last: str) -> Turn:
        for key, stored in reversed(list(self._unread(last))):
            message = {
                name: self._text(value) if name == "content" else value
                for name, value in stored["message"].items()
            }
            after = stored["after"]
            self._turns[key] = Turn(message, None if after is None else self._turns[after])
        return self._turns[last]

    def _unread(self, key: str | None) -> Iterator[tuple[str, Data]]:
        table = self._messages
        for _ in range(len(table) + 1):
            if key is None or key in self._turns:
                return
            yield key, table[key]
            key = table[key]["after"]
        raise LookupError("its messages form a circle")


def _is_reference(value: object) -> bool:
    return isinstance(value, dict) and _REF in value


def _key(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:_KEY_LENGTH]


def _common_start(first: Sequence[T], second: Sequence[T]) -> int:
    most = min(len(first), len(second))
    if first[:most] == second[:most]:
        return most
    return next((index for index in range(most) if first[index] != second[index]), most)
