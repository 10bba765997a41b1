import json
from pathlib import Path

import pytest

from localjudge import Choice, Score, YesNo
from tests.reports.samples import PARTS, RUBRIC

QUESTIONS = {
    "spam": YesNo("Spam?"),
    "urgent": YesNo("Urgent?", yes="Today"),
    "team": Choice("Which?", {"billing": "Refunds", "no": None}),
    "mood": Score("How angry?", ["Calm", "Angry"]),
}
FILES = {
    "q.json": json.dumps({name: question.to_dict() for name, question in QUESTIONS.items()}),
    "q.toml": """
spam = "Spam?"
urgent = { instructions = "Urgent?", yes = "Today" }
team = { instructions = "Which?", options = { billing = "Refunds", no = "" } }
mood = { instructions = "How angry?", levels = ["Calm", "Angry"] }
""",
    "q.yaml": """
spam: Spam?
urgent:
  instructions: Urgent?
  yes: Today
team:
  instructions: Which?
  options:
    billing: Refunds
    no:
mood:
  instructions: How angry?
  levels: [Calm, Angry]
""",
}
SCRIPT = {"spam": 0.5, "urgent": 0.25, "team": {"billing": 0.1, "no": 0.9}, "mood": [0.2, 0.8]}


@pytest.mark.parametrize(
    ("flags", "answer", "questions"),
    [
        (["-q", "Spam?", "-q", "Late?"], 0.1, [YesNo("Spam?"), YesNo("Late?")]),
        (
            ["-q", "Urgent?", "--yes", "Today", "--no", "Later"],
            0.1,
            [YesNo("Urgent?", "Today", "Later")],
        ),
        (["-q", "Which?", "-o", "billing = Refunds", "-o", "no"], "no", [QUESTIONS["team"]]),
        (["-q", "How angry?", "-l", "Calm", "-l", "Angry"], "Calm", [QUESTIONS["mood"]]),
    ],
)
def test_questions_come_from_flags(cli, scripted, flags, answer, questions):
    model = scripted(default=answer)
    assert cli("ask", *flags, "-g", "Hi", "-s", "Rules", stdin="Help!").exit_code == 0
    (call,) = model.calls
    assert list(call.questions.values()) == questions
    assert call.state.to_dict() == {"text": "Help!", "given": "Hi", "sources": ["Rules"]}


@pytest.mark.parametrize("name", FILES)
def test_questions_come_from_a_file_and_flags_add_to_them(cli, scripted, name):
    model = scripted(SCRIPT, default=0.9)
    Path(name).write_text(FILES[name])
    result = cli("ask", "Help!", "--questions", name, "-q", "Late?", "--json")
    assert model.calls[0].questions == QUESTIONS | {"q1": YesNo("Late?")}
    assert json.loads(result.stdout)["answers"]["team"]["choice"] == "no"


def test_each_answer_is_printed_with_its_probabilities(cli, scripted):
    scripted(SCRIPT)
    Path("q.json").write_text(FILES["q.json"])
    parts = cli("ask", "Help!", "--questions", "q.json").stdout.split("\n\n")
    assert [part.splitlines()[:3] for part in parts] == [
        ["spam: Spam?", "  answer: cannot tell", "  [##########..........] 0.50  yes"],
        ["urgent: Urgent?", "  answer: no", "  [#####...............] 0.25  yes"],
        ["team: Which?", "  answer: no (confidence 0.80)", "  [##################..] 0.90  no"],
        [
            "mood: How angry?",
            "  answer: Angry (score 0.80, confidence 0.60)",
            "  [####................] 0.20  Calm",
        ],
        ["Model: scripted, uncalibrated"],
    ]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "no questions"),
        (["-q", " "], "blank"),
        (["-q", "Which?", "-o", "a"], "2 to 255 options"),
        (["-q", "Which?", "-o", "a=first", "-o", "b", "-o", "a=second"], "Duplicate option"),
        (["-q", "Which?", "-o", "a", "-o", "b", "-l", "c"], "exactly one --question"),
        (["-q", "A?", "-q", "B?", "--yes", "Today"], "exactly one --question"),
    ],
)
def test_bad_flags_exit_2(cli, flags, message):
    result = cli("ask", "Help!", *flags)
    assert result.exit_code == 2
    assert message in result.stderr


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("q.json", "", "no questions by name"),
        ("q.json", "[" * 100_000, "as JSON"),
        ("q.json", '["Spam?"]', "no questions by name"),
        ("q.json", '{"a": "Spam?", "a": "Late?"}', "'a' appears twice"),
        ("q.json", '{"a": 1}', "question 'a'"),
        ("q.json", '{"a": {"instructions": "Which?", "option": ["x", "y"]}}', "not ['option']"),
        ("q.json", '{"q1": "Spam?"}', "Rename it"),
        ("q.yaml", "a: Spam?\na: Late?", "already on line 1"),
        ("q.yaml", "a: Is it order #12?", "as a comment"),
        ("q.yaml", "a: [", "not valid YAML"),
        ("q.toml", "a = Spam?", "line 1"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_of_questions_is_named(cli, name, content, message):
    Path(name).write_text(content)
    result = cli("ask", "Help!", "--questions", name, "-q", "Late?")
    assert result.exit_code == 2
    assert name in result.stderr
    assert message in result.stderr


@pytest.mark.model
def test_a_real_model_answers_a_choice(cli, small_model):
    flags = ["-q", "Which team?", "-o", "billing", "-o", "other", "-m", small_model, "--json"]
    data = json.loads(cli("ask", "I was charged twice.", *flags).stdout)
    assert data["model"] == small_model
    assert data["tokens"] > 10
    assert sum(data["answers"]["q1"]["probabilities"].values()) == pytest.approx(1)


def test_a_rubric_is_answered_with_its_lines(cli, scripted):
    scripted(default=PARTS)
    printed = cli("ask", "Help!", "-q", RUBRIC).stdout
    assert "PASS  Apologise" in printed
    assert "FAIL  must not satisfy: Promise a refund" in printed
