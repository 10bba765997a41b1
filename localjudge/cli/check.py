"""``localjudge check`` and ``localjudge ask``: one text, by criteria or by questions."""

import textwrap
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import typer

from localjudge.cli import options
from localjudge.cli.inputs import Inputs, parse_json, read_file
from localjudge.cli.terminal import FAILED, print_json, print_text
from localjudge.judging.message import bar, origin, reasons, summary, verdict_text
from localjudge.judging.results import parts_of, shares
from localjudge.values.answers import Answer, ChoiceAnswer, YesNoAnswer
from localjudge.values.characters import as_text
from localjudge.values.criteria import Criterion, names_ready_check
from localjudge.values.declarations import Answers
from localjudge.values.questions import Choice, Question, Score, YesNo, question_from_dict

Required = Annotated[
    list[str] | None,
    typer.Option(
        "--criterion", "-c", metavar="TEXT", help="What the text must satisfy. Repeatable."
    ),
]
Forbidden = Annotated[
    list[str] | None,
    typer.Option("--not", "-n", metavar="TEXT", help="What the text must not satisfy. Repeatable."),
]


def check(
    *,
    inputs: Inputs,
    criteria: Required = None,
    forbidden: Forbidden = None,
    threshold: options.Threshold = None,
    corrections: options.Corrections = None,
    judging: options.JudgeOptions,
    as_json: options.AsJson = False,
) -> None:
    """Judge a text by criteria. Exits 1 unless all of them pass."""
    listed = [Criterion(wording) for wording in criteria or ()]
    listed += [Criterion(wording, expected=False) for wording in forbidden or ()]
    if not listed:
        raise ValueError('There are no criteria. Give at least one, as in -c "is polite".')
    if ready := [item.text for item in listed if names_ready_check(item.text)]:
        raise ValueError(
            f"{ready[0]} is a ready check, and this command takes only criteria. "
            f"Put the input in a table, and use `localjudge run outputs.csv -c {ready[0]}`."
        )
    judge = judging.judge().using(threshold=threshold, corrections=corrections)
    judgment = judge.evaluate(criteria=listed, **inputs.read())
    if as_json:
        print_json(judgment.to_dict())
    else:
        print_text(summary(judgment))
    if not judgment.passed:
        raise typer.Exit(FAILED)


def _repeatable(*flags: str, help: str) -> object:
    return typer.Option(*flags, metavar="TEXT", help=f"{help} Repeatable.")


Wordings = Annotated[
    list[str] | None,
    _repeatable("--question", "-q", help="A question: yes/no, unless it has options or levels."),
]
ChoiceOptions = Annotated[
    list[str] | None,
    _repeatable("--option", "-o", help="An option of the one question: NAME or NAME=DESCRIPTION."),
]
Levels = Annotated[
    list[str] | None,
    _repeatable("--level", "-l", help="A level of the one question, the lowest first."),
]
Yes = Annotated[
    str | None, typer.Option("--yes", metavar="TEXT", help="What yes means for the one question.")
]
No = Annotated[
    str | None, typer.Option("--no", metavar="TEXT", help="What no means for the one question.")
]
QuestionsFile = Annotated[
    list[Path] | None,
    typer.Option("--questions", metavar="FILE", help="Questions by name, in JSON, TOML or YAML."),
]


def ask(
    *,
    inputs: Inputs,
    wordings: Wordings = None,
    choices: ChoiceOptions = None,
    levels: Levels = None,
    yes: Yes = None,
    no: No = None,
    questions_file: QuestionsFile = None,
    judging: options.JudgeOptions,
    as_json: options.AsJson = False,
) -> None:
    """Answer yes/no, choice and score questions about a text."""
    file = options.at_most_one(questions_file, "--questions")
    questions = gather_questions(
        file, wordings or [], options=choices, levels=levels, yes=yes, no=no
    )
    judge = judging.judge()
    answers = judge.ask(questions=questions, **inputs.read())
    if as_json:
        print_json(answers.to_dict())
    else:
        print_text(answers_text(questions, answers), {r"(?m)(?<=^  )answer: .*": "bold"})


