"""The default vision model. Encoding a tile takes seconds, so the tests share two images."""

import pytest
from PIL import Image, ImageDraw, ImageFont

from localjudge import Choice, Judge, JudgeError, Score, YesNo, store
from localjudge.engine import vision
from localjudge.store.inventory import export_model, import_model
from localjudge.values.errors import JudgeWarning

pytestmark = pytest.mark.model


@pytest.fixture
def encoded(monkeypatch):
    """The calls that encode a tile."""
    calls, encode = [], vision.mtmd.mtmd_encode_chunk
    monkeypatch.setattr(vision.mtmd, "mtmd_encode_chunk", lambda *a: calls.append(a) or encode(*a))
    return calls


@pytest.fixture(scope="module")
def receipt():
    draw = ImageDraw.Draw(paper := Image.new("RGB", (400, 400), "white"))
    lines = ["CORNER CAFE", "Soup  8.50", "Salad  12.75", "Tea  2.20", "TOTAL  23.45"]
    for row, line in enumerate(lines):
        draw.text((40, 40 + 60 * row), line, "black", ImageFont.load_default(28))
    return paper


def test_each_type_of_question_is_answered_from_one_encoding(red, encoded):
    questions = {
        "circle": YesNo("shows a red circle"),
        "dog": YesNo("Is there a dog?"),
        "no dog": YesNo("does not show a dog"),
        "both": YesNo("shows a circle and shows a dog"),
        "colour": Choice("What colour is the shape?", ["red", "green", "blue"]),
        "count": Score("How many circles are there?", ["None", "One", "Two"]),
    }
    answers = Judge().ask(None, questions, images=red.path)
    assert len(encoded) == 1
    assert (answers.model, answers["dog"].calibration) == ("smolvlm-500m", "smolvlm-500m")
    found = [answers[name].probability > 0.5 for name in ("circle", "dog", "no dog", "both")]
    assert found == [True, False, True, False]
    assert [part.answer.probability > 0.5 for part in answers["both"].parts] == [True, False]
    assert (answers["colour"].choice, answers["count"].level) == ("red", "One")
    assert Judge().ask(None, questions, images=red.pixels)["dog"].cached


@pytest.mark.filterwarnings("ignore:The criterion is about sources")
def test_a_stated_figure_is_told_from_a_near_miss(receipt):
    judge = Judge()
    criteria = ["shows a total of $23.45", "shows a total of $23.95", "shows a total of 23"]
    right, wrong, start = judge.evaluate(None, criteria, images=receipt).verdicts
    assert (right.passed, wrong.passed, start.passed) == (True, False, False)
    assert "reads 23.45" in wrong.explanation
    judge.assert_that("Your total was 23.45.").about(receipt).satisfies("matches the receipt")
    judge.assert_that("Your total was 28.45.").about(receipt).satisfies("contradicts the image")
    assert judge.evaluate("Hi", "is supported by the sources", images=receipt).status == "abstain"
    assert not judge.evaluate(None, "describes the image accurately", images=receipt)


def test_an_answer_depends_on_nothing_asked_before_it(red, receipt):
    def ask(*criteria, text="A red dot.", images=(red.path, receipt)):
        return Judge(cache=False).evaluate(text, criteria, images=images).verdicts[-1].probability

    first = ask("mentions something in the images")
    with pytest.warns(JudgeWarning, match="not to be about the image"):
        ask("is polite", text="Hello.")
    assert ask("shows a dog", "mentions something in the images") == first
    assert ask("mentions something in the images", images=(receipt, red.path)) != first
    with pytest.raises(JudgeError, match="tokens"):
        ask("mentions something in the images", text="word " * 5000)
    assert ask("mentions something in the images") == first


def test_a_users_own_files_give_the_same_bits_with_other_threads(red, tmp_path):
    source = store.resolve("smolvlm-500m")
    (own := tmp_path / "own-Q8_0.gguf").symlink_to(source.path())
    with pytest.raises(JudgeError, match="mmproj"):
        Judge(own).probability(None, "shows a circle", images=red.path)
    (tmp_path / "mmproj-own-f16.gguf").symlink_to(source.projector())
    expected = Judge(calibration=False).probability(None, "shows a circle", images=red.path)
    assert Judge(own, threads=3).probability(None, "shows a circle", images=red.path) == expected


def test_a_projector_that_cuts_its_own_tiles_is_read_through_its_chunks(blue, monkeypatch):
    monkeypatch.setattr(vision.VisionReader, "_add_tiles", vision.VisionReader._add_whole)
    verdicts = (
        Judge().evaluate(None, ["shows a blue circle", "shows a dog"], images=blue.path).verdicts
    )
    assert [verdict.passed for verdict in verdicts] == [True, False]


def test_a_bundle_carries_the_projector(tmp_path, monkeypatch):
    export_model("smolvlm-500m", bundle := tmp_path / "model.tar")
    monkeypatch.setenv("LOCALJUDGE_HOME", str(tmp_path / "home"))
    source = import_model(bundle)
    bundle.unlink()
    assert source.installed()
    source.projector().unlink()
    assert not source.installed()
    source.slot().weights.unlink()
