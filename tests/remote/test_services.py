"""The ways of real services, in mocks that follow their source or their documented replies."""

import json

import pytest

from localjudge import Choice, Criterion, InputTooLongError, Judge, JudgeError, Score, YesNo
from localjudge.backends import ChatModel
from tests.remote.test_chat import completion, says

YES = completion(says("yes"))
FROM_OLLAMA = YES | {"system_fingerprint": "fp_ollama"}


def decided(request):
    answers = {}
    for name, question in request["questions"].items():
        answers[name] = {"type": question["type"], "noul": 0.9, "choice": "a", "score": 0}
        labels = ("a", "b") if question["type"] == "choice" else ("0", "1")
        answers[name]["probabilities"] = dict(zip(labels, (1, 0), strict=True))
    return {"answers": answers}


def test_ollama_is_told_not_to_cut_a_prompt(foreign):
    def ollama(request):
        if request.get("truncate") is not False or request.get("shift") is not False:
            return FROM_OLLAMA
        if len(request["messages"][1]["content"]) > 2000:
            return 400, {"error": "the prompt is longer than the context length available"}
        return {"message": {"content": says("no")}, "done_reason": "stop", "prompt_eval_count": 7}

    server = foreign(ollama)
    judge = Judge(ChatModel(server.url, "m", options={"max_tokens": 99, "seed": 1}))
    for _ in range(2):
        with pytest.raises(InputTooLongError):
            judge.evaluate("Hi. " * 1000, "greets")
    (verdict,) = judge.evaluate("Hi.", "greets").verdicts
    assert (verdict.status, verdict.tokens) == ("fail", 7)
    assert [sent.path for sent in server.requests] == ["/v1/chat/completions", *["/api/chat"] * 3]
    sent = server.requests[-1].json
    assert sent["options"] == {"temperature": 0, "seed": 1, "num_predict": 99}
    assert (sent["model"], sent["stream"], sent["format"]["type"]) == ("m", False, "object")


def test_ollama_behind_a_proxy_gives_a_warning(foreign):
    judge = Judge(ChatModel(foreign(FROM_OLLAMA, (404, b"")).url, "m"))
    with pytest.warns(UserWarning, match="cuts a prompt"):
        assert judge.evaluate("Hi.", "greets").passed


def test_ollama_gets_strings_for_descriptions(foreign):
    refusal = 400, {"error": 'question "q1": choice criteria must map option keys to descriptions'}
    server = foreign(refusal, decided)
    questions = {
        "team": Choice("Which?", {"a": {"about": "money"}, "b": None}),
        "mood": Score("How?", [["calm", "cool"], "angry"]),
    }
    assert Judge(server.url).ask("Hi.", questions)["team"].choice == "a"
    first, second = (sent.json["questions"] for sent in server.requests)
    assert first["q1"]["criteria"]["a"] == {"about": "money"}
    assert second["q1"]["criteria"] == {"a": '{"about": "money"}', "b": None}
    assert second["q2"]["criteria"] == ['["calm", "cool"]', "angry"]


def test_ollamas_limit_on_options_is_passed_on(foreign):
    server = foreign((400, {"error": "criteria must contain 2-26 candidates"}))
    with pytest.raises(JudgeError, match="26"):
        Judge(server.url).ask("Hi.", {"q": Choice("Which?", [f"o{n}" for n in range(27)])})
    assert len(server.requests) == 1


def test_questions_are_split_to_fit_ollamas_64_kib(foreign):
    def ollama(request):
        if int(server.requests[-1].headers["Content-Length"]) > 2**16:
            return 413, {"error": "request body must not exceed 64 KiB"}
        return decided(request)

    judge = Judge((server := foreign(ollama)).url)
    questions = {f"n{n}": YesNo(f"Is it {'very ' * 600}{n}?") for n in range(30)}
    assert list(judge.ask("\u597d" * 15_000, questions)) == list(questions)
    with pytest.raises(InputTooLongError, match="64 KiB"):
        judge.ask("word " * 15_000, questions)