def gather_questions(
    file: Path | None,
    wordings: list[str],
    *,
    options: list[str] | None,
    levels: list[str] | None,
    yes: str | None,
    no: str | None,
) -> dict[str, Question]:
    """The file's questions under their names, then those of the flags as q1, q2 and so on."""
    kinds = sum([bool(options), bool(levels), (yes, no) != (None, None)])
    if kinds > 1 or (kinds and len(wordings) != 1):
        raise ValueError(
            "Use --option, --level or --yes and --no with exactly one --question. "
            "Several such questions go in a --questions file."
        )
    questions = _read_questions(file) if file else {}
    for number, wording in enumerate(wordings, 1):
        if (name := f"q{number}") in questions:
            raise ValueError(f"{file} uses the name {name!r}, as --question does. Rename it.")
        if options:
            questions[name] = _choice(wording, options)
        else:
            questions[name] = Score(wording, levels) if levels else YesNo(wording, yes, no)
    if not questions:
        raise ValueError('There are no questions. Give -q "Is it urgent?" or --questions FILE.')
    return questions


def _choice(wording: str, options: list[str]) -> Choice:
    parts = [option.partition("=") for option in options]
    # As a list first, since a mapping would hide a repeated name.
    Choice(wording, [name for name, _, _ in parts])
    return Choice(wording, {name.strip(): description.strip() for name, _, description in parts})


def _read_questions(path: Path) -> dict[str, Question]:
    data = _parse(path)
    if not isinstance(data, dict) or not data:
        raise ValueError(
            f"{path} has no questions by name. Write them as in "
            '{"urgent": {"instructions": "Is it urgent?"}}.'
        )
    questions = {}
    for name, entry in data.items():
        try:
            questions[name] = _question(entry)
        except (ValueError, TypeError) as error:
            raise ValueError(f"In the question {name!r} of {path}: {error}") from error
    return questions


def _question(entry: object) -> Question:
    if isinstance(entry, str):
        return YesNo(entry)
    if not isinstance(entry, dict):
        raise TypeError(f'Write its wording, or a mapping with "instructions", not {entry!r}.')
    kind = "choice" if "options" in entry else "score" if "levels" in entry else "yes_no"
    return question_from_dict({"type": kind} | entry)


def _parse(path: Path) -> object:
    text, suffix = read_file(path), path.suffix.lower()
    if suffix in (".yaml", ".yml") and text.strip():
        from localjudge.suites.document import read_document

        return read_document(path).data()
    if suffix != ".toml":
        return parse_json(text, str(path)) if text.strip() else None
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"Cannot read {path} as TOML: {error}. Correct the file.") from error


def answers_text(questions: Mapping[str, Question], answers: Answers[Answer]) -> str:
    """Each question with its answer and a bar for each probability, then the model."""
    parts = []
    for name, question in questions.items():
        answer = answers[name]
        lines = [*_lines(answer), *reasons(answer.explanation, answer.sentence)]
        lines += (verdict_text(part, warnings=False) for part in parts_of(answer))
        body = textwrap.indent("\n".join(lines), "  ")
        parts.append(f"{name}: {as_text(question.instructions)}\n{body}")
    return "\n\n".join([*parts, origin(answers.model, answers.calibration)])


def _lines(answer: Answer) -> list[str]:
    rows = list(shares(answer).items())
    if isinstance(answer, ChoiceAnswer):
        rows.sort(key=lambda row: -row[1])
    best = "cannot tell" if len({share for _, share in rows}) == 1 else _best(answer)
    return [f"answer: {best}", *(f"{bar(p)} {p:.2f}  {label}" for label, p in rows)]


def _best(answer: Answer) -> str:
    if isinstance(answer, YesNoAnswer):
        return "yes" if answer.probability > 0.5 else "no"
    confidence = f"confidence {answer.confidence:.2f}"
    if isinstance(answer, ChoiceAnswer):
        return f"{answer.choice} ({confidence})"
    return f"{as_text(answer.level)} (score {answer.score:.2f}, {confidence})"
