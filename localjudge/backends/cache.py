"""A bounded cache of raw logits in SQLite, shared by threads and processes.

The cache is only ever a saving: when it cannot be used it warns, and judging goes on without it.
"""

import hashlib
import json
import os
import sqlite3
import threading
import warnings
import zlib
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar

from localjudge.values.errors import JudgeWarning

VERSION = 1
FILE_NAME = f"logits-v{VERSION}.sqlite"
MAX_BYTES = 64 * 2**20

_BUSY_SECONDS = 20
_RECENT_STRINGS = 10_000
_DAMAGED = {sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_ERROR}

T = TypeVar("T")

# SQLite's locks do not survive a fork. So a connection lives for one operation, under this lock,
# and a fork waits until none is open.
_lock = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )

# Files whose lock was waited for in vain. Until a write succeeds, nothing waits for them again.
_stuck: set[Path] = set()


def digest(*parts: object) -> bytes:
    """A key for JSON data. The order within a mapping counts, since the model sees it."""
    return hashlib.sha256(_encode(parts)).digest()


def _encode(data: object) -> bytes:
    # Escaped, two lone surrogates would read the same as the character that they pair up to.
    return json.dumps(data, ensure_ascii=False).encode("utf-8", "surrogatepass")


class Cache:
    """JSON values by key, in a file in ``folder``. When it is full the oldest entries go."""

    def __init__(self, folder: Path, *, max_bytes: int = MAX_BYTES) -> None:
        self.path = folder / FILE_NAME
        self._max_bytes = max_bytes
        self._warned = False

    def get(self, keys: Iterable[bytes]) -> dict[bytes, Any]:
        """The values of those keys that are present and intact."""
        wanted = list(keys)

        def read(db: sqlite3.Connection) -> dict[bytes, Any]:
            found = {}
            for key in wanted:
                row = db.execute("SELECT value, crc FROM entries WHERE key = ?", (key,)).fetchone()
                # SQLite does not notice a changed digit, which here would be a wrong verdict.
                if row and isinstance(row[0], bytes) and zlib.crc32(key + row[0]) == row[1]:
                    found[key] = json.loads(row[0])
            return found

        return self._attempt(read) or {}

    def put(self, key: bytes, value: object) -> None:
        """Store a value. Its floats come back the same to the last bit."""
        content = _encode(value)

        def write(db: sqlite3.Connection) -> None:
            db.execute("BEGIN IMMEDIATE")
            row = (key, content, zlib.crc32(key + content))
            db.execute("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", row)
            pages = _pragma(db, "page_count") - _pragma(db, "freelist_count")
            if pages * _pragma(db, "page_size") > self._max_bytes:
                db.execute(
                    "DELETE FROM entries WHERE rowid IN (SELECT rowid FROM entries "
                    "ORDER BY rowid LIMIT (SELECT count(*) / 4 + 1 FROM entries))"
                )
            db.execute("COMMIT")
            _stuck.discard(self.path)

        self._attempt(write)

    def _attempt(self, operation: Callable[[sqlite3.Connection], T]) -> T | None:
        try:
            try:
                return self._run(operation)
            except sqlite3.DatabaseError as error:
                if _code(error) not in _DAMAGED:
                    raise
                with _lock:
                    self.path.unlink(missing_ok=True)
                    Path(f"{self.path}-journal").unlink(missing_ok=True)
                self._warn(f"The cache {self.path} was damaged ({error}), and is being rebuilt.")
                return self._run(operation)
        except (sqlite3.Error, OSError) as error:
            if _code(error) == sqlite3.SQLITE_BUSY:
                _stuck.add(self.path)
            self._warn(
                f"The cache {self.path} cannot be used ({error}), so judging goes on without it. "
                "Set LOCALJUDGE_CACHE to a writable folder, or to 0 to turn the cache off."
            )
            return None

    def _run(self, operation: Callable[[sqlite3.Connection], T]) -> T:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with _lock, closing(self._connect()) as db:
            # Waiting for the disk buys nothing: whatever a power cut damages is found again.
            db.execute("PRAGMA synchronous = OFF")
            version = _pragma(db, "user_version")
            if version > VERSION:
                raise sqlite3.NotSupportedError(f"a newer localjudge wrote it, version {version}")
            if version < VERSION:
                db.executescript(
                    "BEGIN IMMEDIATE;"
                    "CREATE TABLE IF NOT EXISTS entries (key BLOB UNIQUE, value BLOB, crc INTEGER);"
                    f"PRAGMA user_version = {VERSION}; COMMIT;"
                )
            return operation(db)

    def _connect(self) -> sqlite3.Connection:
        wait = 0 if self.path in _stuck else _BUSY_SECONDS
        return sqlite3.connect(self.path, timeout=wait, isolation_level=None)

    def _warn(self, message: str) -> None:
        if not self._warned:
            self._warned = True
            warnings.warn(message, JudgeWarning, stacklevel=2)


def _code(error: Exception) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _pragma(db: sqlite3.Connection, name: str) -> int:
    return int(db.execute(f"PRAGMA {name}").fetchone()[0])


class CachedStrings:
    """A readout's ``Memo``: in memory, and on disk too if there is a cache.

    ``model`` stands for all that the strings depend on, and keeps them from other models.
    """

    def __init__(self, cache: Cache | None, model: str) -> None:
        self._cache, self._model = cache, model
        self._recent: dict[str, str] = {}

    def get(self, key: str) -> str | None:
        """The string under this key."""
        value = self._recent.get(key)
        if value is None and self._cache:
            for value in self._cache.get([digest(self._model, "memo", key)]).values():
                self._keep(key, value)
        return value

    def __setitem__(self, key: str, value: str) -> None:
        self._keep(key, value)
        if self._cache:
            self._cache.put(digest(self._model, "memo", key), value)

    def _keep(self, key: str, value: str) -> None:
        if len(self._recent) >= _RECENT_STRINGS:
            self._recent = {}
        self._recent[key] = value
