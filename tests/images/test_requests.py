"""Every way in hands the image to the model that can see it."""

import json

import pytest

from localjudge import Criterion, Judge, JudgeError, YesNo, checks
from localjudge.backends import ChatModel
from localjudge.batch import judge_batch
from localjudge.calibration import Calibration, CertifiedThreshold, Fit, ModelInfo, Platt
from localjudge.conversations import Conversation
from localjudge.evaluation import calibrate, evaluate, write_page
from localjudge.labels import read_labels
from localjudge.server import Server
from localjudge.store.sources import HubModel
from localjudge.testing import ScriptedModel
from localjudge.values.answers import YesNoAnswer
from localjudge.values.errors import (
    CalibrationError,
    JudgeWarning,
    ModelNotInstalledError,
    UnreadableInputError,
)
from localjudge.values.images import read_images
from localjudge.values.state import make_state
from tests.pytest_plugin.project import Project


def test_images_go_to_the_vision_model_and_the_result_names_it(judge, red, blue):
    judgment = judge.evaluate(None, "is red", images=[red.path])
    assert (judgment.passed, judgment.model, judgment.verdicts[0].model) == (True, "eyes", "eyes")
    assert judgment.to_dict()["images"] == [read_images(red.data)[0].key]
    assert judge.probability(None, "is red", images=blue.data) == 0.1
    assert judge.ask(None, {"q": YesNo("Red?")}, images=red.url).model == "eyes"
    assert judge.evaluate("Hi", "is polite", images=[]).model == "reader"
    judge.assert_that("Look").about(blue.path, [red.pixels]).satisfies("is red")
    with pytest.raises(AssertionError, match=r"blue\.png"):
        judge.assert_that(None).about(blue.path).satisfies("is red")
    assert checks.criterion("is red").run(images=red.path, judge=judge).passed
    assert judge.compare("A", "B", "is red", images=red.path).probability == 0.5
    rows = [{"images": [red.path]}, {"images": [blue.path]}]
    assert [row.status for row in judge_batch(judge, rows, "is red")] == ["pass", "fail"]


def shown(image):
    return {"role": "user", "content": [{"type": "image_url", "image_url": {"url": image.url}}]}


def test_a_missing_reply_fails_beside_an_image(judge, red):
    assert not judge.evaluate("", "is red", images=red.path)
    assert not judge.evaluate(None, Criterion("is blue", expected=False), [shown(red)])
    with pytest.raises(TypeError, match="no image"):
        judge.assert_that("Hi").about([])


def test_a_criterion_that_is_not_shown_the_conversation_goes_to_the_text_model(judge, red):
    judgment = judge.evaluate("Red.", ["is right", Criterion("is kind", context=[])], [shown(red)])
    assert [verdict.model for verdict in judgment.verdicts] == ["eyes", "reader"]
    assert judgment.model == "eyes, reader"


def forms(image):
    source = {"type": "base64", "media_type": "image/png", "data": image.base64}
    parts = [
        {"type": "image_url", "image_url": {"url": image.url, "detail": "low"}},
        {"type": "input_image", "image_url": image.url},
        {"type": "image", "source": source},
        {"image": {"format": "png", "source": {"bytes": image.data}}},
        {"inlineData": {"mimeType": "image/png", "data": image.base64}},
        {"type": "image", "base64": image.base64, "mime_type": "image/png"},
        {"kind": "binary", "data": image.data, "media_type": "image/png"},
        {
            "type": "tool_result",
            "tool_use_id": "1",
            "content": [{"type": "image", "source": source}],
        },
        image.pixels,
    ]
    screenshot = {"type": "computer_screenshot", "image_url": image.url}
    return [
        *({"role": "user", "content": [part]} for part in parts),
        {"role": "user", "content": "", "images": [image.base64]},
        {"role": "tool", "content": [{"type": "image", "data": image.base64}]},
        {"type": "computer_call_output", "call_id": "1", "output": screenshot},
        {"type": "image_generation_call", "id": "1", "result": image.base64},
    ]


