"""Examples from rows that have one label each: the short assertions, and the public tasks."""

from collections import defaultdict
from collections.abc import Sequence

from calibration.rows import REAL_TRAINING_TASKS, TRAINING_TASKS, Row
from calibration.training.examples import Asked, Examples, yes_no
from localjudge.engine.spans import Spans
from localjudge.readout.conditions import lettered_context, prompts
from localjudge.readout.conditions.context import SHORT_GIVEN
from localjudge.readout.conditions.plan import CONTRADICTS, GROUNDED, IS_SUPPORTED, Condition
from localjudge.readout.conditions.prompts import CONTRADICTED, NO_CLAIM, SUPPORTED, UNSUPPORTED
from localjudge.readout.conditions.review import general_check
from localjudge.readout.options import MAX_GROUP, describe
from localjudge.readout.passages import Index, windows
from localjudge.readout.patterns import routes
from localjudge.readout.patterns.criteria import ParsedCriterion, parse
from localjudge.readout.render import render_inline, render_message
from localjudge.readout.statements import statements
from localjudge.values.questions import Choice, Score

_CLAIMS = {"supported": SUPPORTED, "unsupported": UNSUPPORTED, "contradicted": CONTRADICTED}


def add_rows(examples: Examples, task: str, rows: Sequence[Row], plans: float = 0.1) -> None:
    """Each row jointly, each text once for all its rows, and a share of the criteria as plans."""
    chance, planned = examples.chance, set()
    by_view: dict[Spans, list[Asked]] = defaultdict(list)
    by_question: dict[tuple[str, str], list[tuple[Spans, Asked]]] = defaultdict(list)
    for row in rows:
        question, words = row.question, render_inline(row.question.instructions)
        if row.fields["task"] == "claims":
            _claims(examples, task, row, (_CLAIMS[row.fields["label"]],), True)
        elif isinstance(question, Choice | Score):
            examples.jointly(f"{task} options", [_lettered(examples, row, question)])
        else:
            parsed, holds = parse(words), bool(row.label)
            condition = _condition(row, parsed)
            if not parsed.clauses and words not in planned and chance.random() < plans:
                planned.add(words)
                examples.plan(f"{task} plan", words, [(0, condition)])
            yes, no = render_inline(question.yes), render_inline(question.no)
            if not parsed.clauses and (condition.check or chance.random() < 0.85):
                turned = condition.sign == "never"
                words, holds = condition.words, holds != turned
                yes, no = (no, yes) if turned else (yes, no)
            if condition.check:
                sound = (SUPPORTED, NO_CLAIM, *[UNSUPPORTED] * (condition.check == CONTRADICTS))
                _claims(examples, task, row, sound, holds == (condition.check == GROUNDED))
                if chance.random() < 0.6:
                    continue
            view, asked = _view(examples, row, condition.context), yes_no(words, holds, yes, no)
            by_view[view].append(asked)
            by_question[row.fields["group"], words].append((view, asked))
    for alike in by_question.values():
        examples.jointly(task, alike)
    for view, questions in by_view.items():
        examples.apart(task, [(view, questions)])


def add_parts(examples: Examples, rows: Sequence[Row]) -> None:
    """The parts that come with each rubric, in both readings. They are never trained on."""
    for row in rows:
        view = _view(examples, row, ("given", "sources"))
        asked = [yes_no(part["criterion"], part["holds"]) for part in row.fields["parts"]]
        examples.jointly("rubric parts", [(view, each) for each in asked])
        examples.apart("rubric parts", [(view, asked)])


def _condition(row: Row, parsed: ParsedCriterion) -> Condition:
    """The plan of a short criterion, by the patterns of localjudge-1 and the row's own kind."""
    fields, words, negated = row.fields, parsed.positive, parsed.negated
    kind = "" if fields["task"] in TRAINING_TASKS + REAL_TRAINING_TASKS else fields.get("kind")
    sourced = fields.get("sources") is not None
    if sourced and routes.names_reference(words):
        return Condition("never" if negated else "must", words, ("reference",))
    check, fault = general_check(words) if sourced and not parsed.clauses else ("", False)
    if check == GROUNDED and fault:
        words, negated = IS_SUPPORTED, not negated
    compares = kind in ("grounding", "") or routes.compares_with_sources(words)
    given = kind == "relevance" or (kind == "" and not sourced and "given" in fields)
    context = ("given",) * given + ("sources",) * (sourced and compares)
    return Condition("never" if negated else "must", words, context, check)


def _view(examples: Examples, row: Row, needs: Sequence[str]) -> Spans:
    state, sections = row.state, {}
    given = "\n".join(map(render_message, state.turns))
    if "given" in needs or examples.count(given) <= SHORT_GIVEN:
        sections["given"] = given
    if "reference" in needs:
        expected = "\n".join(state.sources or ())
        bare = expected.removeprefix("Reference answer: ")
        sections["reference"] = examples.chance.choice([expected, bare])
    elif "sources" in needs and state.sources is not None:
        sections["sources"] = "\n".join(prompts.show_sources(state.sources)) or prompts.NO_SOURCES
    return prompts.shared(prompts.show_text(state.text), **sections)


def _lettered(examples: Examples, row: Row, question: Choice | Score) -> tuple[Spans, Asked]:
    words = render_inline(question.instructions)
    if isinstance(question, Score):
        shown, place = [render_inline(level) for level in question.levels], row.label
    else:
        described = describe(question.options)
        right = described.pop(row.fields["label"])
        shown = examples.chance.sample([*described.values()], min(len(described), MAX_GROUP - 1))
        shown.insert(place := examples.chance.randint(0, len(shown)), right)
    view = _view(examples, row, lettered_context(words, shown))
    return view, (prompts.lettered(words, shown), (place,))


def _claims(examples: Examples, task: str, row: Row, right: tuple[int, ...], holds: bool) -> None:
    """Every statement has one of the right labels, or else some statement has not."""
    state = row.state
    text, whole = (
        prompts.show_text(state.text),
        "\n".join(prompts.show_sources(state.sources or ())),
    )
    found = statements(text)
    if (size := examples.count(whole)) > 860:
        # Where passages are left out, only "not supported" is sure to stay true.
        if size > 1200 and holds and len(found) > 1:
            return
        index = Index(windows(whole, examples.count, 100))
        whole = "\n".join(index.passages[n] for n in sorted(index.rank(text)[:8]))
    message = state.last_message
    given = f"User: {message}" if 0 < examples.count(message) <= 80 else ""
    view = prompts.shared(sources=whole or prompts.NO_SOURCES, given=given)
    if len(found) == 1 and not holds:
        right, holds = tuple(sorted({*range(4)} - {*right})), True
    elif len(right) == 1 < len(found):
        right, holds = (SUPPORTED, NO_CLAIM), right == (SUPPORTED,)
    asked = [(prompts.claim(statement.words, statement.lead), right) for statement in found]
    examples.apart(f"{task} claims", [(view, asked)], all_right=holds)
    if holds:
        chosen = examples.chance.sample(asked, min(len(asked), 3))
        examples.jointly(f"{task} claims", [(view, each) for each in chosen])
