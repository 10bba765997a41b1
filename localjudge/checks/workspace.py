"""Checks of the files in a workspace, and of a command that runs there."""

import contextlib
import os
import re
import shlex
import signal
import stat
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePath, PureWindowsPath
from typing import IO, ClassVar

from localjudge.checks import text
from localjudge.checks.base import (
    Check,
    CheckError,
    Cost,
    ExactCheck,
    Finding,
    Need,
    NeitherError,
    Target,
    check_text,
    check_timeout,
)
from localjudge.checks.logic import Checks, one_check, read_checks
from localjudge.judging.results import CheckResult
from localjudge.values.data import check_whole

MAX_BYTES = 64 * 2**20


def file_exists(path: str | os.PathLike[str]) -> Check:
    """The workspace has a file at this relative path, or a folder if the path ends in "/"."""
    relative = _check_path(path)
    return _FileExists(f"{relative} exists", relative)


def file_content(
    path: str | os.PathLike[str],
    *,
    equals: str | None = None,
    contains: str | None = None,
    regex: str | re.Pattern[str] | None = None,
    satisfies: Checks | None = None,
) -> Check:
    """A UTF-8 file in the workspace meets all that is given. ``satisfies`` takes any checks.

    Every kind of line end reads as ``\\n``. A missing file fails this check and its negation.
    """
    relative = _check_path(path)
    parts = [
        *([] if equals is None else [text.equals(equals)]),
        *([] if contains is None else [text.contains(contains)]),
        *([] if regex is None else [text.regex(regex)]),
        *([] if satisfies is None else read_checks(satisfies)),
    ]
    if not parts:
        raise ValueError("Say what the file should hold: equals, contains, regex or satisfies.")
    return _FileContent(f"content of {relative}", relative, one_check(parts))


@dataclass(frozen=True)
class _FileExists(ExactCheck):
    path: str

    own_cost: ClassVar[Cost] = Cost.WORKSPACE
    need: ClassVar[Need] = "workspace"

    def _find(self, target: Target) -> Finding:
        wanted = "folder" if self.path.endswith("/") else "file"
        _, found = _locate(target, self.path)
        if found is None:
            return Finding(False, f"There is no {self.path} in {target.workspace}.")
        if found != wanted:
            raise NeitherError(f"{self.path} is a {found}, not a {wanted}.")
        return Finding(True, f"{self.path} is in {target.workspace}.")


@dataclass(frozen=True)
class _FileContent(Check):
    path: str
    check: Check

    own_cost: ClassVar[Cost] = Cost.WORKSPACE

    def _parts(self) -> tuple[Check, ...]:
        return (self.check,)

    def needs(self) -> dict[Need, str]:
        needs = self.check.needs()
        needs.pop("text", None)
        needs["workspace"] = self.name
        return needs

    def _opposite(self, name: str) -> Check:
        return replace(self, name=name, check=~self.check)

    def _evaluate(self, target: Target) -> CheckResult:
        state = replace(target.state, text=self._read(target), messages=(), warnings=())
        result = replace(self.check.evaluate(replace(target, state=state)), state=state)
        return CheckResult(self.name, result.status, result.score, "", (result,), needs_all=True)

    def _read(self, target: Target) -> str:
        file, found = _locate(target, self.path)
        if found is None:
            raise NeitherError(f"There is no {self.path} in {target.workspace}.")
        if found != "file":
            raise NeitherError(f"{self.path} is a {found}, not a file.")
        if file.stat().st_size > MAX_BYTES:
            raise CheckError(f"{self.path} is larger than {MAX_BYTES >> 20} MiB. Use a command.")
        try:
            content = file.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            content = "\0"
        # UTF-16 without its mark decodes, and would then contain nothing that is looked for.
        if "\0" in content:
            raise CheckError(f"{self.path} is not UTF-8 text. Save it so, or use a command.")
        return content


def _check_path(path: object) -> str:
    relative = check_text(os.fspath(path) if isinstance(path, os.PathLike) else path, "A path")
    # Windows' rules cover both kinds of separator, so a suite means the same everywhere.
    parsed = PureWindowsPath(relative)
    if parsed.anchor or PurePath(relative).anchor or ".." in parsed.parts or "\0" in relative:
        raise ValueError(f"The path {relative!r} must be relative and stay inside the workspace.")
    return relative


def _locate(target: Target, relative: str) -> tuple[Path, str | None]:
    """Where the path leads, and what is there."""
    root = target.folder()
    path = Path(os.path.realpath(root / relative))
    if not path.is_relative_to(root):
        raise CheckError(f"{relative} leads out of the workspace through a link.")
    try:
        mode = path.stat().st_mode
    except (FileNotFoundError, NotADirectoryError):
        return path, None
    return path, "file" if stat.S_ISREG(mode) else "folder" if stat.S_ISDIR(mode) else "device"


_TAIL_BYTES = 2000
_LAST_OUTPUT_SECONDS = 2


def command(
    arguments: Sequence[str | os.PathLike[str]], *, exit_status: int = 0, timeout: float = 60
) -> Check:
    """A program, run in the workspace without a shell, exits with this status.

    It gets the text, if any, on standard input. After ``timeout`` seconds it is an error.
    The processes that it started end with it.
    """
    if isinstance(arguments, str | bytes) or not isinstance(arguments, Sequence):
        raise TypeError(
            f'A command is a list of arguments, such as ["pytest", "-q"], not {arguments!r}.'
        )
    words = tuple(os.fspath(w) if isinstance(w, os.PathLike) else w for w in arguments)
    if not all(isinstance(word, str) for word in words):
        raise TypeError(f"The arguments of a command are strings or paths, unlike {arguments!r}.")
    check_text(words[0] if words else "", "The program of a command")
    name = f"`{shlex.join(words)}` exits with {check_whole(exit_status, 'exit_status')}"
    return _Command(name, words, exit_status, check_timeout(timeout))


@dataclass(frozen=True)
class _Command(ExactCheck):
    arguments: tuple[str, ...]
    exit_status: int
    timeout: float

    own_cost: ClassVar[Cost] = Cost.WORKSPACE
    need: ClassVar[Need] = "workspace"

    def _find(self, target: Target) -> Finding:
        text = "" if target.state.text is None else target.text()
        status, output = _run(self.arguments, target.folder(), text, self.timeout)
        output = f" Its output:\n{output}" if output else ""
        if status is None:
            raise CheckError(f"It was stopped at its time limit of {self.timeout:g} s.{output}")
        if status < 0:
            raise NeitherError(f"Signal {-status} ended it, so it has no exit status.{output}")
        return Finding(status == self.exit_status, f"It exited with {status}.{output}")


def _run(
    arguments: tuple[str, ...], folder: Path, text: str, timeout: float
) -> tuple[int | None, str]:
    """The exit status, or ``None`` at the time limit, and the end of the output."""
    # From a file, so that a program that never reads its input blocks nobody.
    with tempfile.TemporaryFile() as stdin:
        stdin.write(text.encode(errors="backslashreplace"))
        stdin.seek(0)
        try:
            process = subprocess.Popen(
                arguments,
                cwd=folder,
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                bufsize=0,
                start_new_session=True,
            )
        except OSError as error:
            raise CheckError(f"Cannot start {arguments[0]!r}: {error.strerror}.") from None
    tail = bytearray()
    reader = threading.Thread(target=_keep_tail, args=(process.stdout, tail), daemon=True)
    try:
        reader.start()
        status: int | None = process.wait(timeout)
    except subprocess.TimeoutExpired:
        status = None
    finally:
        _end_group(process)
    # A daemon that left the group may hold the pipe open for ever.
    reader.join(_LAST_OUTPUT_SECONDS)
    cut = "[earlier output not shown] " * (len(tail) > _TAIL_BYTES)
    return status, cut + tail[-_TAIL_BYTES:].decode(errors="replace").strip()


def _keep_tail(pipe: IO[bytes], tail: bytearray) -> None:
    with pipe:
        while chunk := pipe.read(2**16):
            tail[:] = (tail + chunk)[-_TAIL_BYTES - 1 :]


def _end_group(process: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":
        if process.poll() is None:
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True)
    else:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()
