"""What the readers and writers of files share. No file is ever found half written."""

import codecs
import json
import os
import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NoReturn

from localjudge.values.errors import JudgeWarning

WESTERN = "windows-1252"
"""What Excel saves as plain CSV. Unless the user names it, it is read with a warning."""
# Read as Windows-1252, other scripts give runs of accents, or signs in the middle of words.
_GARBLED = re.compile(
    rb"[\x80-\x9f\xa1-\xff]{3}|[\x81-\x83\x8d\x8f\x90\x9d]|[a-z][\xa3\xa5\xb3\xb9\xbf][a-z]"
    rb"|[\xc2-\xf4][\x80-\x84\x86-\x91\x95\x98-\x9f\xa1-\xba\xbc-\xbf]"
)


def decode(content: bytes, where: str, encodings: Sequence[str], remedy: str) -> str:
    """The text by its byte-order mark, or else in the first encoding that reads all of it."""
    from bs4.dammit import UnicodeDammit

    # Latin-1 reads any bytes, so the library never gets as far as guessing.
    read = UnicodeDammit(content, user_encodings=[*encodings, "latin-1"])
    text, western = read.unicode_markup or "", read.original_encoding == WESTERN
    if "\0" in text[:4]:
        raise ValueError(f"{where} is not text, or is UTF-16 without a byte-order mark. {remedy}")
    if western or read.original_encoding == "latin-1":
        line = content.decode(encodings[0], "replace").partition("\ufffd")[0].count("\n") + 1
        cause = f"{where}, line {line}: the encoding is not {encodings[0].upper()}"
        if not western or _GARBLED.search(content):
            raise ValueError(f"{cause}. {remedy}")
        warnings.warn(f"{cause}, so it was read as Windows-1252. {remedy}", JudgeWarning, 2)
    return text


def encoding_named(name: str) -> str:
    """Python's name for a text encoding that a user named."""
    try:
        "".encode(name)
    except LookupError:
        raise ValueError(f"There is no text encoding {name!r}. Name one such as cp1251.") from None
    return codecs.lookup(name).name


def expanded(path: str | os.PathLike[str]) -> Path:
    """The path with a home folder in place of ``~``, or a ``ValueError`` if there is none."""
    try:
        return Path(path).expanduser()
    except RuntimeError:
        raise ValueError(
            f"There is no home folder for the ~ in {os.fspath(path)!r}. Write the whole path."
        ) from None


def read_json(content: bytes | str) -> Any:
    """Parse it, or raise ``ValueError``: also for NaN, a repeated key or endless nesting."""

    def refuse(constant: str) -> NoReturn:
        raise ValueError(f"{constant} is not a JSON number")

    try:
        return json.loads(content, object_pairs_hook=unique_keys, parse_constant=refuse)
    except RecursionError:
        raise ValueError("It is nested too deeply") from None


def first_problem(error: Exception) -> str:
    """An error's message. Of Pydantic's list, which quotes the input, the first place and cause."""
    from pydantic import ValidationError

    if not isinstance(error, ValidationError):
        return str(error)
    first = error.errors()[0]
    return f"At {'.'.join(map(str, first['loc'])) or 'the top'}: {first['msg']}"


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A JSON object. Left to itself, ``json`` keeps the last of two values without a word."""
    data: dict[str, Any] = {}
    for key, value in pairs:
        if key in data:
            raise ValueError(f"The key {key!r} appears twice in one object")
        data[key] = value
    return data


def check_format(data: object, name: str, version: int, *, oldest: int | None = None) -> None:
    """Raise ``ValueError`` unless a file's JSON says that it has this format and version.

    With ``oldest``, each version from that one up is right too.
    """
    if not isinstance(data, dict) or data.get("format") != name:
        raise ValueError(f'It does not say "format": "{name}". Name another file')
    if data.get("version") not in range(oldest or version, version + 1):
        raise ValueError(
            f"It has version {data.get('version')!r}, and this localjudge reads version "
            f"{version}. If it is newer, upgrade localjudge"
        )


def check_writable(path: Path) -> None:
    """Raise ``ValueError`` if ``replace_text`` is bound to fail, without writing anything."""
    try:
        path = path.resolve()
        folder = next(parent for parent in path.parents if parent.exists())
        if path.is_dir():
            raise ValueError(f"Cannot write {path}: it is a folder. Name a file.")
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise ValueError(f"Cannot write {path}: {folder} is not a writable folder.")
    except OSError as error:
        raise ValueError(f"Cannot write {path}: {error.strerror}. Name another file.") from error


def replace_text(path: Path, text: str) -> None:
    """Write UTF-8 with the text's own line ends. An older file stays until the new one is whole.

    Half of a surrogate pair has no UTF-8 form, so it is written as the escape that JSON reads.
    """
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.{os.urandom(6).hex()}.partial")
    content = text.encode(errors="backslashreplace")
    try:
        if not _write_then_name(partial, content):
            partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _write_then_name(path: Path, content: bytes) -> bool:
    """Where a file can be written before it has a name, a kill meanwhile leaves nothing behind."""
    if sys.platform == "linux":
        flags = os.O_TMPFILE | os.O_WRONLY
        with suppress(OSError), os.fdopen(os.open(path.parent, flags, 0o666), "wb") as file:
            file.write(content)
            file.flush()
            # Any src_dir_fd makes Python call linkat, which follows the link.
            os.link(f"/proc/self/fd/{file.fileno()}", path, src_dir_fd=file.fileno())
            return True
    return False


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold off other processes that would read, change and replace this file."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    if sys.platform == "win32":
        from filelock import FileLock

        with FileLock(f"{path}.lock"):
            yield
    else:
        import fcntl

        # The folder, since the file is replaced, and a lock file would stay in the user's project.
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            yield
        finally:
            os.close(folder)
