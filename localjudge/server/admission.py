"""What a request must pass before it is answered, and each way of saying no."""

import asyncio
import gzip
import hmac
import io
import ipaddress
import math
import re
import socket
import sys
import time
import zlib
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event
from typing import Any, TypeVar

from pydantic import SecretStr, ValidationError
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request

from localjudge.backends import schema
from localjudge.backends.address import KEY_VARIABLE, check_key, is_loopback
from localjudge.values.cancellation import CancelledWorkError, cancelled_by
from localjudge.values.errors import InputTooLongError, JudgeError, UnreadableInputError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

UPLOAD_SECONDS = 30.0

_ENCODINGS = ("identity", "gzip", "zstd")
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9_.-]+))(?::\d{1,5})?")
T = TypeVar("T")

_LONGEST_RETRY = 30


_MAX_LISTED = 20


class RefusalError(Exception):
    """A request that gets no answers."""

    def __init__(
        self, status: int, error_type: str, message: str, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        self.headers = headers
        self.detail: Any = {"error_type": error_type, "message": message}


class InvalidRequestError(RefusalError):
    """Status 422. Each problem is a place in the body, a message and a code."""

    def __init__(self, *problems: tuple[Sequence[str | int], str, str]) -> None:
        super().__init__(422, "invalid_request", problems[0][1])
        self.detail = [
            {"loc": ["body", *place], "msg": message, "type": code}
            for place, message, code in problems[:_MAX_LISTED]
        ]


def invalid_fields(error: ValidationError, *place: str) -> InvalidRequestError:
    """The refusal for Pydantic's errors. It leaves out the input, which may be large."""
    found = error.errors(include_input=False)
    return InvalidRequestError(*(((*place, *one["loc"]), one["msg"], one["type"]) for one in found))


def could_not_judge(error: JudgeError) -> RefusalError:
    """None of these has a status that clients retry: the same request would fail again."""
    if isinstance(error, InputTooLongError):
        return RefusalError(400, schema.TOO_LONG, str(error))
    if isinstance(error, UnreadableInputError):
        return RefusalError(400, schema.UNREADABLE, str(error))
    return RefusalError(424, "model_error", str(error))


class Access:
    """The rules for a server that listens on ``host``."""

    def __init__(self, host: str, api_key: str | None, allowed_hosts: Iterable[str]) -> None:
        self._local = is_loopback(host)
        if not self._local and api_key is None:
            raise ValueError(
                f"On {host or 'every address'}, other machines can reach the server, so it needs "
                f"a key. Set {KEY_VARIABLE} or give --api-key-file, or stay on 127.0.0.1."
            )
        self._key = None if api_key is None else SecretStr(check_key(api_key, "api_key"))
        self._names = set() if self._local else {host.lower(), socket.gethostname().lower()}
        for allowed in [allowed_hosts] if isinstance(allowed_hosts, str) else allowed_hosts:
            if (name := _host_name(allowed)) is None:
                raise ValueError(f"{allowed!r} is not a host name, such as judge.example.com.")
            self._names.add(name)

    def check_origin(self, headers: Headers) -> None:
        """Refuse what a web page could send, also through a name that it points at this machine."""
        host = headers.get("host", "")
        if not self._knows(_host_name(host)):
            raise RefusalError(
                403,
                "foreign_host",
                f"The Host header {host[:100]!r} does not name this server. "
                "If it should, start the server with --allow-host NAME.",
            )
        own = (f"http://{host}", f"https://{host}")
        site = headers.get("sec-fetch-site", "none")
        if headers.get("origin", own[0]) not in own or site not in ("none", "same-origin"):
            raise RefusalError(403, "cross_site", "Pages of other sites may not use this server.")

    def check_key(self, headers: Headers) -> None:
        """Without a key of its own the server takes any, since some clients must send one."""
        if self._key is None:
            return
        scheme, _, sent = headers.get("authorization", "").partition(" ")
        matches = hmac.compare_digest(sent.strip().encode(), self._key.get_secret_value().encode())
        if scheme.lower() != "bearer" or not matches:
            raise RefusalError(
                401,
                "authentication_error",
                "The key is missing or wrong. Send it as `Authorization: Bearer KEY`.",
                {"WWW-Authenticate": "Bearer"},
            )

    def _knows(self, name: str | None) -> bool:
        if name is None:
            return False
        # Behind port forwarding a server cannot know its address, and only a name can be rebound.
        return is_loopback(name) or name in self._names or (not self._local and _is_address(name))


def _host_name(host: str) -> str | None:
    found = _HOST.fullmatch(host.lower())
    return found and (found[1] or found[2])


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True


def check_headers(request: Request, limit: int) -> None:
    """Refuse what can be refused unread."""
    # A page can post a form or plain text to any site, but not JSON.
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != (
        "application/json"
    ):
        raise RefusalError(
            415,
            "unsupported_media_type",
            "Send the body with `Content-Type: application/json`. An image goes in its `images`, "
            "as base64.",
        )
    if _encoding(request) not in _ENCODINGS:
        raise RefusalError(
            415, "unsupported_encoding", f"Content-Encoding is one of {', '.join(_ENCODINGS)}."
        )
    if int(request.headers.get("content-length", 0)) > limit:
        raise _too_large(limit)


async def read_body(request: Request, limit: int) -> bytes:
    """The unpacked body."""
    content = bytearray()
    try:
        async with asyncio.timeout(UPLOAD_SECONDS):
            async for chunk in request.stream():
                content += chunk
                if len(content) > limit:
                    raise _too_large(limit)
    except TimeoutError:
        raise RefusalError(
            408, "request_timeout", f"The body did not arrive within {UPLOAD_SECONDS:g} seconds."
        ) from None
    if (encoding := _encoding(request)) == "identity":
        return bytes(content)
    return await asyncio.to_thread(_unpack, bytes(content), encoding, limit)


def _encoding(request: Request) -> str:
    return request.headers.get("content-encoding", "").strip().lower() or "identity"


def _unpack(content: bytes, encoding: str, limit: int) -> bytes:
    packed = io.BytesIO(content)
    try:
        with gzip.GzipFile(fileobj=packed) if encoding == "gzip" else zstd.ZstdFile(packed) as file:
            unpacked = file.read(limit + 1)
    except (OSError, EOFError, zlib.error, zstd.ZstdError) as error:
        raise RefusalError(
            400, "invalid_encoding", f"The body is not valid {encoding}: {error}"
        ) from None
    if len(unpacked) > limit:
        raise _too_large(limit)
    return unpacked


def _too_large(limit: int) -> RefusalError:
    return RefusalError(
        413,
        "request_too_large",
        f"The body is over the limit of {limit:,} bytes, unpacked. Send less in one request, "
        "or start the server with a higher --max-body-bytes.",
    )


class Queue:
    """Runs one job at a time, with at most ``length`` waiting. Use it from one event loop."""

    def __init__(self, length: int) -> None:
        self.requests = 0
        """Those that are arriving, waiting or being answered."""
        self._places = length + 1
        self._thread = ThreadPoolExecutor(1, "localjudge-server")
        self._jobs: dict[Future[Any], Event] = {}
        self._closed = False
        self._last_seconds = 0.0

    @contextmanager
    def place(self) -> Iterator[None]:
        """Hold a place. It is taken before the body is read, so that it bounds memory too."""
        if self.requests >= self._places:
            # A place comes free each time that a job ends.
            seconds = min(max(1, math.ceil(self._last_seconds)), _LONGEST_RETRY)
            raise RefusalError(
                429,
                "queue_full",
                "The queue is full. Try again, or start the server with a higher --max-queue.",
                {"Retry-After": str(seconds)},
            )
        self.requests += 1
        try:
            yield
        finally:
            self.requests -= 1

    async def run(self, job: Callable[[], T], gone: Callable[[], Awaitable[None]]) -> T:
        """The job's result. If ``gone`` returns first, the job is dropped or stopped."""
        if self._closed:
            raise _stopping()
        # The executor keeps a cancelled job until its turn, so the job is lent in a list.
        lent, cancelled = [job], Event()
        future = self._thread.submit(self._work, lent, cancelled)
        self._jobs[future] = cancelled
        work, watch = asyncio.wrap_future(future), asyncio.ensure_future(gone())
        try:
            await asyncio.wait((work, watch), return_when=asyncio.FIRST_COMPLETED)
            if not work.done():
                raise ClientDisconnect
            if work.cancelled() or isinstance(work.exception(), CancelledWorkError):
                raise _stopping()
            return work.result()
        finally:
            work.cancel()
            watch.cancel()
            self._jobs.pop(future).set()
            lent.clear()
            del work, future  # An error's traceback leads here, which would make a cycle.

    def close(self, grace: float) -> None:
        """Start no more jobs, and stop the one in progress after ``grace`` seconds."""
        self._closed = True
        for future, cancelled in self._jobs.items():
            if not future.cancel():
                asyncio.get_running_loop().call_later(grace, cancelled.set)

    def join(self) -> None:
        """Stop the job in progress, and wait for its thread."""
        for cancelled in list(self._jobs.values()):
            cancelled.set()
        self._thread.shutdown(cancel_futures=True)

    def _work(self, lent: list[Callable[[], T]], cancelled: Event) -> T:
        started = time.monotonic()
        with cancelled_by(cancelled):
            result = lent.pop()()
        self._last_seconds = time.monotonic() - started
        return result


def _stopping() -> RefusalError:
    return RefusalError(503, "stopping", "The server is stopping.", {"Retry-After": "1"})
