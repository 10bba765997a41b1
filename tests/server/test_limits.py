"""Bodies, questions and the queue are bounded."""

import gzip
import json
import tracemalloc
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest

from localjudge import InputTooLongError, Judge
from localjudge.server import Server, admission, running
from localjudge.server.admission import zstd
from localjudge.server.answering import parse
from tests.server.support import (
    JSON,
    POLITE,
    HeldModel,
    body,
    post,
    refusal,
    start_request,
    status_of,
    wait_for_requests,
    wait_until,
)

PACKERS = {"gzip": gzip.compress, "zstd": zstd.compress, "identity": bytes}


@pytest.mark.parametrize("encoding", PACKERS)
def test_the_limit_on_a_body_is_exact_and_holds_after_unpacking(encoding, serve, model):
    server, headers = serve(max_body_bytes=1000), {"Content-Encoding": encoding}
    content = json.dumps(body()).encode()
    assert post(server, PACKERS[encoding](content.ljust(1000)), headers).status_code == 200
    response = post(server, PACKERS[encoding](content.ljust(1001)), headers)
    assert refusal(response) == (413, "request_too_large")
    assert len(model.calls) == 1


@pytest.mark.parametrize("encoding", ["gzip", "zstd"])
def test_a_body_is_not_unpacked_past_the_limit(encoding, serve):
    server = serve(max_body_bytes=2**20)
    packed = PACKERS[encoding](b" " * 2**20) * 500
    assert len(packed) < 2**20
    tracemalloc.start()
    try:
        response = post(server, packed, {"Content-Encoding": encoding})
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert response.status_code == 413
    assert peak < 30 * 2**20


def test_a_damaged_or_unknown_encoding_is_refused(serve):
    server, content = serve(), json.dumps(body()).encode()
    for encoding in ("gzip", "zstd"):
        for damaged in (content, PACKERS[encoding](content)[:-5]):
            response = post(server, damaged, {"Content-Encoding": encoding})
            assert refusal(response) == (400, "invalid_encoding")
    assert post(server, content, {"Content-Encoding": "br"}).status_code == 415


def test_a_large_body_is_refused_however_it_is_sent(serve):
    server = serve(max_body_bytes=1000)
    assert status_of(start_request(server, body(), length=10**12)) == 413
    assert post(server, iter([b" " * 600] * 5)).status_code == 413
    with pytest.raises(InputTooLongError, match="--max-body-bytes"):
        Judge(server.url).probability("word " * 1000, "is polite")


def test_a_client_that_is_still_sending_gets_its_refusal(serve):
    url = f"{serve(max_body_bytes=1000).url}/v1/systemone"
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with pytest.raises(urllib.error.HTTPError, match="413") as caught:
        direct.open(urllib.request.Request(url, b" " * 2**24, JSON))
    caught.value.close()


def test_a_body_that_never_ends_gives_up_its_place(serve, monkeypatch):
    server = serve(max_queue=0)
    with monkeypatch.context() as patch:
        patch.setattr(admission, "UPLOAD_SECONDS", 0.05)
        assert status_of(start_request(server, body(), length=5000)) == 408
    assert post(server).status_code == 200


def test_too_many_questions_are_refused(serve, model):
    server = serve(max_questions=2)
    assert post(server, body(a=POLITE, b=POLITE)).status_code == 200
    response = post(server, body(a=POLITE, b=POLITE, c=POLITE))
    assert (response.status_code, len(model.calls)) == (422, 1)
    assert "--max-questions" in response.text


def test_a_full_queue_answers_429_and_those_in_it_are_served_in_order(serve):
    server, waiting = serve(model := HeldModel(), max_queue=1), []
    waiting.append(start_request(server, body("first")))
    wait_until(lambda: model.started)
    waiting.append(start_request(server, body("second")))
    wait_for_requests(server, 2)
    assert refusal(response := post(server)) == (429, "queue_full")
    assert int(response.headers["Retry-After"]) >= 1
    model.release.set()
    assert [status_of(connection) for connection in waiting] == [200, 200]
    assert model.answered == ["first", "second"]
    assert post(server).status_code == 200


def test_the_work_of_clients_that_have_gone_is_dropped(serve, caplog):
    server = serve(model := HeldModel())
    with start_request(server, body("running")):
        wait_until(lambda: model.started)
        with start_request(server, body("waiting")), start_request(server, body(), length=5000):
            wait_for_requests(server, 3)
        wait_for_requests(server, 1)
    wait_until(lambda: model.ended)
    model.release.set()
    assert post(server, body("next")).status_code == 200
    assert (model.started, model.answered) == (["running", "next"], ["next"])
    assert caplog.text == ""


@pytest.mark.parametrize("ends_in_time", [True, False])
def test_stopping_gives_every_request_a_reply(ends_in_time, monkeypatch):
    monkeypatch.setattr(running, "GRACE_SECONDS", 120)
    server = Server(Judge(model := HeldModel())).__enter__()
    monkeypatch.setattr(running, "GRACE_SECONDS", 120 if ends_in_time else 0)
    first = start_request(server, body("running"))
    wait_until(lambda: model.started)
    second = start_request(server, body("waiting"))
    wait_for_requests(server, 2)
    with ThreadPoolExecutor(1) as pool:
        stopped = pool.submit(server.__exit__)
        assert status_of(second) == 503
        if ends_in_time:
            model.release.set()
        assert status_of(first) == (200 if ends_in_time else 503)
        stopped.result()
    assert (model.started, server.running) == (["running"], False)


@pytest.mark.parametrize(
    "setting",
    [{"port": 70000}, {"max_queue": -1}, {"max_questions": 0}, {"max_body_bytes": "1 MB"}],
    ids=str,
)
def test_a_wrong_setting_is_named(setting, model):
    with pytest.raises(ValueError, match=next(iter(setting))):
        Server(Judge(model), **setting)


MANY = {f"k{n}": 0 for n in range(50_000)}
FEW = {f"k{n}": 0 for n in range(250)}


@pytest.mark.parametrize(
    "sent",
    [
        body() | MANY,
        body(q={"type": "noul"} | MANY),
        body(q={"type": "noul", "criteria": MANY}),
        body(q={"type": "choice", "criteria": MANY}),
        body(q={"type": "score", "criteria": [0] * 200_000}),
        body(**{f"q{n}": {"type": "choice", "criteria": FEW} for n in range(250)}),
        body() | {"localjudge_context": [0] * 200_000},
    ],
    ids=["request", "question", "sides", "options", "levels", "questions", "context"],
)
def test_a_flood_of_wrong_entries_takes_no_more_memory_than_its_json(sent):
    content = json.dumps(sent).encode()
    tracemalloc.start()
    try:
        with pytest.raises(admission.InvalidRequestError):
            parse(content, 256, False)
        assert tracemalloc.get_traced_memory()[1] < 25 * len(content)
    finally:
        tracemalloc.stop()
