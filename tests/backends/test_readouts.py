"""What a local model promises any readout. The readout here is scripted, and its file no GGUF."""

import json

import pytest

from localjudge import Judge, ModelError, readout, store
from localjudge.calibration import Calibration, Fit, Platt, sigmoid, yes_no_answer
from localjudge.store import locations, sources
from localjudge.values.answers import Claim, Part, RawLogits

SHIPPED = {"rubric": Platt(2, 0), "part": Platt(0.5, 1), "claim": Platt(3, 1)}


class Planner:
    """Plans each criterion once, and answers with a part that has a claim, and one by rule."""

    def __init__(self, setup):
        self.setup = setup

    def read(self, state, questions, *, features=False):
        for question in questions:
            known = self.setup.memo.get(question.instructions)
            self.setup.memo[question.instructions] = f"planned by {self.setup.path.stem}"
            claim = Claim("It is.", sigmoid(0.5), raw=RawLogits((0.5,), "claim"))
            line = yes_no_answer(RawLogits((-1.0,), "part", negated=True), claims=(claim,))
            parts = Part("a", True, line), Part("b", True, readout.by_rule(True, "Counted."))
            raw = RawLogits((1.0,), "rubric")
            yield yes_no_answer(raw, parts=parts, claims=(claim,), explanation=known)


@pytest.fixture
def pin(tmp_path, monkeypatch):
    """Makes a built-in model that names the planner."""
    pins = json.loads((store.builtin_folder("flan-t5-small") / "model.json").read_text())
    monkeypatch.setattr(locations, "BUILTINS", tmp_path)
    monkeypatch.setattr(sources.BuiltinModel, "path", lambda self: tmp_path / f"{self.name}.onnx")
    monkeypatch.setitem(readout.READOUTS, ("planner", 1), f"{__name__}:Planner")

    def make(name, *, version=1, maps=SHIPPED, **changes):
        (tmp_path / name).mkdir(exist_ok=True)
        named = {"readout": {"name": "planner", "version": version}}
        (tmp_path / name / "model.json").write_text(json.dumps(pins | named | changes))
        calibration("shipped", Judge(name), maps).save(tmp_path / name / "calibration.json")
        return name

    return make


def calibration(name, judge, maps):
    fits = [Fit("yes_no", scale, n=100, reading=reading) for reading, scale in maps.items()]
    return Calibration(name, judge.model.info(), fits)


def ask(judge, text="Hello."):
    return judge.evaluate(text, "is polite").verdicts[0].answer


def probabilities(answer):
    line, counted = (part.answer for part in answer.parts)
    assert counted.probability == sigmoid(readout.SURE)
    assert line.claims == answer.claims
    return answer.probability, line.probability, answer.claims[0].probability


@pytest.mark.parametrize("cached", [False, True])
def test_one_calibration_applies_to_an_answer_its_parts_and_its_claims(pin, cached):
    judge = Judge(pin("one"), cache=cached)
    assert [ask(judge).cached, ask(judge).cached] == [False, cached]
    assert probabilities(ask(judge)) == (sigmoid(2), 1 - sigmoid(0.5), sigmoid(2.5))
    raw = ask(judge.using(calibration=False))
    assert probabilities(raw) == (sigmoid(1), 1 - sigmoid(-1), sigmoid(0.5))
    mine = calibration("mine", judge, dict.fromkeys(SHIPPED, Platt(4, 0)))
    own = ask(judge.using(calibration=mine))
    assert probabilities(own) == (sigmoid(4), 1 - sigmoid(-4), sigmoid(2))
    names = [(one.calibration, one.parts[0].answer.calibration) for one in (ask(judge), raw, own)]
    assert names == [("shipped", "shipped"), (None, None), ("mine", "mine")]


def test_a_fit_to_whole_criteria_leaves_the_parts_as_they_were(pin):
    judge = Judge(pin("one"))
    own = ask(judge.using(calibration=calibration("mine", judge, {"direct": Platt(4, 0)})))
    assert probabilities(own) == (sigmoid(4), *probabilities(ask(judge))[1:])


def test_a_memo_outlives_its_judge_and_its_calibration_and_is_one_models(pin):
    assert ask(Judge(pin("one"))).explanation is None
    assert ask(Judge("one"), "Another text.").explanation == "planned by one"
    assert ask(Judge(pin("one", maps={}))).explanation == "planned by one"
    assert ask(Judge(pin("two", quantization="Q4_0"))).explanation is None


def test_without_a_cache_a_memo_lasts_as_long_as_its_judge(pin, cache_folder):
    judge = Judge(pin("one"), cache=False)
    assert [ask(judge).explanation, ask(judge).explanation] == [None, "planned by one"]
    assert ask(Judge("one", cache=False)).explanation is None
    assert not list(cache_folder.iterdir())


def test_a_readouts_version_is_part_of_the_model(pin):
    assert Judge(pin("one")).model.info().prompt == "planner-1"
    ask(Judge("one"))
    with pytest.raises(ModelError, match="Upgrade"):
        Judge(pin("one", version=2)).probability("Hello.", "is polite")


@pytest.mark.parametrize("name", store.builtin_names())
def test_each_built_in_model_names_its_readout(name):
    named = store.resolve(name).pins.readout
    assert (named.name, named.version) in readout.READOUTS
