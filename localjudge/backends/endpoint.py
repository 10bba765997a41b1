"""JSON over HTTP to one server: time-outs, retries, bounded replies, and a key kept to itself."""

import functools
import json
import math
import re
import ssl
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlencode, urlsplit

import httpx2
import tenacity
from pydantic import SecretStr

from localjudge.backends import address, schema
from localjudge.values.cancellation import stop_if_cancelled
from localjudge.values.errors import InputTooLongError, JudgeError, ModelError, UnreadableInputError
from localjudge.values.files import read_json

__tracebackhide__ = True

DEFAULT_TIMEOUT = 120.0
DEFAULT_RETRIES = 3
MAX_REPLY_BYTES = 16 * 2**20

_CONNECT_SECONDS = 10.0
_BACK_OFF = tenacity.wait_exponential(multiplier=0.25, max=8)
_MAX_QUOTED = 500
_LONG_KEY = 10
_TOO_LONG = (schema.TOO_LONG, "context_length_exceeded", "exceed_context_size_error")
# llama-server and Ollama may say so with no code, and under status 500.
_TOO_LONG_WORDS = re.compile(
    rb"is too large to process|(exceeds|longer than) the (available )?context (size|length)"
)


@dataclass(frozen=True)
class Reply:
    """What a server sent back. It may echo the key, so its content is never shown as it is."""

    status: int
    content: bytes = field(repr=False)
    retry_after: float | None = None

    @property
    def transient(self) -> bool:
        """Whether the same request may succeed later."""
        failed = self.status >= 500 and self.status != 501
        return self.status in (408, 429) or (failed and not _TOO_LONG_WORDS.search(self.content))


class Endpoint:
    """A server. It holds no connection, so it is safe under threads and forks, and it pickles."""

    def __init__(
        self, at: address.Address, api_key: str | None, timeout: float | None, retries: int | None
    ) -> None:
        timeout = next(t for t in (timeout, at.timeout, DEFAULT_TIMEOUT) if t is not None)
        retries = next(n for n in (retries, at.retries, DEFAULT_RETRIES) if n is not None)
        if isinstance(timeout, bool) or not isinstance(timeout, int | float):
            raise TypeError(f"timeout is a number of seconds, not {timeout!r}.")
        if not 0 < timeout <= 86_400:
            raise ValueError(f"timeout is above 0 seconds and at most a day, not {timeout}.")
        if type(retries) is not int or retries < 0:
            raise ValueError(f"retries is a whole number from 0 up, not {retries!r}.")
        self.url, self._timeout, self._retries = at.base, timeout, retries
        self._api_version = at.api_version
        self._key = None if api_key is None else SecretStr(address.check_key(api_key, "api_key"))

    def send(
        self,
        url: str,
        body: object = None,
        *,
        details: bool = False,
        final: Iterable[bytes] = (),
    ) -> Reply:
        """POST ``body``, or GET without one. After the retries, the last reply of any status.

        An error that has one of ``final`` in it is not retried, whatever its status.
        """
        # Escapes would triple the size of most scripts. Only a lone surrogate needs one.
        text = json.dumps(body, allow_nan=False, ensure_ascii=False)
        content = None if body is None else text.encode(errors="backslashreplace")

        def may_pass(outcome: Reply | str) -> bool:
            return isinstance(outcome, str) or (
                outcome.transient
                and (outcome.retry_after or 0) <= self._timeout
                and not any(word in outcome.content for word in final)
            )

        def pause(call: tenacity.RetryCallState) -> float:
            asked = getattr(_outcome(call), "retry_after", None)
            return _BACK_OFF(call) if asked is None else float(asked)

        outcome = tenacity.Retrying(
            retry=tenacity.retry_if_result(may_pass),
            stop=tenacity.stop_after_attempt(self._retries + 1),
            wait=pause,
            sleep=time.sleep,
            retry_error_callback=_outcome,
        )(self._attempt, url, content, details)
        if isinstance(outcome, Reply):
            return outcome
        raise self.error(
            f"cannot be reached ({outcome}). Check the URL, and that the server is running"
        )

    def json(self, reply: Reply) -> Any:
        """The content of a reply with status 200. Any other is raised as the error that fits."""
        if reply.status != 200:
            raise self._refusal(reply)
        try:
            return read_json(reply.content)
        except ValueError as error:
            problem = f"{self.quote(str(error))}: {self.quote(_text(reply))!r}"
        raise self.error(f"sent a reply that is not JSON ({problem}). Check the URL")

    def error(self, what: str, kind: type[JudgeError] = ModelError) -> JudgeError:
        """An error about this server. Raise it outside ``except``: a cause may hold the key."""
        return kind(f"The server at {self.url} {what.rstrip('.')}.")

    def redact(self, text: str) -> str:
        """Words of the server's, without the key if it echoed that."""
        key = self._current_key() or ""
        if len(key) >= _LONG_KEY:
            return text.replace(key, "[key]")
        # A placeholder such as "local" is part of other words, and one such as "any" is no secret.
        return re.sub(rf"(?<!\w){re.escape(key)}(?!\w)", "[key]", text) if len(key) > 4 else text

    def quote(self, text: str) -> str:
        """Words of the server's as one short, printable line."""
        line = "".join(c if c.isprintable() else " " for c in self.redact(text)[: _MAX_QUOTED + 1])
        return line if len(line) <= _MAX_QUOTED else f"{line[:_MAX_QUOTED]} [...]"

    def _current_key(self) -> str | None:
        # Read at each use, so that a key from the environment never enters a pickle.
        return self._key.get_secret_value() if self._key else address.key_from_environment(self.url)

    def _attempt(self, url: str, content: bytes | None, details: bool) -> Reply | str:
        """A reply, or why the connection failed."""
        stop_if_cancelled()
        try:
            return self._exchange(url, content, details)
        except (httpx2.ReadTimeout, httpx2.WriteTimeout, TimeoutError):
            pass  # Not retried: the same work would take as long again, and be paid for again.
        except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
            return self.quote(f"{type(error).__name__}: {error}")
        raise self.error(
            f"timed out: no answer within {self._timeout:g} seconds. To wait longer, add "
            f"?timeout={math.ceil(5 * self._timeout)} to the URL, or pass timeout="
        )

    def _exchange(self, url: str, content: bytes | None, details: bool) -> Reply:
        headers = {"Accept": "application/json", "Accept-Encoding": "identity"}
        if content is not None:
            headers["Content-Type"] = "application/json"
        if details:
            headers[schema.DETAILS_HEADER] = str(schema.DETAILS_VERSION)
        if key := self._current_key():
            headers["Authorization"] = f"Bearer {key}"
        if self._api_version is not None:
            url += "?" + urlencode({"api-version": self._api_version})
            if key and key.count(".") != 2:  # As a bearer, Azure takes only a JSON Web Token.
                headers["api-key"] = key
        # A proxy from the environment cannot reach this machine, and could read a key in http.
        parts = urlsplit(url)
        direct = address.is_loopback(parts.hostname or "") or (key and parts.scheme == "http")
        transport = httpx2.HTTPTransport(verify=_trust()) if direct else None
        timeout = httpx2.Timeout(self._timeout, connect=min(self._timeout, _CONNECT_SECONDS))
        deadline = time.monotonic() + self._timeout
        method = "GET" if content is None else "POST"
        with (
            httpx2.Client(verify=_trust(), transport=transport, follow_redirects=False) as client,
            client.stream(
                method, url, content=content, headers=headers, timeout=timeout
            ) as response,
        ):
            received = bytearray()
            for chunk in response.iter_bytes():
                received += chunk
                if len(received) > MAX_REPLY_BYTES:
                    raise self.error(f"sent over {MAX_REPLY_BYTES:,} bytes. Check the URL")
                if time.monotonic() > deadline:
                    raise TimeoutError
            pause = _asked_pause(response.headers)
            return Reply(response.status_code, bytes(received), pause)

    def _refusal(self, reply: Reply) -> JudgeError:
        code, message = _problem(reply)
        what = f"answered {reply.status}: {self.quote(message).rstrip('. ') or 'no reason given'}"
        if code in _TOO_LONG or reply.status == 413 or _TOO_LONG_WORDS.search(reply.content):
            return self.error(what, InputTooLongError)
        if code == schema.UNREADABLE:
            return self.error(what, UnreadableInputError)
        if reply.status == 401:
            sent = "It refused the key" if self._current_key() else "No key was sent"
            what += (
                f". {sent}: set {address.KEY_VARIABLE} to the key and {address.URL_VARIABLE} to "
                f"{self.url}, or pass api_key="
            )
        elif reply.status == 404:
            what += ". Check the URL, and the name of the model, as in URL?model=NAME"
        elif 300 <= reply.status < 400:
            what += ". A redirect is not followed, as it could take the key along: give the new URL"
        return self.error(what)


