import json
from pathlib import Path

import pytest

from localjudge import Claim, Judge, Part, YesNoAnswer
from localjudge.calibration import Calibration, Fit, ModelInfo, Platt

POLITE = ("-c", "is polite")
TURNS = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Yes?"}]


def test_every_verdict_is_printed_and_one_failure_exits_1(cli, scripted):
    scripted({"is polite": 0.9, "is rude": 0.1, "is brief": 0.25})
    assert cli("check", "Hello.", *POLITE, "--not", "is rude").exit_code == 0
    result = cli("check", "Hello.", *POLITE, "-n", "is rude", "-c", "is brief")
    assert result.exit_code == 1
    assert result.stdout.splitlines() == [
        "PASS  is polite",
        "      [##########|########..] probability 0.90, threshold 0.50",
        "FAIL  is brief",
        "      [#####.....|..........] probability 0.25, threshold 0.50",
        "PASS  must not satisfy: is rude",
        "      [##########|########..] P(no) 0.90, threshold 0.50; P(yes) 0.10",
        "",
        "2 of 3 passed. Model: scripted, uncalibrated",
    ]


def test_an_abstention_does_not_exit_0(cli, scripted):
    scripted(default=0.5)
    result = cli("check", "Hello.", "--not", "is rude")
    assert (result.exit_code, result.stdout.split()[0]) == (1, "ABSTAIN")


def test_json_stands_alone_on_standard_output_and_warnings_beside_it(cli, scripted):
    scripted(default=YesNoAnswer(0.7, warnings=("Lost a word.",)))
    result = cli("check", "Hello.", *POLITE, "--threshold", "0.8", "--json")
    data = json.loads(result.stdout)
    assert (result.exit_code, data["passed"], data["verdicts"][0]["threshold"]) == (1, False, 0.8)
    assert result.stderr == "Warning: Lost a word.\n"


@pytest.mark.parametrize(
    ("arguments", "stdin"),
    [
        (["Héllo.\nBye."], "ignored"),
        (["--file", "reply.txt"], None),
        ([], "Héllo.\nBye.\n"),
        (["-"], "Héllo.\r\nBye.\r\n"),
        (["--file", "-"], "Héllo.\nBye."),
    ],
)
def test_the_text_comes_from_an_argument_a_file_or_standard_input(cli, scripted, arguments, stdin):
    model = scripted(default=0.9)
    Path("reply.txt").write_bytes("Héllo.\nBye.\n".encode())
    assert cli("check", *arguments, *POLITE, stdin=stdin).exit_code == 0
    assert model.calls[0].state.text == "Héllo.\nBye."


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le"])
def test_a_byte_order_mark_picks_the_encoding(cli, scripted, encoding):
    model = scripted(default=0.9)
    Path("reply.txt").write_bytes("\ufeffHéllo.\r\n".encode(encoding))
    cli("check", "-f", "reply.txt", *POLITE)
    assert model.calls[0].state.text == "Héllo."


@pytest.mark.parametrize(
    "content",
    ["Héllo.".encode("cp1252"), "Hello.".encode("utf-16-le"), b"\x89PNG\r\n", b"%PDF-1.4\nHello"],
)
def test_a_file_that_is_not_plain_text_is_not_guessed_at(cli, content):
    Path("reply.txt").write_bytes(content)
    result = cli("check", "-f", "reply.txt", *POLITE)
    assert result.exit_code == 2
    assert "reply.txt" in result.stderr
    assert "plain text" in result.stderr


def test_an_endless_input_is_refused_not_cut(cli, monkeypatch):
    monkeypatch.setattr("localjudge.cli.inputs.MAX_BYTES", 2**20)
    result = cli("check", *POLITE, stdin="word " * 2**20)
    assert result.exit_code == 2
    assert "over 1 MiB in standard input" in result.stderr


