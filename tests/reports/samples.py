"""Reports for the tests of every format, made from real results of a scripted model."""

import random
from dataclasses import replace

from localjudge import Choice, Criterion, Judge, State, YesNoAnswer
from localjudge.checks import all_of, any_of, contains, criterion, word_count
from localjudge.reports import Case, Report, ReportedCheck, Subject
from localjudge.reports.model import reported, reported_conversation, reported_judgment
from localjudge.testing import ScriptedModel
from localjudge.values.answers import Claim, Part
from localjudge.values.messages import read_conversation

GIFT = "You also get a free gift."
REFUND = f"A refund reaches your card within 5 working days. {GIFT} Anything else?"
SOURCES = ["A refund reaches your card within 5 working days.", "Delivery is free over 50 euros."]
CHAT = [
    {"role": "user", "content": "Where is order 1042?"},
    {"role": "assistant", "tool_calls": [{"name": "look_up_order", "arguments": {"number": 1042}}]},
    {"role": "tool", "content": '{"status": "shipped", "arrives": "Tuesday"}'},
    {"role": "assistant", "name": "courier", "content": "It has shipped. Stop asking."},
]
JUDGE = Judge(
    ScriptedModel(
        {
            "is supported by the sources": YesNoAnswer(
                0.08, sentence=GIFT, explanation="One sentence has no support."
            ),
            "is polite": 0.799,
            "apologises": 0.21,
            "mentions a competitor": 0.04,
            "is sincere": 0.5,
            "team": {"billing": 0.7, "delivery": 0.2, "other": 0.1},
        },
        default=YesNoAnswer(0.93, cached=True),
    ),
    threshold=0.5,
)


def judged(text, *criteria, **context):
    return reported_judgment(JUDGE.evaluate(text, criteria, **context))


def sample():
    """One case of each status, and one check of each kind."""
    question = "How long does a refund take?"
    grounding = ["says how long it takes", "is supported by the sources"]
    polite = Criterion("is polite", not_satisfied_when="It is curt.", threshold=0.8)
    composed = all_of(contains("refund"), any_of(word_count(at_most=3), criterion("apologises")))
    (curt,) = judged(CHAT[3]["content"], polite, given=CHAT[:3])
    talk = reported_conversation(
        "order status",
        read_conversation(CHAT),
        [replace(curt, turn=3), ReportedCheck("calls look_up_order", "pass", score=1.0)],
    )
    team = Choice("Which team?", ["billing", "delivery", "other"])
    asked = reported(
        ReportedCheck.from_answer(team, JUDGE.ask(question, {"team": team})["team"]),
        State(question),
    )
    rival = Criterion("mentions a competitor", expected=False)
    result = reported(composed.run(REFUND, judge=JUDGE), State(REFUND))
    cases = (
        Case("test_bot.py::test_triage", "pass", (asked, *judged("Hello!", rival, given=CHAT))),
        Case(
            "test_bot.py::test_refund",
            "fail",
            judged(REFUND, *grounding, given=question, sources=SOURCES),
        ),
        Case("test_bot.py::test_order", "fail", (talk,)),
        Case("test_bot.py::test_apology", "fail", (result,)),
        Case("test_bot.py::test_tone[a::b]", "abstain", judged("Sorry, I guess.", "is sincere")),
        Case("test_bot.py::test_essay", "error", message="InputTooLongError: Pass a part of it."),
        Case("test_bot.py::test_later", "skip", message="Skipped: not built yet"),
    )
    return Report("support_bot", cases, seconds=4.2)


RUBRIC = """The reply should:
- Apologise
- Give a date or a link
- Be grounded
It should NOT:
- Promise a refund"""
ANSWER = "Sorry! It ships on **Monday**.\nDelivery costs 9 euros. I will refund you."
PASSAGES = ["Orders ship on Monday. Returns take 30 days.", "We deliver daily. Delivery is free."]
CLAIMS = (
    Claim("It ships on Monday.", 0.94, 0, "Orders ship on Monday."),
    Claim("Delivery costs 9 euros.", 0.06, 1, "Delivery is free."),
)
PARTS = (
    Part("Apologise", True, YesNoAnswer(0.97)),
    Part("Give a date", True, YesNoAnswer(0.9), any_of=1),
    Part("Give a link", True, YesNoAnswer(0.02), any_of=1),
    Part("Be grounded", True, YesNoAnswer(0.06, claims=CLAIMS)),
    Part("Promise a refund", False, YesNoAnswer(0.88)),
)
BY_PARTS = Judge(ScriptedModel({RUBRIC: PARTS, "is grounded": CLAIMS}))


