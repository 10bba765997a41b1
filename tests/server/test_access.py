"""Who may ask."""

import pytest
from starlette.datastructures import Headers

from localjudge import Judge, ModelError
from localjudge.backends import RemoteModel
from localjudge.server import Server
from localjudge.server.admission import Access, RefusalError
from tests.server.support import get, post, refusal

KEY = "correct-horse-battery"


def test_it_listens_on_loopback(serve):
    assert serve().url.startswith("http://127.0.0.1:")


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "judge.example"])
def test_another_address_needs_a_key(host, model):
    with pytest.raises(ValueError, match="LOCALJUDGE_API_KEY"):
        Server(Judge(model), host=host)
    with pytest.raises(ValueError, match="one word"):
        Server(Judge(model), host=host, api_key=" ")


def test_a_key_is_needed_for_all_but_health(serve, model):
    server = serve(api_key=KEY)
    for sent in (
        "",
        "Bearer",
        "Bearer wrong",
        f"Basic {KEY}",
        KEY,
        f"Bearer {KEY}x",
        b"Bearer \xe9",
    ):
        headers = {"Authorization": sent}
        assert refusal(post(server, headers=headers)) == (401, "authentication_error")
        assert get(server, "/v1/models", headers).status_code == 401
    assert model.calls == []
    assert get(server, "/health").status_code == 200
    assert Judge(RemoteModel(server.url, api_key=KEY)).probability("Hi.", "greets") == 0.9


def test_a_judge_is_told_how_to_give_the_key(serve, monkeypatch):
    server = serve(api_key=KEY)
    monkeypatch.setenv("LOCALJUDGE_API_KEY", KEY)
    with pytest.raises(ModelError, match=f"No key was sent.*LOCALJUDGE_API_URL to {server.url}"):
        Judge(server.url).probability("Hi.", "greets")
    monkeypatch.setenv("LOCALJUDGE_API_URL", server.url)
    assert Judge(server.url).probability("Hi.", "greets") == 0.9


def test_without_a_key_of_its_own_it_takes_any(serve):
    assert post(serve(), headers={"Authorization": "Bearer anything"}).status_code == 200


def test_a_foreign_host_header_is_refused(serve, model):
    server = serve(allowed_hosts=["Judge.Example"])
    foreign = ["other.example", "localhost.example", "127.0.0.1.example:80", "192.0.2.1", "[::1"]
    for host in [*foreign, "localhost:80@other.example"]:
        assert refusal(post(server, headers={"Host": host})) == (403, "foreign_host")
        assert get(server, "/v1/models", {"Host": host}).status_code == 403
    assert model.calls == []
    for host in ("localhost", "LOCALHOST:1", "[::1]:8765", "127.0.0.1", "judge.example:443"):
        assert post(server, headers={"Host": host}).status_code == 200


def test_beyond_loopback_any_address_is_its_own_but_not_any_name():
    access = Access("0.0.0.0", KEY, ())
    access.check_origin(Headers({"host": "192.0.2.1:8765"}))
    with pytest.raises(RefusalError, match="--allow-host"):
        access.check_origin(Headers({"host": "other.example:8765"}))


def test_posts_from_other_sites_are_refused(serve, model):
    server = serve()
    for headers in (
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ):
        assert refusal(post(server, headers=headers)) == (403, "cross_site")
    for form in ("text/plain", "application/x-www-form-urlencoded", "multipart/form-data", ""):
        assert post(server, headers={"Content-Type": form}).status_code == 415
    assert model.calls == []
    own = {"Origin": server.url, "Content-Type": "Application/JSON; charset=utf-8"}
    assert post(server, headers=own).status_code == 200
