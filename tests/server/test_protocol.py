"""What a client that knows only the protocol sends and gets."""

import json

import pytest

from localjudge import (
    Choice,
    Criterion,
    InputTooLongError,
    Judge,
    ModelError,
    Score,
    State,
    UnreadableInputError,
    YesNo,
    YesNoAnswer,
)
from localjudge.calibration import build_answer
from localjudge.testing import ScriptedModel
from localjudge.values.answers import Claim, Part, RawLogits
from localjudge.values.messages import Message
from tests.server.support import POLITE, body, get, post, refusal

TEAM = {
    "type": "choice",
    "instructions": "Which team?",
    "criteria": {"other": None, "billing": "Payments"},
}
MOOD = {"type": "score", "instructions": "How angry?", "criteria": ["Calm", "Cross", {"a": 1}]}


def test_each_type_of_question_is_answered_in_the_protocols_form(serve):
    assert post(serve(), body(q=POLITE, team=TEAM, mood=MOOD)).json() == {
        "model": "scripted",
        "answers": {
            "q": {"type": "noul", "noul": 0.9},
            "team": {
                "type": "choice",
                "choice": "billing",
                "probabilities": {"other": 0.0, "billing": 1.0},
                "confidence": 1.0,
            },
            "mood": {
                "type": "score",
                "score": pytest.approx(1.6),
                "legend": {"0": "Calm", "1": "Cross", "2": {"a": 1}},
                "probabilities": {"0": 0.1, "1": 0.2, "2": 0.7},
                "confidence": pytest.approx(0.4),
            },
        },
        "usage": {"input_tokens": 0, "output_tokens": 0},
    }


def test_it_lists_its_model_its_health_and_its_routes(serve):
    server = serve()
    models = get(server, "/v1/models").json()["models"]
    assert [entry["name"] for entry in models] == ["scripted", "jev-latest"]
    assert set(models[0]) == {"name", "description", "release_date"}
    assert get(server, "/health").json() == {"status": "ok", "requests": 0}
    assert "/v1/systemone" in get(server, "/openapi.json").json()["paths"]
    assert refusal(get(server, "/v1/chat/completions")) == (404, "no_route")
    assert get(server, "/v1/systemone").headers["Allow"] == "POST"


def test_a_request_cannot_choose_a_model_or_a_file(serve, model, monkeypatch, tmp_path):
    server, opened = serve(), []
    monkeypatch.setattr("localjudge.judging.route.open_model", lambda *a, **k: opened.append(a))
    names = ["flan-t5-small", "hf:owner/repo", str(tmp_path / "x.gguf"), server.url, "", "jev-1.13"]
    for name in names:
        sent = body() | {"model": name, "calibration": str(tmp_path / "x.json")}
        assert post(server, sent).json()["model"] == "scripted"
    assert (len(model.calls), opened) == (len(names), [])


def test_context_stands_in_the_state_under_given_and_sources(serve, model):
    server = serve()
    post(server, body({"text": "Yes.", "given": "Open?", "sources": ["We are open."]}))
    assert model.calls.pop().state == State("Yes.", "Open?", ("We are open.",))
    for own in (
        {"text": "a", "subject": "b"},
        {"text": "a", "sources": [{"text": "b", "year": 2020}]},
        {"text": "a", "given": {"name": "Ann"}},
        ["a", {"b": 1}],
    ):
        post(server, body(own))
        assert model.calls.pop().state == State(own)


def test_a_request_needs_no_model(serve):
    sent = {key: value for key, value in body().items() if key != "model"}
    assert post(serve(), sent).json()["model"] == "scripted"