def test_each_providers_image_is_read(red):
    for message in forms(red):
        state = make_state("Hi", [message])
        assert state.images == read_images(red.path), message
        assert state.given[-1].content == "[image]"
    reply = make_state(shown(red) | {"role": "assistant"})
    assert (reply.text, reply.is_absent, len(reply.images)) == (None, False, 1)


def test_a_message_cannot_name_a_file_or_a_url(red):
    for place in (str(red.path), red.path.as_uri(), "https://example.invalid/a.png"):
        with pytest.raises(JudgeError, match="image in message 1"):
            make_state("Hi", [{"role": "user", "content": "", "images": [place]}])
    with pytest.raises(JudgeError, match="source 1"):
        make_state("Hi", sources=[shown(red)])


def test_a_conversation_keeps_each_image_with_its_turn(judge, eyes, red, blue):
    chat = Conversation(judge=judge)
    chat.check_each("is red", sender="assistant")
    chat.extend([shown(red), {"role": "assistant", "content": "Red."}, shown(blue)])
    assert eyes.calls[0].state.images == read_images(red.path)
    assert not chat.evaluate("is red")


def test_a_model_that_cannot_see_says_so(red):
    with pytest.raises(JudgeError, match="vision_model"):
        Judge("flan-t5-base").evaluate(None, "is red", images=red.path)

    class Older:
        def decide(self, state, questions):
            return dict.fromkeys(questions, YesNoAnswer(0.9))

    with pytest.warns(JudgeWarning, match="ignored the images"):
        Judge(Older()).evaluate(None, "is red", images=red.path)


def test_offline_the_error_gives_the_command(red, tmp_path, monkeypatch):
    monkeypatch.setenv("LOCALJUDGE_HOME", str(tmp_path))
    monkeypatch.setenv("LOCALJUDGE_OFFLINE", "1")
    with pytest.raises(ModelNotInstalledError, match="localjudge pull smolvlm-500m"):
        Judge().evaluate(None, "is red", images=red.path)


@pytest.mark.parametrize(("name", "expected"), [("eyes", [0.7, 0.5]), ("reader", [0.5, 0.9])])
def test_a_calibration_applies_only_to_its_own_model(judge, red, name, expected):
    flat = Calibration("flat", ModelInfo(name), [Fit("yes_no", Platt(1e-6, 0), n=9)])
    judge = judge.using(calibration=flat)
    found = [judge.probability("Hi", "is red", images=images) for images in (None, red.path)]
    assert found == pytest.approx(expected, abs=1e-3)


def test_labels_name_images_from_their_own_folder(judge, red, blue, tmp_path):
    path = tmp_path / "labels.csv"
    path.write_text("image,criterion,label\nred.png,is red,yes\nred.png|blue.png,is red,no\n")
    assert len({example.key for example in read_labels(path)}) == 2
    evaluation = evaluate(path, judge)
    assert (evaluation.model, evaluation.mistakes) == ("eyes", ())
    assert calibrate(path, judge).calibration.model.name == "eyes"
    rows = [{"text": "Hi", "label": True}, {"images": [str(red.path)], "label": False}]
    with pytest.raises(CalibrationError, match="one model"):
        calibrate([row | {"criterion": "is red"} for row in rows], judge)


def test_a_chat_model_is_sent_the_image(red):
    def chat(messages):
        image, words = messages[-1]["content"]
        assert image["image_url"]["url"] == red.url
        assert red.base64 not in words["text"]
        return '{"reasoning": "It is.", "answer": "yes"}'

    assert Judge(ChatModel(chat)).evaluate(None, "is red", images=red.path)


@pytest.fixture
def served(judge):
    with Server(judge, port=0) as server:
        yield server.url