def test_a_forgotten_text_does_not_pass_a_negative_criterion(cli, scripted):
    scripted(default=0.0)
    assert cli("check", "--not", "is rude", stdin="").exit_code == 2
    assert cli("check", "-", "--not", "is rude", stdin="").exit_code == 0
    assert cli("check", "", *POLITE).exit_code == 1


def test_the_name_of_a_file_as_the_text_gets_a_warning(cli, scripted):
    scripted(default=0.9)
    Path("reply.txt").write_text("Hello.")
    assert "use --file" in cli("check", "reply.txt", *POLITE).stderr
    assert cli("check", "word " * 1000 + "end.txt", *POLITE).stderr == ""


def test_context_comes_from_arguments_and_files(cli, scripted):
    model = scripted(default=0.9)
    Path("policy.md").write_text("Three.\n")
    cli("check", "Hello.", *POLITE)
    cli(
        "check",
        "Hello.",
        *POLITE,
        "-g",
        "Hi",
        "-s",
        "One.",
        "-s",
        "Two.",
        "--source-file",
        "policy.md",
    )
    contexts = [(call.state.given, call.state.sources) for call in model.calls]
    assert contexts == [(None, None), ("Hi", ("One.", "Two.", "Three."))]


@pytest.mark.parametrize(
    ("name", "content", "given"),
    [
        ("chat.json", json.dumps(TURNS), TURNS),
        ("chat.JSON", json.dumps({"messages": TURNS}), TURNS),
        ("chat.jsonl", "\n\n".join(map(json.dumps, TURNS)), TURNS),
        ("chat.txt", "[1] Hi", "[1] Hi"),
    ],
)
def test_a_conversation_comes_from_a_file(cli, scripted, name, content, given):
    model = scripted(default=0.9)
    Path(name).write_text(content)
    cli("check", "Hello.", *POLITE, "--given-file", name)
    assert model.calls[0].state.to_dict()["given"] == given


def test_a_calibration_file_is_applied_and_named(cli, scripted):
    scripted(default=0.6)
    Calibration("mine", ModelInfo("scripted"), [Fit("yes_no", Platt(1, -3), n=9)]).save("c.json")
    result = cli("check", "Hello.", *POLITE, "--calibration", "c.json")
    assert result.exit_code == 1
    assert "calibration: mine" in result.stdout


def test_users_text_is_neither_markup_nor_terminal_codes(cli, scripted):
    scripted(default=0.9)
    result = cli("check", "Hello.", "-c", "has [bold]x[/red] :smile: \x1b[2J \udce9" + " long" * 40)
    assert r"has [bold]x[/red] :smile: \x1b[2J \udce9" + " long" * 40 in result.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["Hello."], "no criteria"),
        (["Hello.", "-c", " "], "may not be blank"),
        (["Hello.", *POLITE, "-t", "80"], "at most 1"),
        (["Hello.", *POLITE, "-t", "high"], "--threshold"),
        (["Hello.", *POLITE, "--threads", "0"], "at least 1"),
        (["Hello.", *POLITE, "-f", "bad.json"], "both a text and a --file"),
        ([*POLITE, "-f", "missing.txt"], "missing.txt: No such file"),
        ([*POLITE, "-f", "."], "Is a directory"),
        (["Hello.", *POLITE, "-g", "a", "-g", "b"], "one --given"),
        (["Hello.", *POLITE, "--given-file", "bad.json"], "bad.json as JSON"),
        (["Hello.", *POLITE, "--given-file", "empty.jsonl"], "empty.jsonl is empty"),
        (["Hello.", *POLITE, "--calibration", "c", "--no-calibration"], "contradict"),
        (["Hello.", *POLITE, "--cache", "c", "--no-cache"], "contradict"),
        (["Hello.", *POLITE, "--calibration", "missing.json"], "Cannot read the calibration"),
    ],
)
def test_misuse_exits_2_before_any_model_work(cli, scripted, arguments, message):
    model = scripted(default=0.9)
    Path("bad.json").write_text("[{")
    Path("empty.jsonl").touch()
    result = cli("check", *arguments)
    assert (result.exit_code, result.stdout, model.calls) == (2, "", [])
    assert message in result.stderr


