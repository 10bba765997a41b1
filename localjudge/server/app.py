"""The routes, and their OpenAPI description."""

import asyncio
import json
import logging
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from localjudge.backends import schema
from localjudge.server.admission import (
    Access,
    Queue,
    RefusalError,
    check_headers,
    could_not_judge,
    read_body,
)
from localjudge.server.answering import Answerer, parse
from localjudge.values.errors import JudgeError, ModelError

_LINGER_SECONDS = 2
_REFUSALS = {
    400: "The request is too long or cannot be read, or the judge cannot tell.",
    401: "The key is missing or wrong.",
    403: "The Host header is foreign, or the request comes from another site.",
    408: "The body did not arrive in time.",
    413: "The body is too large.",
    415: "The body is not JSON, or has an unknown encoding.",
    422: "The request is not valid.",
    424: "The model could not answer.",
    429: "The queue is full. See Retry-After.",
    503: "The server is stopping.",
}
_OPERATIONS: list[tuple[str, str, type[BaseModel], list[int]]] = [
    ("post", schema.DECIDE_PATH, schema.DecideReply, [*_REFUSALS]),
    ("get", schema.MODELS_PATH, schema.ModelsReply, [400, 401, 403]),
    ("get", schema.HEALTH_PATH, schema.Health, [403]),
]

_log = logging.getLogger("localjudge.server")


@dataclass(frozen=True)
class Service:
    """What the routes work with."""

    answerer: Answerer
    access: Access
    queue: Queue
    max_body_bytes: int
    max_questions: int

    def app(self) -> Starlette:
        """The ASGI application."""
        routes = [
            Route(schema.DECIDE_PATH, self._guarded(self._decide), methods=["POST"]),
            Route(schema.MODELS_PATH, self._guarded(self._models)),
            Route(schema.HEALTH_PATH, self._guarded(self._health)),
            Route("/openapi.json", self._guarded(self._openapi)),
        ]
        app = Starlette(routes=routes, exception_handlers={HTTPException: _no_route})
        # A redirect would be built from a Host header that nothing has checked.
        app.router.redirect_slashes = False
        return app

    def _guarded(
        self, route: Callable[[Request], Awaitable[object]]
    ) -> Callable[[Request], Awaitable[Response]]:
        async def respond(request: Request) -> Response:
            try:
                self.access.check_origin(request.headers)
                return _Json(await route(request))
            except ClientDisconnect:
                return Response(status_code=499)
            except Exception as error:
                return _refuse(error)

        return respond

    async def _decide(self, request: Request) -> object:
        self.access.check_key(request.headers)
        check_headers(request, self.max_body_bytes)
        with self.queue.place():
            body = await read_body(request, self.max_body_bytes)
            work = partial(parse, body, self.max_questions, _wants_details(request))
            # Checked now, so that a bad request need not wait, but kept as bytes until its turn:
            # parsed JSON can take many times the room.
            await asyncio.to_thread(work)
            return await self.queue.run(
                lambda: self.answerer.answer(work()),
                gone=lambda: _disconnection(request),
            )

    async def _models(self, request: Request) -> object:
        self.access.check_key(request.headers)
        return self.answerer.models(_wants_details(request))

    async def _health(self, request: Request) -> object:
        return {"status": "ok", "requests": self.queue.requests}

    async def _openapi(self, request: Request) -> object:
        return _describe_api(self.max_questions)


def _wants_details(request: Request) -> bool:
    version = request.headers.get(schema.DETAILS_HEADER)
    if version not in (None, str(schema.DETAILS_VERSION)):
        raise RefusalError(
            400,
            "unknown_version",
            f"{schema.DETAILS_HEADER} can only be {schema.DETAILS_VERSION} here. "
            "If the client is a newer localjudge, upgrade the server.",
        )
    return version is not None


async def _disconnection(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass


class _Json(Response):
    media_type = "application/json"

    def render(self, content: object) -> bytes:
        # As ASCII, since a lone surrogate in a name or a quoted sentence has no UTF-8.
        return json.dumps(content, allow_nan=False).encode()


class _EarlyJson(_Json):
    """A reply that may come before the end of the request.

    Closing on a client that is still sending resets the connection, and it never sees the reply.
    """

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start = {"status": self.status_code, "headers": self.raw_headers}
        await send({"type": "http.response.start", **start})
        await send({"type": "http.response.body", "body": self.body, "more_body": True})
        with suppress(TimeoutError):
            async with asyncio.timeout(_LINGER_SECONDS):
                while (await receive()).get("more_body"):
                    pass
        await send({"type": "http.response.body"})


def _refuse(error: Exception) -> Response:
    if isinstance(error, JudgeError) and not _is_a_bug(error):
        error = could_not_judge(error)
    if not isinstance(error, RefusalError):
        _log.error("A request failed.", exc_info=error)
        error = RefusalError(500, "internal_error", "The server failed. Its log says why.")
    return _error_reply(error.status, error.detail, error.headers)


def _error_reply(status: int, detail: object, headers: Mapping[str, str] | None) -> Response:
    early = status in (401, 403, 404, 405, 413, 415, 429)
    return (_EarlyJson if early else _Json)({"detail": detail}, status, headers)


def _is_a_bug(error: JudgeError) -> bool:
    """A model's own exception, which the judge has wrapped."""
    expected = isinstance(error.__cause__, JudgeError | OSError | None)
    return isinstance(error, ModelError) and not expected


async def _no_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    routes = ", ".join(f"{method.upper()} {path}" for method, path, *_ in _OPERATIONS)
    detail = {"error_type": "no_route", "message": f"{error.detail}. The routes are {routes}."}
    return _error_reply(error.status_code, detail, error.headers)


def _describe_api(max_questions: int) -> dict[str, Any]:
    """The document that ``GET /openapi.json`` returns."""
    models = [reply for _, _, reply, _ in _OPERATIONS]
    models += [schema.DecideRequest, schema.ErrorReply]
    refs, definitions = models_json_schema(
        [(model, "validation") for model in models], ref_template="#/components/schemas/{model}"
    )
    schemas = definitions["$defs"]
    schemas["DecideRequest"]["properties"]["questions"]["maxProperties"] = max_questions

    def body(model: type[BaseModel], description: str) -> dict[str, Any]:
        content = {"application/json": {"schema": refs[model, "validation"]}}
        return {"description": description, "content": content}

    details = {
        "name": schema.DETAILS_HEADER,
        "in": "header",
        "description": "Adds the key `localjudge` to the reply, and lets even odds through.",
        "schema": {"type": "string", "enum": [str(schema.DETAILS_VERSION)]},
    }
    paths = {}
    for method, path, reply, statuses in _OPERATIONS:
        refusals = {str(status): body(schema.ErrorReply, _REFUSALS[status]) for status in statuses}
        operation: dict[str, Any] = {"responses": {"200": body(reply, "Success.")} | refusals}
        if 401 in statuses:
            operation |= {"parameters": [details], "security": [{"key": []}, {}]}
        if method == "post":
            operation["requestBody"] = body(schema.DecideRequest, "Questions.") | {"required": True}
        paths[path] = {method: operation}
    return {
        "openapi": "3.1.0",
        "info": {"title": "localjudge", "version": "1"},
        "paths": paths,
        "components": {
            "schemas": schemas,
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }
