"""Through our own server a judge gives what it gives in process, to the last bit."""

import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from localjudge import (
    CalibrationError,
    Choice,
    Criterion,
    InputTooLongError,
    Judge,
    JudgeWarning,
    ModelError,
    Score,
    UnreadableInputError,
    YesNo,
)
from localjudge.backends import RemoteModel
from localjudge.backends.protocol import describe
from localjudge.calibration import Calibration, Fit, Head, ModelInfo, Platt, Temperature
from localjudge.server import Server
from localjudge.testing import ScriptedModel
from localjudge.values.cancellation import CancelledWorkError, cancelled_by
from localjudge.values.data import is_blank
from localjudge.values.state import make_state

pytestmark = pytest.mark.filterwarnings("ignore::localjudge.JudgeWarning")

REPLY = "Your refund is $40. It arrives on Friday."
CONVERSATION = [
    {"role": "user", "content": "Where is my refund?"},
    {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "find", "args": {}}}]},
    {"role": "tool", "tool_call_id": "1", "content": '{"amount": 40}'},
]
CRITERIA = [
    "states the refund amount",
    "does not mention a date",
    "Is it rude?",
    "is supported by the sources",
    "has fewer than 30 words",
    Criterion("is helpful", satisfied_when="It gives a date", not_satisfied_when="It is vague"),
    Criterion("apologises", expected=False),
]
CASES = [
    (REPLY, None, None),
    (REPLY, "Where is my refund?", ["The refund is $40.", "It is paid on Monday."]),
    (REPLY, CONVERSATION, None),
    ({"text": REPLY, "sources": ["a", "b"]}, None, []),
]
QUESTIONS = {
    "team": Choice("Which team?", {"other": None, "billing": {"for": "refunds"}}),
    "stars": Score("How good is it?", [1, 2, 3]),
}


def comparable(results):
    return [result.to_dict() | {"seconds": None, "cached": None} for result in results]


def mine(model):
    fits = [
        Fit("yes_no", Platt(0.7, 2.0), n=20),
        Fit("yes_no", Platt(1.3, -1.0), n=20, reading="support"),
        Fit("choice", Temperature(2.5), n=20),
    ]
    return Calibration("mine", model, fits)


@pytest.mark.model
def test_verdicts_and_answers_are_the_same_under_every_calibration(small_model, serve, tmp_path):
    # With a cache of its own, so that the server does the reading itself.
    url = serve(Judge(small_model, cache=tmp_path)).url
    seen = []
    for calibration in (None, False, mine(describe(Judge(small_model).model))):
        local, remote = (Judge(model, calibration=calibration) for model in (small_model, url))
        for text, asked, sources in CASES:
            expected = comparable(local.evaluate(text, CRITERIA, asked, sources).verdicts)
            assert comparable(remote.evaluate(text, CRITERIA, asked, sources).verdicts) == expected
            seen += expected
        here, there = (judge.ask(REPLY, QUESTIONS, "Well?").values() for judge in (local, remote))
        assert comparable(there) == comparable(here)
        blank = (judge.evaluate(" ", CRITERIA).verdicts for judge in (local, remote))
        assert len({tuple(verdict.probability for verdict in found) for found in blank}) == 1
    for field in ("explanation", "sentence", "warnings"):
        assert any(verdict[field] for verdict in seen)
    assert any(verdict["raw"]["negated"] and verdict["calibration"] == "mine" for verdict in seen)


@pytest.mark.model
def test_what_the_model_cannot_tell_or_read_is_no_pass(small_model, serve):
    judge = Judge(serve(small_model).url, calibration=mine(ModelInfo(small_model)), threshold=0.1)
    for expected in (True, False):
        with pytest.warns(JudgeWarning, match="none were given"):
            judgment = judge.evaluate(REPLY, Criterion(CRITERIA[3], expected=expected))
        assert (judgment.status, judgment.verdicts[0].probability) == ("abstain", 0.5)
    with pytest.raises(UnreadableInputError):
        judge.assert_that("返金は金曜日に届きます。").does_not_satisfy("is rude")
    with pytest.raises(InputTooLongError):
        judge.assert_that("word " * 100_000).does_not_satisfy("is rude")


