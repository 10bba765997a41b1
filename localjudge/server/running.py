"""Start a server, and stop it cleanly."""

import os
import socket
import threading
from collections.abc import Iterable
from typing import Self

import uvicorn

from localjudge.judging.judge import Judge
from localjudge.server.admission import Access, Queue
from localjudge.server.answering import Answerer
from localjudge.server.app import Service

GRACE_SECONDS = 5
"""How long the request in progress may go on when the server is told to stop."""


class Server:
    """``with Server(judge) as server:`` answers at ``server.url``, from a thread of its own."""

    url: str
    """Where it listens, once it has started."""
    model: str
    """The name of the model that answers, once it has started."""

    def __init__(
        self,
        judge: Judge,
        *,
        host: str = "127.0.0.1",
        port: int = 0,
        api_key: str | None = None,
        allowed_hosts: Iterable[str] = (),
        max_body_bytes: int = 8 * 2**20,
        max_questions: int = 256,
        max_queue: int = 64,
        even_odds: bool = False,
    ) -> None:
        """Check the settings. Port 0 takes any free one.

        ``even_odds`` sends "cannot tell" as 0.5 also to clients that may take that for a yes.
        """
        if not isinstance(judge, Judge):
            raise TypeError(f"A server takes a Judge, as in Server(Judge(model)), not {judge!r}.")
        _check_range("port", port, 0, 65535)
        _check_range("max_body_bytes", max_body_bytes, 1, 2**31)
        _check_range("max_questions", max_questions, 1, 2**20)
        _check_range("max_queue", max_queue, 0, 2**20)
        self._address = host, port
        self._service = Service(
            Answerer(judge, even_odds=even_odds),
            Access(host, api_key, allowed_hosts),
            Queue(max_queue),
            max_body_bytes,
            max_questions,
        )
        self._uvicorn = _Uvicorn(self._service)
        self._thread: threading.Thread | None = None

    def __enter__(self) -> Self:
        """Take the port and load the model. Requests are answered when this returns."""
        if self._thread:
            raise RuntimeError("A server runs once. Make a new one.")
        listener = _bind(*self._address)
        try:
            self.model = self._service.answerer.load().name
            # Only now, so that an open port means a server that is ready.
            listener.listen()
        except BaseException:
            listener.close()
            raise
        host, port = listener.getsockname()[:2]
        self.url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        self._thread = threading.Thread(
            target=self._uvicorn.run, args=([listener],), name="localjudge-http", daemon=True
        )
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        """Let the request in progress end, and tell those that wait that the server is stopping."""
        self._uvicorn.should_exit = True
        try:
            if self._thread:
                self._thread.join()
        finally:
            self._service.queue.join()

    @property
    def running(self) -> bool:
        """Whether it has started and not stopped."""
        return self._thread is not None and self._thread.is_alive()


class _Uvicorn(uvicorn.Server):
    def __init__(self, service: Service) -> None:
        super().__init__(
            uvicorn.Config(
                service.app(),
                # Named, so that it behaves the same whatever else is installed.
                http="h11",
                loop="asyncio",
                ws="none",
                lifespan="off",
                log_config=None,
                access_log=False,
                proxy_headers=False,
                server_header=False,
                # Above what clients keep idle, so that none sends on a connection as it closes.
                timeout_keep_alive=75,
                timeout_graceful_shutdown=3 * GRACE_SECONDS,
            )
        )
        self._queue = service.queue

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._queue.close(GRACE_SECONDS)
        await super().shutdown(sockets)


def _bind(host: str, port: int) -> socket.socket:
    listener = None
    try:
        found = socket.getaddrinfo(host or None, port, 0, socket.SOCK_STREAM, 0, socket.AI_PASSIVE)
        family, kind, protocol, _, place = min(found, key=lambda one: one[0] != socket.AF_INET)
        listener = socket.socket(family, kind, protocol)
        if os.name == "posix":  # On Windows this would share the port with another server.
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(place)
    except OSError as error:
        if listener:
            listener.close()
        raise OSError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. "
            "Give another --host or --port; port 0 takes any free one."
        ) from error
    return listener


def _check_range(name: str, value: int, least: int, most: int) -> None:
    if type(value) is not int or not least <= value <= most:
        raise ValueError(f"{name} is a whole number from {least} to {most:,}, not {value!r}.")
