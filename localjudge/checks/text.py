"""Exact checks of a text."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

from localjudge.checks.base import (
    Check,
    CheckError,
    ExactCheck,
    Finding,
    Target,
    check_timeout,
)
from localjudge.values.characters import composed, shortened
from localjudge.values.data import check_whole, to_data

_EXCERPT = 60
_SHOWN_ERRORS = 5
_NO_BREAK = re.compile("[\u00a0\u2007\u202f]")
_BLOCK = 4096
_WORD = re.compile(r"[^\W_]\S*")
# Thai, Lao, Tibetan, Burmese, Khmer, Japanese and Chinese put no spaces between words.
_UNSPACED = re.compile("(?<=\\S)[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]+")
_FLAGS = ("ASCII", "DOTALL", "IGNORECASE", "MULTILINE", "VERBOSE")
# An escape, a count, or else a set or a brace, in which the regex library has syntax of its own.
_TOKEN = re.compile(r"(?s)\\N\{.*?\}|\\.|\{(?:\d+|\d*,\d*)\}|\[\^?+\]?+(?:\\.|[^\]\\])*+\]|\{")


def contains(part: str, *, ignore_case: bool = False) -> Check:
    """The text contains ``part``."""
    if not isinstance(part, str):
        raise TypeError(f"contains() takes a string, not {part!r}.")
    if not part:
        raise ValueError("Every text contains the empty string. Say what it should contain.")
    return _Contains(f"contains {excerpt(part)}", part, ignore_case)


def equals(expected: str) -> Check:
    """The text is exactly ``expected``, white space included."""
    if not isinstance(expected, str):
        raise TypeError(f"equals() takes a string, not {expected!r}.")
    return _Equals(f"equals {excerpt(expected)}", expected)


def regex(
    pattern: str | re.Pattern[str], *, ignore_case: bool = False, timeout: float = 10
) -> Check:
    """The pattern matches as in ``re.search``. After ``timeout`` seconds it is an error."""
    source, flags = (
        (pattern.pattern, pattern.flags) if isinstance(pattern, re.Pattern) else (pattern, 0)
    )
    if not isinstance(source, str):
        raise TypeError(f"A pattern is a string, not {pattern!r}.")
    if not source:
        raise ValueError("The empty pattern matches every text. Say what it should match.")
    if "\b" in source:
        raise ValueError(
            "The pattern holds a backspace where \\b was probably meant. "
            "Write it as a raw string in Python, or in single quotes in YAML."
        )
    flags |= re.IGNORECASE if ignore_case else 0
    try:
        re.compile(source, flags)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"{source!r} is not a regular expression: {error}.") from None
    return _Regex(f"matches /{source}/", source, int(flags), check_timeout(timeout))


def word_count(*, at_least: int | None = None, at_most: int | None = None) -> Check:
    """The number of words is within the bounds, both of which count as within.

    A word is a run without white space that holds a letter or a digit.
    """
    bounds = {"at_least": at_least, "at_most": at_most}
    given = {name: check_whole(n, name) for name, n in bounds.items() if n is not None}
    if not at_least and at_most is None:
        raise ValueError("word_count needs a bound: at_least (1 or more), at_most, or both.")
    if at_most is not None and (at_least or 0) > at_most:
        raise ValueError(f"No text has at least {at_least} and at most {at_most} words.")
    wording = " and ".join(f"{name.replace('_', ' ')} {n}" for name, n in given.items())
    noun = "word" if wording.endswith(" 1") else "words"
    return _WordCount(f"has {wording} {noun}", at_least or 0, at_most)


def valid_json(schema: Any = None, *, strict: bool = False) -> Check:
    """The text is JSON and nothing else.

    Args:
        schema: A JSON Schema as a mapping, a Pydantic model, or any type that Pydantic validates.
        strict: Pydantic's strict mode, in which "1" is no number. A JSON Schema is always so.
    """
    if schema is None:
        if strict:
            raise ValueError("strict applies to a schema. Pass one, or leave strict out.")
        return _ValidJson("is valid JSON", None, False)
    if isinstance(schema, Mapping):
        checked = _json_schema(schema)
        return _ValidJson(f"is valid JSON for {checked.get('title', 'its schema')}", checked, True)
    from pydantic import PydanticUserError, TypeAdapter

    try:
        if isinstance(schema, str):
            raise TypeError
        TypeAdapter(schema)
    except (PydanticUserError, TypeError):
        raise TypeError(
            "A schema is a JSON Schema as a mapping, a Pydantic model or a type such as "
            f"list[int], not {schema!r}."
        ) from None
    name = schema.__name__ if isinstance(schema, type) else schema
    return _ValidJson(f"is valid JSON for {name}", schema, strict)


def _json_schema(schema: Mapping[str, Any]) -> dict[str, Any]:
    from jsonschema import SchemaError

    data: Any = to_data(schema, "the schema")
    try:
        (validator := _validator(data)).check_schema(data)
    except SchemaError as error:
        raise ValueError(f"It is no JSON Schema: at {error.json_path}, {error.message}.") from None
    if not data.keys() & validator.VALIDATORS.keys():
        raise ValueError(
            'The JSON Schema has no keyword such as "type" or "properties", so any JSON would fit.'
        )
    return dict(data)


def _validator(schema: dict[str, Any]) -> Any:
    from jsonschema import Draft202012Validator
    from jsonschema.validators import validator_for

    return validator_for(schema, default=Draft202012Validator)


def excerpt(text: str) -> str:
    """The start of a text, quoted."""
    return repr(text) if len(text) <= _EXCERPT else f"{text[:_EXCERPT]!r}..."


@dataclass(frozen=True)
class _Contains(ExactCheck):
    part: str
    ignore_case: bool

    def _find(self, target: Target) -> Finding:
        found = self._plain(self.part) in self._plain(target.text())
        return Finding(found, f"{'Found' if found else 'Did not find'} {excerpt(self.part)}.")

    def _plain(self, text: str) -> str:
        # An accent may be part of its letter or a character of its own, and looks the same.
        text = composed(text.casefold() if self.ignore_case else text)
        # So does a no-break space, which models put between an amount and its unit.
        return text if _NO_BREAK.search(self.part) else _NO_BREAK.sub(" ", text)


@dataclass(frozen=True)
class _Equals(ExactCheck):
    wanted: str

    def _find(self, target: Target) -> Finding:
        text = target.text()
        if text == self.wanted:
            return Finding(True, "It is the same.")
        at = 0
        for step in (_BLOCK, 1):
            while text[at : at + step] == self.wanted[at : at + step]:
                at += step
        found, wanted = (excerpt(s[at:]) if s[at:] else "the end" for s in (text, self.wanted))
        return Finding(False, f"At character {at + 1}: found {found}, expected {wanted}.")


@dataclass(frozen=True)
class _Regex(ExactCheck):
    pattern: str
    flags: int
    timeout: float

    def _find(self, target: Target) -> Finding:
        # Python's own engine cannot be stopped, and a pattern may backtrack for years.
        import regex as engine

        flags = sum(getattr(engine, name) for name in _FLAGS if self.flags & getattr(re, name))
        pattern = engine.compile(_TOKEN.sub(_as_python_reads_it, self.pattern), flags | engine.V0)
        try:
            match = pattern.search(target.text(), timeout=self.timeout)
        except TimeoutError:
            raise CheckError(
                f"The pattern was stopped at its time limit of {self.timeout:g} s. "
                "Nested repeats such as (a+)+ are the usual cause."
            ) from None
        if match:
            return Finding(True, f"Matched {excerpt(match[0])}.")
        return Finding(False, "Nothing matches.")


def _as_python_reads_it(token: re.Match[str]) -> str:
    """To ``re``, "{e}" is no fuzzy match and "[[:alpha:]]" no POSIX class."""
    return "\\{" if token[0] == "{" else token[0][0] + token[0][1:].replace("[:", "[\\:")


@dataclass(frozen=True)
class _WordCount(ExactCheck):
    at_least: int
    at_most: int | None

    def _find(self, target: Target) -> Finding:
        text = target.text()
        fewest = most = sum(1 for _ in _WORD.finditer(text))
        if not text.isascii():
            most += sum(run.end() - run.start() for run in _UNSPACED.finditer(text))
        upper = most if self.at_most is None else self.at_most
        counted = f"{fewest:,}" if fewest == most else f"between {fewest:,} and {most:,}"
        reasoning = f"It has {counted} word{'s' * (most != 1)}."
        if self.at_least <= fewest and most <= upper:
            return Finding(True, reasoning)
        if most < self.at_least or fewest > upper:
            return Finding(False, reasoning)
        return Finding(None, f"{reasoning} Its script puts no spaces between words.")


@dataclass(frozen=True)
class _ValidJson(ExactCheck):
    schema: Any
    strict: bool

    def _find(self, target: Target) -> Finding:
        text = target.text()
        try:
            json.loads(text, parse_int=str, parse_constant=_refuse_constant)
        except ValueError as error:
            fenced = " It is inside a Markdown code fence." * text.lstrip().startswith("```")
            return Finding(False, f"It is not JSON: {error}.{fenced}")
        except RecursionError:
            raise CheckError("The JSON is nested too deeply to read.") from None
        if self.schema is None:
            return Finding(True, "It is JSON.")
        lines = self._by_schema(text) if isinstance(self.schema, dict) else self._by_type(text)
        if len(lines) > _SHOWN_ERRORS:
            lines[_SHOWN_ERRORS:] = [f"and {len(lines) - _SHOWN_ERRORS:,} more"]
        return Finding(not lines, "\n".join(lines) or "It fits the schema.")

    def _by_schema(self, text: str) -> list[str]:
        from referencing import Registry

        # Without a registry of its own, the library would download what a "$ref" names.
        validator = _validator(self.schema)(self.schema, registry=Registry())
        errors = validator.iter_errors(json.loads(text))
        return [f"{error.json_path}: {shortened(error.message, 200)}" for error in errors]

    def _by_type(self, text: str) -> list[str]:
        from pydantic import TypeAdapter, ValidationError

        try:
            TypeAdapter(self.schema).validate_json(text, strict=self.strict or None)
        except ValidationError as error:
            found = error.errors()
            if found[0]["type"] == "json_invalid":
                raise CheckError(f"Pydantic cannot read this JSON: {found[0]['msg']}.") from None
            return [f"{'.'.join(map(str, e['loc'])) or 'the value'}: {e['msg']}" for e in found]
        return []


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"JSON has no {name}")