@pytest.mark.model
def test_odd_characters_fare_as_they_do_in_process(small_model, serve):
    def outcome(judge, text):
        try:
            return judge.probability(text, "is polite")
        except UnreadableInputError:
            return "unreadable"

    local, remote = Judge(small_model, cache=False), Judge(serve(small_model).url)
    for odd in ("\ud800", "\x00", "</s>", "\N{GRINNING FACE}", "\u2028"):
        assert outcome(remote, f"Thank you {odd}.") == outcome(local, f"Thank you {odd}.")


@pytest.mark.model
def test_a_real_model_stops_between_passes_and_answers_the_same_afterwards(small_model):
    judge, signal = Judge(small_model, cache=False), threading.Event()
    before = judge.probability(REPLY, "is polite")
    signal.set()
    with cancelled_by(signal), pytest.raises(CancelledWorkError):
        judge.probability(REPLY, "is polite")
    assert judge.probability(REPLY, "is polite") == before


def with_head(model):
    head = Head(0.5, 0.1, [0.01 * (-1) ** n for n in range(1024)])
    return Calibration("head", model, [Fit("yes_no", head, n=100, criterion="is polite")])


@pytest.mark.model
def test_a_head_gives_the_same_probability_on_either_side_of_a_server(small_model, serve, tmp_path):
    plain = Judge(small_model, cache=tmp_path / "server")
    with_head(describe(plain.model)).save(path := tmp_path / "head.json")
    headed = plain.using(calibration=path)
    expected = Judge(small_model, calibration=path).probability(REPLY, "is polite")
    assert expected != plain.probability(REPLY, "is polite")
    for served, own in ((plain, path), (headed, None), (headed, path)):
        assert Judge(serve(served).url, calibration=own).probability(REPLY, "is polite") == expected


def test_a_head_on_a_served_model_without_features_is_an_error(serve):
    judge = Judge(serve().url, calibration=with_head(ModelInfo("scripted")))
    with pytest.raises(ModelError, match=r"features.*scripted"):
        judge.assert_that(REPLY).does_not_satisfy("is polite")


def test_a_calibration_for_another_model_is_refused(serve):
    with pytest.raises(CalibrationError, match="fitted for other, not for scripted"):
        Judge(serve().url, calibration=mine(ModelInfo("other"))).probability("Hi.", "greets")


def test_a_server_that_changes_its_model_does_not_keep_the_calibration(serve, model):
    with Server(Judge(model)) as first:
        judge = Judge(first.url, calibration=mine(ModelInfo("scripted")))
        assert judge.probability("Hi.", "greets") > 0.95
    serve(ScriptedModel(default=0.9, name="other"), port=int(first.url.rpartition(":")[2]))
    assert describe(judge.model).name == "scripted"
    with pytest.raises(ModelError, match="no longer serves scripted"):
        judge.probability("Hi.", "greets")


def test_asking_for_a_model_that_is_not_served_is_an_error(serve):
    url = serve().url
    assert Judge(f"{url}?model=scripted").probability("Hi.", "greets") == 0.9
    with pytest.raises(ModelError, match="serves scripted, not bigger"):
        Judge(f"{url}?model=bigger").probability("Hi.", "greets")


def test_any_state_and_question_arrive_as_they_were_asked(serve, model):
    remote = RemoteModel(serve().url)
    starts = ["", "Does the text satisfy this criterion: ", "Does `text` satisfy: "]
    words = st.tuples(st.sampled_from(starts), st.text(), st.sampled_from(["", "?"])).map("".join)
    keys = st.sampled_from(["text", "given", "sources", "other"])
    leaves = st.none() | words | st.integers() | st.floats(allow_nan=False, allow_infinity=False)
    data = st.recursive(leaves, lambda x: st.lists(x) | st.dictionaries(keys, x), max_leaves=5)

    @settings(max_examples=100, deadline=None, derandomize=True, database=None)
    @given(
        words | st.dictionaries(keys, data) | st.lists(data, max_size=2),
        st.none() | words | st.just(CONVERSATION),
        st.none() | st.lists(words, max_size=2),
        st.builds(YesNo, words.filter(lambda text: not is_blank(text)), st.none() | words, words),
    )
    def check(text, asked, sources, question):
        remote.decide(state := make_state(text, asked, sources), {"name": question})
        call = model.calls.pop()
        assert (call.state, list(call.questions.values())) == (state, [question])

    check()