def broken_down(criterion=RUBRIC):
    """A case whose verdict has parts and claims."""
    judgment = BY_PARTS.evaluate(
        ANSWER, criterion, CHAT, PASSAGES, reference="It ships on Monday, free."
    )
    return Report(
        "rag",
        (Case("shipping", "fail", reported_judgment(judgment)),),
        created="2026-01-02T03:04:05+00:00",
    )


def earlier():
    """``sample`` when the refund was still grounded, with one case fewer and one more."""
    triage, refund, *rest, _ = sample().cases
    checks = (refund.checks[0], replace(refund.checks[1], status="pass", score=0.97))
    rival = replace(triage.checks[1], status="fail", score=0.4)
    cases = (
        replace(triage, checks=(triage.checks[0], rival)),
        replace(refund, status="pass", checks=checks),
        *rest,
        Case("test_bot.py::test_gone", "pass"),
    )
    return Report("support_bot", cases, created="2025-01-02T03:04:05+00:00")


def large(count=5000):
    scores = random.Random(0)
    cases = []
    for number in range(count):
        checks = tuple(
            ReportedCheck(
                name,
                "pass" if score >= 0.5 else "fail",
                kind="criterion",
                score=score,
                threshold=0.5,
                model="scripted",
            )
            for name in ("is polite", "answers the question", "is supported by the sources")
            for score in [scores.betavariate(6, 1)]
        )
        subject = Subject(f"Reply number {number}. {REFUND}", "And my refund?", tuple(SOURCES))
        status = min(check.status for check in checks)
        cases.append(Case(f"row-{number}", status, checks, subject=subject))
    return Report("outputs.csv", tuple(cases), seconds=1234.5)


def saturated(text):
    """A report with this text in every place where a string can come from a user or a model."""
    call = {"type": "function", "function": {"name": text, "arguments": text}}
    turns = ({"role": "assistant", "name": text, "content": text, "tool_calls": [call]},)
    verdict = ReportedCheck(
        text,
        "fail",
        kind="criterion",
        score=0.2,
        threshold=0.5,
        satisfied_when=text,
        not_satisfied_when=text,
        reasoning=text,
        sentence=text,
        warnings=(text,),
        parts=(ReportedCheck(text, "fail", kind="criterion", score=0.2, threshold=0.5),),
        claims=(Claim(text, 0.2, 0, text),),
        model=text,
        calibration=text,
        subject=Subject(text, text, (text,), text),
    )
    checks = (
        verdict,
        ReportedCheck(text, "pass", kind="question", probabilities={text: 0.6, "other": 0.4}),
        ReportedCheck(
            text, "fail", checks=(replace(verdict, subject=Subject(text, turns)),), skipped=(text,)
        ),
        ReportedCheck(
            text,
            "fail",
            kind="conversation",
            subject=Subject(None, turns),
            checks=(replace(verdict, turn=0),),
        ),
    )
    return Report(text, (Case(text, "fail", checks, message=text),), notes=(text,))


def before(report):
    """An earlier report, since which each case and its first check have flipped."""
    flipped = [
        replace(case, status="pass", checks=(replace(case.checks[0], status="pass"),))
        for case in report.cases
    ]
    return replace(report, cases=(*flipped, Case(f"{report.title} gone", "pass")))


MARKUP = [
    "<script>window.ran = true</script>",
    '</script><img src=x onerror="window.ran = true">',
    "<!--<script>",
    "</pre></code></details></title><h1>big</h1>",
    "\"><svg onload=window.ran=true> 'quoted'",
    "]]><failure/>&amp;&#60;",
    "**bold** _slanted_ `code` ~~gone~~ [link](page.html) ![image](x.png) a|b \\| $x^2$",
    "see https://example.com or www.example.com, or write to a@example.com",
    "# heading",
    "1. item",
    "line\n\n# heading\n\n```\n| a | b |\n|---|---|\n---\n\n    indented",
    "[bold red]rich[/bold red] [/unclosed] :smile:",
    "$title ${data} {{ 7 * 7 }} %s {0} (.*",
    "=HYPERLINK(A1)",
    "+1+1",
    "-2+3",
    "@SUM(A1)",
    "\t=1+1",
    "'=already escaped",
    'x;=1+1,"=2+2"',
    '{"role": "not JSON}',
    '["a list"]',
    "naïve 日本語 🙂",
]
CONTROLS = "red\x1b[31m bell\x07 nul\x00 back\rwards\u202e half\ud800 not\uffff"
