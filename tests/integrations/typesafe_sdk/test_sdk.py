"""TypeSafe's own client against our server, changed in nothing but its base URL."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
import typesafe_sdk as sdk
from typesafe_sdk._schemas.models import SystemOneRequest, SystemOneResponse

from localjudge import Choice, Criterion, Judge, Score, YesNo
from localjudge.backends.wire import write_question, write_state
from localjudge.server import Server, admission
from localjudge.values.state import make_state
from tests.server.support import HeldModel, body, start_request, status_of, wait_until

pytestmark = [
    pytest.mark.usefixtures("loopback_only"),
    pytest.mark.filterwarnings("ignore::localjudge.JudgeWarning"),
]

TICKET = {"subject": "Charged twice", "body": "Please fix this today."}
TEAMS = {"billing": "Payments and refunds", "other": None}
LEVELS = ["Calm", "Frustrated", "Angry"]
URGENT = {"urgent": sdk.Noul(instructions="Is it urgent?", criteria={"true": "A deadline"})}


@pytest.fixture(scope="module")
def server(small_model):
    with Server(Judge(small_model, cache=False), api_key="the-key") as running:
        yield running


@pytest.fixture
def client(server, monkeypatch):
    monkeypatch.setenv("TYPESAFE_BASE_URL", server.url)
    with sdk.TypeSafeClient(api_key="the-key", timeout=120) as opened:
        yield opened


def test_it_gets_the_answers_that_a_judge_gives_in_process(client, small_model):
    reply = client.system_one(
        state=TICKET,
        questions=URGENT
        | {
            "team": sdk.Choice(instructions="Which team?", criteria=TEAMS),
            "mood": sdk.Score(instructions="How angry is the customer?", criteria=LEVELS),
        },
    )
    local = Judge(small_model).ask(
        TICKET,
        {
            "urgent": YesNo("Is it urgent?", yes="A deadline"),
            "team": Choice("Which team?", TEAMS),
            "mood": Score("How angry is the customer?", LEVELS),
        },
    )
    team, mood = reply.choices["team"], reply.scores["mood"]
    assert reply.nouls["urgent"].noul == local["urgent"].probability
    assert (team.choice, team.probabilities) == (local["team"].choice, local["team"].probabilities)
    assert (mood.score, mood.confidence) == (local["mood"].score, local["mood"].confidence)
    assert mood.legend == dict(enumerate(LEVELS))
    assert (reply.model, reply.usage.input_tokens) == (small_model, local.tokens)
    SystemOneResponse.model_validate_json(reply.raw_http_response.content, strict=True)


def test_it_lists_the_model(client, small_model):
    assert [model.name for model in client.models.list().models] == [small_model, "jev-latest"]


def test_the_async_client_gets_the_same(client, server):
    async def ask():
        async with sdk.AsyncTypeSafeClient(api_key="the-key", base_url=server.url) as other:
            return await other.system_one(state=TICKET, questions=URGENT, timeout=120)

    assert asyncio.run(ask()).answers == client.system_one(state=TICKET, questions=URGENT).answers


def test_its_zstd_bodies_are_read(client, monkeypatch):
    unpacked, unpack = [], admission._unpack
    monkeypatch.setattr(
        admission, "_unpack", lambda *given: unpacked.append(given[1]) or unpack(*given)
    )
    reply = client.system_one(state="Help me today.", questions={"x" * 2000: URGENT["urgent"]})
    assert (unpacked, list(reply.nouls)) == (["zstd"], ["x" * 2000])


def test_refusals_become_its_own_errors(client, server):
    with pytest.raises(sdk.TypeSafeBadRequestError, match="too long") as caught:
        client.system_one(state="word " * 100_000, questions=URGENT)
    assert caught.value.body["detail"]["error_type"] == "max_tokens_exceeded"
    with pytest.raises(sdk.TypeSafeBadRequestError, match="cannot read"):
        client.system_one(state="返金は金曜日に届きます。", questions=URGENT)
    with pytest.raises(sdk.TypeSafeUnprocessableEntityError, match=r"questions\.q"):
        client.system_one(state="Hi.", questions={"q": sdk.Choice(criteria={"one": None})})
    with (
        sdk.TypeSafeClient(api_key="another", base_url=server.url) as stranger,
        pytest.raises(sdk.TypeSafeAuthenticationError),
    ):
        stranger.models.list()


def test_it_waits_out_a_full_queue(caplog):
    caplog.set_level("INFO", "typesafe_sdk")
    with (
        Server(Judge(model := HeldModel()), max_queue=0) as server,
        sdk.TypeSafeClient(api_key="any", base_url=server.url) as client,
        ThreadPoolExecutor(1) as pool,
    ):
        first = start_request(server, body())
        wait_until(lambda: model.started)
        second = pool.submit(client.system_one, state="Hi.", questions=URGENT)
        wait_until(lambda: "<- 429" in caplog.text)
        model.release.set()
        assert (status_of(first), second.result().nouls["urgent"].noul) == (200, 0.9)


def test_what_our_client_sends_is_valid_by_its_schema():
    questions = [
        Criterion("is polite", satisfied_when="It thanks").to_question(),
        YesNo({"task": "Is it spam?"}),
        Choice("Which team?", TEAMS | {"sales": 3}),
        Score("How many stars?", [1, 2, 3]),
    ]
    conversation = [{"role": "user", "content": "Well?"}]
    for state in (make_state("Hi."), make_state(TICKET), make_state("Hi.", conversation, [])):
        request = {
            "model": "jev-latest",
            "state": write_state(state),
            "questions": {f"q{n}": write_question(one) for n, one in enumerate(questions)},
        }
        read = SystemOneRequest.model_validate(request, strict=True)
        assert read.model_dump(exclude_unset=True) == request