@functools.cache
def _trust() -> ssl.SSLContext:
    """Made once: to read the certificates takes far longer than a request on loopback."""
    return httpx2.create_ssl_context()


def _outcome(call: tenacity.RetryCallState) -> object:
    return call.outcome.result() if call.outcome else None


def _text(reply: Reply) -> str:
    return reply.content.decode(errors="replace").strip()


def _problem(reply: Reply) -> tuple[object, str]:
    """The code and the message of an error, in the forms of TypeSafe, OpenAI and Ollama."""
    try:
        data = read_json(reply.content)
    except ValueError:
        return None, _text(reply)
    if isinstance(data, dict):
        data = data.get("detail") or data.get("error") or data
    if isinstance(data, dict):
        codes = (data.get(key) for key in ("error_type", "code", "type"))
        code = next((code for code in codes if isinstance(code, str)), None)
        return code, str(data.get("message") or data)
    if isinstance(data, list) and all(isinstance(item, dict) and "msg" in item for item in data):
        return None, "; ".join(f"{item['msg']} at {item.get('loc')}" for item in data)
    return None, str(data)


def _asked_pause(headers: httpx2.Headers) -> float | None:
    if re.fullmatch(r"[0-9]{1,12}(\.[0-9]+)?", exact := headers.get("retry-after-ms", "")):
        return float(exact) / 1000
    retry_after = headers.get("retry-after", "")
    try:
        seconds = float(retry_after)
    except ValueError:
        try:
            seconds = (parsedate_to_datetime(retry_after) - datetime.now(UTC)).total_seconds()
        except (ValueError, TypeError, OverflowError):
            return None
    return max(seconds, 0.0) if math.isfinite(seconds) else None