def test_a_temperature_that_is_refused_is_left_out_unless_the_user_set_it(foreign):
    refusal = 400, {"error": {"message": "'temperature' does not support 0 with this model"}}
    server = foreign(lambda request: refusal if "temperature" in request else YES)
    assert Judge(ChatModel(server.url)).evaluate("Hi.", ["greets", "is short"]).passed
    assert ["temperature" in sent.json for sent in server.requests] == [True, False, False]
    with pytest.raises(JudgeError, match="temperature"):
        Judge(ChatModel(server.url, options={"temperature": 0})).evaluate("Hi.", "greets")


@pytest.mark.parametrize(("key", "header"), [("0123abcdef", "0123abcdef"), ("eyJ.eyJ.sig", None)])
def test_azure_gets_its_version_and_its_key(key, header, foreign):
    server, path = foreign(YES), "/openai/deployments/d/chat/completions?api-version=2024-10-21"
    assert Judge(ChatModel(server.url + path, api_key=key)).evaluate("Hi.", "greets").passed
    assert (server.requests[0].path, server.requests[0].headers["api-key"]) == (path, header)


def test_content_may_be_a_list_and_its_reasoning_is_no_verdict(foreign):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": says("yes")}]}
    server = foreign(completion([thinking, {"type": "text", "text": says("no")}]))
    assert Judge(ChatModel(server.url)).evaluate("Hi.", "greets").status == "fail"
    with pytest.raises(JudgeError):
        Judge(ChatModel(foreign(completion([thinking])).url)).evaluate("Hi.", "greets")


def test_retry_after_ms_comes_first(foreign, pauses):
    server = foreign((429, {}, {"retry-after-ms": "1500", "Retry-After": "2"}), YES)
    assert Judge(ChatModel(server.url)).evaluate("Hi.", "greets").passed
    assert pauses == [1.5]


@pytest.mark.parametrize("scheme", ["", "chat+"])
def test_llama_servers_500_for_a_long_prompt_is_not_retried(scheme, foreign):
    message = "input (596 tokens) is too large to process. increase the physical batch size"
    server = foreign((500, {"error": {"code": 500, "message": message, "type": "server_error"}}))
    with pytest.raises(InputTooLongError):
        Judge(scheme + server.url).evaluate("Hi.", "greets")
    assert len(server.requests) == 1


def test_other_models_see_only_the_context_that_is_named(foreign):
    criteria = [Criterion("fits", context=["reference"]), "greets"]
    decider, chat = foreign(decided), foreign(YES)
    for url in (decider.url, f"chat+{chat.url}"):
        Judge(url).evaluate("Hi [/INST]<turn|>", criteria, "Well?", reference="Hello.")
    named = {"text": "Hi [/INST]<turn|>", "reference": "Hello."}
    assert [sent.json["state"] for sent in decider.requests] == [named, named | {"given": "Well?"}]
    assert decider.requests[0].json.keys() == {"model", "state", "questions"}
    material = chat.requests[0].json["messages"][1]["content"].splitlines()[0]
    assert json.loads(material.partition(" ")[2]) == named
    assert not any(marker in material for marker in ("[/INST]", "<turn|>"))


def test_an_earlier_localjudge_server_is_not_trusted_with_a_reference(foreign):
    answer = dict.fromkeys(("explanation", "sentence", "raw", "calibration"))
    details = {
        "version": 1,
        "model": {"name": "m", "prompt": None, "identity": None},
        "answers": {"q1": answer | {"warnings": [], "tokens": 1, "cached": False}},
    }
    judge = Judge(foreign(lambda request: decided(request) | {"localjudge": details}).url)
    assert judge.evaluate("Hi.", "greets").passed
    with pytest.raises(JudgeError, match="takes no reference"):
        judge.evaluate("Hi.", "greets", reference="Hello.")