def test_messages_are_read_as_in_process(serve, model, caplog):
    server, thought = serve(), "<think>Rude.</think>Hello."
    parts = [{"type": "thinking", "thinking": "Rude."}, {"type": "text", "text": "Hello."}]
    turns = [{"role": "assistant", "content": parts}]
    post(server, body({"text": thought, "given": turns, "sources": [{"content": "Open."}]}))
    assert model.calls.pop().state == State("Hello.", (Message("assistant", "Hello."),), ("Open.",))
    assert "localjudge_reasoning" in caplog.text
    claim = {"type": "noul", "instructions": "Does `text` satisfy: greets?"}
    post(server, body({"text": "Hi.", "history": turns}, claim=claim))
    assert model.calls.pop().state.given == "Assistant: Hello."
    Judge(server.url).evaluate(thought, "greets", reasoning=True)
    assert model.calls.pop().state.text == thought
    assert refusal(post(server, body() | {"files": ["a.pdf"]}))[1] == "unreadable_input"


def test_a_reference_named_context_parts_and_claims_cross_the_wire(serve):
    part = Part("Promises a refund", False, YesNoAnswer(0.75, explanation="It does."))
    answer = YesNoAnswer(0.25, parts=(part,), claims=(Claim("We open.", 0.5, 0, "Open."),))
    seen = []

    class Model:
        def decide(self, state, questions):
            seen.append((state.reference, *(one.context for one in questions.values())))
            return dict.fromkeys(questions, answer)

    criteria = ["fits", Criterion("agrees", context=["reference"])]
    judgment = Judge(serve(Model()).url).evaluate("We open.", criteria, reference="Open.")
    assert seen == [("Open.", None), ("Open.", ("reference",))]
    for verdict in judgment.verdicts:
        assert verdict.claims == answer.claims
        assert [(one.status, one.explanation) for one in verdict.parts] == [("fail", "It does.")]


def test_a_pytest_jev_claim_is_about_the_text_and_not_its_context(serve, model):
    state = {"text": "No.", "question": "Refund?", "policy": "Refunds within 30 days."}
    claim = {"type": "noul", "instructions": "Does `text` satisfy: follows the `policy`?"}
    answers = post(serve(), body(state, claim=claim, team=TEAM)).json()["answers"]
    assert list(answers) == ["claim", "team"]
    whole, claimed = model.calls
    assert whole.state == State(state)
    assert claimed.state == State("No.", "Refund?", ("policy: Refunds within 30 days.",))
    assert claimed.questions == {"claim": YesNo("follows the sources")}


def test_criteria_may_do_the_asking(serve):
    model = ScriptedModel({"team": "billing", "spam": 0.2})
    team = {"type": "choice", "criteria": TEAM["criteria"]}
    spam = {"type": "noul", "instructions": None, "criteria": {"true": "Advertising"}}
    assert post(serve(model), body(team=team, spam=spam)).status_code == 200
    assert model.calls[0].questions["spam"].yes == "Advertising"


def test_invalid_requests_get_422_with_the_place_and_no_model_work(serve, model):
    server, valid = serve(), json.dumps(body())
    cases = [
        (b"", []),
        (b"\xff\xfe\xfd", []),
        (b"[" * 100_000, []),
        (b"[]", []),
        (valid.replace('"Thank you."', "[NaN]").encode(), []),
        (valid.replace('"Thank you."', f"[{'9' * 5000}]").encode(), []),
        (valid.replace('"Thank you."', '"a", "state": "b"').encode(), []),
        (valid.replace('"Thank you."', "[1e999]").encode(), ["state"]),
        (valid.replace('"Thank you."', "[" * 200 + "]" * 200).encode(), ["state"]),
        (body(None), ["state"]),
        (body({"text": None, "given": "a"}), ["state"]),
        (body() | {"questions": {}}, ["questions"]),
        (body() | {"model": 1}, ["model"]),
        (body(q={"type": "box", "instructions": "the cat"}), ["questions", "q"]),
        (body(q={"type": "noul"}), ["questions", "q"]),
        (body(q=POLITE | {"critera": {}}), ["questions", "q"]),
        (body(q=POLITE | {"\ud800": 1}), ["questions", "q"]),
        (body(q=POLITE | {"criteria": {"yes": "a"}}), ["questions", "q"]),
        (body(a=POLITE, q=TEAM | {"criteria": {"one": None}}), ["questions", "q"]),
        (body(a=POLITE, q=TEAM | {"criteria": {"a": None, " ": None}}), ["questions", "q"]),
        (body(q=MOOD | {"criteria": ["a", "a"]}), ["questions", "q"]),
        (body(q=MOOD | {"criteria": list("abcdefghijk")}), ["questions", "q"]),
    ]
    for content, place in cases:
        response = post(server, content)
        assert response.status_code == 422, str(content)[:200]
        problem = response.json()["detail"][0]
        assert problem["loc"][: len(place) + 1] == ["body", *place]
        assert problem["msg"]
    assert model.calls == []