def test_the_server_takes_images_and_no_path(served, red, blue):
    import httpx2

    remote = Judge(served)
    assert remote.evaluate(None, "is red", images=red.path).verdicts[0].model == "eyes"
    assert not remote.evaluate("Hi", "is red", [shown(blue)])
    assert remote.evaluate("Hi", "is red").verdicts[0].model == "reader"

    def post(**body):
        questions = {"q": {"type": "noul", "instructions": "Red?"}}
        return httpx2.post(f"{served}/v1/systemone", json=body | {"questions": questions})

    for body in ({"state": "", "images": [red.url]}, {"state": [shown(red)]}):
        reply = post(**body).json()
        assert (reply["model"], reply["answers"]["q"]["noul"]) == ("eyes", 0.9)
    for place in (str(red.path), f"{served}/health"):
        assert post(state="", images=[place]).status_code == 400
        message = {"role": "user", "content": "Hi", "images": [place]}
        assert post(state={"text": "Hi", "given": [message]}).status_code == 400


def test_the_commands_take_images(cli, served, red, blue, tmp_path):
    seeing = "--vision-model", served, "--model", served
    assert cli("check", "--image", red.path, "-c", "is red", *seeing).exit_code == 0
    assert cli("check", "Hi", "--image", blue.path, "-c", "is red", *seeing).exit_code == 1
    assert cli("ask", "--image", tmp_path / "absent.png", "-q", "Red?", *seeing).exit_code == 2
    (tmp_path / "rows.csv").write_text("id,image\na,red.png\nb,blue.png\nc,absent.png\n")
    cases = "".join(f"  {name}: {{images: {name}.png}}\n" for name in ("red", "blue", "absent"))
    (tmp_path / "suite.yaml").write_text(f"cases:\n{cases}")
    for name in ("rows.csv", "suite.yaml"):
        sheet = tmp_path / "sheet.csv"
        done = cli("run", tmp_path / name, "-c", "is red", "--json", "--report", sheet, *seeing)
        statuses = [case["status"] for case in json.loads(done.stdout)["cases"]]
        assert statuses == ["pass", "fail", "error"]
        assert str(red.path) in sheet.read_text()


def test_what_the_model_cannot_read_goes_to_the_fallback_question_by_question():
    from localjudge.values.errors import InputTooLongError

    script = {"丁寧である": UnreadableInputError("no"), "is long": InputTooLongError("long")}
    first, larger = ScriptedModel(script, default=0.7), ScriptedModel(default=0.2, name="larger")
    judge = Judge(first, fallback_model=larger)
    judgment = judge.evaluate("Hi", ["is polite", "丁寧である"])
    assert [(v.model, v.passed) for v in judgment.verdicts] == [
        ("scripted", True),
        ("larger", False),
    ]
    with pytest.raises(InputTooLongError):
        judge.evaluate("Hi", "is long")
    with pytest.raises(UnreadableInputError):
        judge.using(fallback_model=False).evaluate("Hi", "丁寧である")


@pytest.mark.parametrize(("first", "second"), [("localjudge-1", "larger"), ("own", "own")])
def test_a_default_model_hands_on_a_criterion_in_another_language(first, second):
    larger = ScriptedModel(default=0.2, name="larger")
    judge = Judge(ScriptedModel(default=0.7, name=first), fallback_model=larger)
    criteria = ["promises a refund", "diz que o pedido não foi enviado"]
    for own, models in ((judge, [first, second]), (judge.using(fallback_model=False), [first] * 2)):
        assert [verdict.model for verdict in own.evaluate("Olá", criteria).verdicts] == models


@pytest.mark.parametrize(
    ("reply", "model"),
    [
        ("A sua encomenda não foi enviada, e vamos devolver o dinheiro amanhã.", "larger"),
        ("Ihre Bestellung wurde nicht verschickt, und wir erstatten das Geld.", "localjudge-2"),
        ('{"ok": true, "id": 7}', "localjudge-2"),
    ],
)
def test_a_default_model_hands_on_a_reply_in_a_language_that_it_reads_worse(reply, model):
    first, larger = (ScriptedModel(default=0.7, name=name) for name in ("localjudge-2", "larger"))
    assert Judge(first, fallback_model=larger).evaluate(reply, "promises a refund").model == model


def test_a_recording_knows_an_image_by_its_content(red, blue, tmp_path):
    project = Project(tmp_path).write(
        "test_it.py",
        """
        import os
        class Eyes:
            name, reads_images = "eyes", True
            def decide(self, state, questions):
                assert not os.environ.get("GONE")
                return dict.fromkeys(questions, YesNoAnswer(0.9))
        def test_it():
            judge = Judge(vision_model=Eyes())
            judge.assert_that(None).about(os.environ["FILE"]).satisfies("is red")
        """,
    )
    assert project.run("--judge-record=answers.json", FILE="red.png").code == 0
    assert red.base64 not in (tmp_path / "answers.json").read_text()
    red.pixels.save(tmp_path / "other.bmp")
    replay = {"GONE": "1", "LOCALJUDGE_OFFLINE": "1", "LOCALJUDGE_HOME": str(tmp_path / "none")}
    assert project.run("--judge-replay=answers.json", FILE="other.bmp", **replay).code == 0
    assert "another" in project.run("--judge-replay=answers.json", FILE="blue.png", **replay).output


def test_piped_text_is_judged_with_the_image(cli, served, eyes, red):
    for piped in ("Try Acme.\n", ""):
        cli("check", "--image", red.path, "-c", "is red", "--model", served, stdin=piped)
    assert [call.state.text for call in eyes.calls] == ["Try Acme.", None]


def test_an_image_in_the_wrong_place_is_pointed_to_the_right_one(cli, served, red):
    import httpx2

    assert "--image" in cli("check", "--file", red.path, "-c", "is red").stderr
    assert "`images`" in httpx2.post(f"{served}/v1/systemone", files={"file": red.data}).text


@pytest.mark.parametrize("name", ["reader", "eyes"])
def test_a_helper_at_a_url_is_named_and_takes_no_threshold_of_the_text_model(served, red, name):
    text_model = ScriptedModel(default=UnreadableInputError("no"), name=name)
    certified = CertifiedThreshold(threshold=0.99, max_false_pass=0.05, confidence=0.95, n=60)
    calibration = Calibration("own", ModelInfo(name), [], [certified])
    judge = Judge(text_model, vision_model=served, fallback_model=served, calibration=calibration)
    for images in (red.path, None):
        judgment = judge.evaluate("Hi", "is red", images=images)
        assert (judgment.model, judgment.verdicts[0].threshold) == (served, 0.5)
        assert judge.ask("Hi", {"q": YesNo("Red?")}, images=images).model == served
    evaluation = evaluate([{"images": [red.path], "criterion": "is red", "label": True}], judge)
    assert (evaluation.model, evaluation.rows[0].threshold) == (served, 0.5)


def test_a_calibration_finds_its_model_at_a_url(eyes, judge, red):
    flat = Calibration("flat", ModelInfo("eyes"), [Fit("yes_no", Platt(1e-6, 0), n=9)])
    with Server(Judge(eyes), port=0) as server:
        judge = judge.using(vision_model=server.url, calibration=flat)
        found = [judge.probability("Hi", "is red", images=images) for images in (None, red.path)]
    assert found == pytest.approx([0.7, 0.5], abs=1e-3)


def test_a_gguf_from_the_hub_says_how_to_get_its_projector(red, tmp_path, monkeypatch):
    monkeypatch.setattr(HubModel, "path", lambda self: tmp_path / "model.gguf")
    monkeypatch.setattr(HubModel, "identity", lambda self: "0" * 64)
    with pytest.raises(JudgeError, match=r"mmproj.*download both"):
        Judge("hf:owner/repo/model.gguf").evaluate(None, "is red", images=red.path)


def test_a_mistake_names_its_image_and_the_page_shows_it(judge, red, tmp_path):
    evaluation = evaluate([{"images": [red.path], "criterion": "is red", "label": False}], judge)
    write_page(evaluation, tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert str(evaluation).count(str(red.path)) == 1
    assert "null" not in str(evaluation)
    assert '<td class="text"><img src="data:image/jpeg' in page
    assert "img-src data:" in page