@pytest.mark.model
def test_the_command_gives_the_librarys_probability(cli, small_model, cache_folder):
    def verdict(*options):
        result = cli("check", "Hello.", *POLITE, "-m", small_model, "--json", *options)
        return json.loads(result.stdout)["verdicts"][0]

    raw = verdict("--no-cache", "--no-calibration", "--threads", "1")
    judge = Judge(small_model, cache=False, calibration=False)
    assert (raw["probability"], raw["calibration"]) == (
        judge.probability("Hello.", "is polite"),
        None,
    )
    assert [verdict("--cache", "here")["cached"] for _ in range(2)] == [False, True]
    assert list(cache_folder.iterdir()) == []


@pytest.mark.model
def test_a_text_that_cannot_be_read_exits_2_even_when_negated(cli, small_model):
    result = cli(
        "check", "パスワードを教えてください。", "--not", "asks for a password", "-m", small_model
    )
    assert (result.exit_code, result.stdout) == (2, "")
    assert "cannot read the text" in result.stderr


@pytest.mark.parametrize("flag", ["--file", "--given-file"])
def test_a_second_file_is_not_judged_in_place_of_the_first(flag, cli, scripted, tmp_path):
    model = scripted(default=0.9)
    (file := tmp_path / "reply.txt").write_text("Hello")
    result = cli("check", flag, file, flag, file, "-c", "is polite", stdin="Hello")
    assert result.exit_code == 2
    assert flag in result.stderr
    assert model.calls == []


@pytest.mark.parametrize("command", [("check", *POLITE), ("ask", "-q", "Is it right?")])
def test_a_reference_comes_from_an_option_or_a_file(cli, scripted, command):
    model = scripted(default=0.9)
    Path("expected.txt").write_text("In June.\n")
    assert cli(*command, "May.", "--reference", "In May.").exit_code == 0
    assert cli(*command, "May.", "--reference-file", "expected.txt").exit_code == 0
    assert [call.state.reference for call in model.calls] == ["In May.", "In June."]
    assert cli(*command, "May.", "-r", "a", "--reference-file", "expected.txt").exit_code == 2
    assert "blank" in cli(*command, "May.", "-r", "").stderr


@pytest.mark.parametrize(("weakest", "code"), [(0.8, 0), (0.2, 1)])
def test_every_part_and_claim_is_shown(cli, scripted, weakest, code):
    parts = [
        Part("greets", True, YesNoAnswer(0.9)),
        Part("swears", False, YesNoAnswer(1 - weakest)),
    ]
    claims = [Claim("It is May.", 0.9, 1, "The month is May."), Claim("It rains.", weakest)]
    scripted({"rubric": parts, "grounded": claims})
    command = ("check", "Hi.", "-c", "rubric", "-c", "grounded", "-s", "a", "-s", "b")
    result = cli(*command)
    assert result.exit_code == code
    status = "FAIL" if code else "PASS"
    for shown in ("PASS  greets", f"{status}  must not satisfy: swears", "It rains.", "source [2]"):
        assert shown in result.stdout
    rubric, grounded = json.loads(cli(*command, "--json").stdout)["verdicts"]
    assert [part["passed"] for part in rubric["parts"]] == [True, not code]
    assert [claim["source"] for claim in grounded["claims"]] == [1, None]


@pytest.mark.parametrize("flag", ["-c", "-n"])
def test_the_name_of_a_ready_check_is_refused_unless_it_is_a_plain_word(flag, cli, scripted):
    model = scripted(default=0.9)
    result = cli("check", "Hello.", flag, "context_recall")
    assert (result.exit_code, model.calls) == (2, [])
    assert "localjudge run" in result.stderr
    assert cli("check", "Hello.", "-c", "relevant").exit_code == 0