def test_a_question_about_a_picture_is_not_answered_without_it(serve, model):
    server = serve()
    for content in (
        body() | {"assets": {"a": {"type": "image", "data_base64": "AAAA"}}},
        body() | {"images": ["AAAA"]},
        body("data:image/png;base64,AAAA"),
    ):
        assert refusal(post(server, content)) == (400, "unreadable_input")
    assert model.calls == []


def test_any_name_comes_back_as_it_was_sent(serve):
    names = ["", "\ud800", "日本語", 'a"b\n']
    answers = post(serve(), body(**dict.fromkeys(names, POLITE))).json()["answers"]
    assert list(answers) == names


def test_each_error_of_the_judge_has_a_status_and_a_bug_is_500(serve, caplog):
    errors = {
        "long": (InputTooLongError("Too long."), (400, "max_tokens_exceeded")),
        "foreign": (UnreadableInputError("No tokens."), (400, "unreadable_input")),
        "lost": (ModelError("Answers something else."), (424, "model_error")),
        "bug": (KeyError("a private detail"), (500, "internal_error")),
    }
    server = serve(ScriptedModel(default=lambda state, _: errors[state.text][0]))
    for text, (_, expected) in errors.items():
        response = post(server, body(text))
        assert refusal(response) == expected
        assert "private" not in response.text
    assert "a private detail" in caplog.text


def test_cannot_tell_is_refused_since_clients_would_take_it_for_a_yes(serve):
    even = RawLogits((0.0, 0.0), certain=True)
    model = ScriptedModel(
        {
            "q": YesNoAnswer(0.5, explanation="It cannot count."),
            "team": build_answer(Choice("Which?", ["other", "billing"]), even, None),
        }
    )
    server = serve(model)
    assert refusal(post(server, body(team=TEAM))) == (400, "cannot_tell")
    assert refusal(response := post(server)) == (400, "cannot_tell")
    assert "It cannot count." in response.text
    assert post(serve(model, even_odds=True)).json()["answers"]["q"]["noul"] == 0.5
    lenient = serve(model, even_odds=True)
    assert post(lenient, body(team=TEAM)).json()["answers"]["team"]["choice"] == "billing"


def test_our_own_client_gets_an_abstention_as_one(serve):
    questions = {"team": Choice("Which?", ["a", "b"]), "mood": Score("How?", ["low", "high"])}
    even = RawLogits((0.0, 0.0), certain=True)
    server = serve(ScriptedModel(default=lambda _, question: build_answer(question, even, None)))
    assert all(answer.abstained for answer in Judge(server.url).ask("Hi", questions).values())


def test_warnings_that_the_client_cannot_get_are_logged(serve, caplog):
    post(serve(ScriptedModel(default=YesNoAnswer(0.9, warnings=("Lost a word \x1b[2J",)))))
    assert "Lost a word \\x1b[2J" in caplog.text


def test_details_are_sent_only_in_a_version_that_the_client_asked_for(serve):
    server = serve()
    assert post(server, headers={"Localjudge-Details": "1"}).json()["localjudge"]["version"] == 1
    assert refusal(post(server, headers={"Localjudge-Details": "2"})) == (400, "unknown_version")
