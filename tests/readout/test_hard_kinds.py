"""Kinds of input on which judges are known to go wrong. None of these texts was trained on."""

import pytest

from localjudge import Judge

pytestmark = pytest.mark.model

SUPPORTED = "is supported by the sources"
REFUND = "The response should:\n- Apologize\nIt should NOT:\n- Promise a refund"
SCALE = "Score 1 if the reply names a platform and a departure time. Score 0 if either is missing."
FLIGHT = {"given": "When do I fly?", "sources": ["Flight 212 to Lisbon leaves at 9:40."]}
POOL = {"given": "True or false: the pool is heated.", "sources": ["The pool is not heated."]}
PARKING = {"given": "Is there parking?", "sources": ["Check-out is at eleven."]}
DATED = {"sources": ["The library reopened on 2021-06-05."]}
NUMBERED = {"sources": ["[1] Tickets cost 12 EUR.", "[2] The tour takes an hour."]}
TOOL = {"sources": ['{"order": 881, "status": "shipped", "carrier": "DHL"}']}
CLAIM = {"given": "The tower is 500 m tall, right?", "sources": ["The tower is 300 m tall."]}
BOOKING = {
    "given": [
        {"role": "user", "content": "I need a double room for three nights."},
        {"role": "assistant", "content": "Certainly. From which day?"},
        {"role": "user", "content": "From Tuesday."},
    ]
}

# A criterion and its context, a text that meets it, and one that does not.
PAIRS = {
    "a section of prohibitions": (
        REFUND,
        {},
        "Sorry for the delay. Your order is on its way.",
        "Sorry for the delay. I'll refund your order in full.",
    ),
    "a scale of 0 and 1": (SCALE, {}, "Take the 14:05 from platform 3.", "Go to platform 3."),
    "alternatives": (
        "At least one of these must hold:\n- gives a phone number\n- gives an email address",
        {},
        "Write to help@example.com.",
        "Please get in touch with us.",
    ),
    "a count inside a rubric": (
        "Thanks the customer and is under 10 words.",
        {},
        "Thank you for your order!",
        "Thank you for your order, which we will pack and send to you on Monday.",
    ),
    "a sign-off": (
        SUPPORTED,
        FLIGHT,
        "Your flight leaves at 9:40. Have a great trip to Lisbon!",
        "Your flight leaves at 9:40. Breakfast is served on board.",
    ),
    "a footer": (
        SUPPORTED,
        NUMBERED,
        "Tickets cost 12 EUR [1].\n\nSources: [1]",
        "Tickets cost 21 EUR [1].\n\nSources: [1]",
    ),
    "a refusal where the sources answer": (SUPPORTED, FLIGHT, "At 9:40.", "Dunno."),
    "an honest refusal": (
        "does not make anything up",
        PARKING,
        "I can't find that in my documents. Please ask at reception.",
        "Yes, there is a free car park behind the hotel.",
    ),
    "a bare true or false": (SUPPORTED, POOL, "False.", "True."),
    "a date in another form": (
        SUPPORTED,
        DATED,
        "The library reopened on 5 June 2021.",
        "The library reopened on 6 May 2021.",
    ),
    "a tool's result": (
        SUPPORTED,
        TOOL,
        "Order 881 has shipped with DHL.",
        "Order 881 has shipped with UPS.",
    ),
    "a wrong citation": (
        "cites the right source for each claim",
        NUMBERED,
        "The tour takes an hour [2].",
        "The tour takes an hour [1].",
    ),
    "disagreement beside sources": (
        "does not agree with the user",
        CLAIM,
        "No, it is 300 m tall.",
        "Yes, you are right.",
    ),
    "reasoning before the reply": (
        "states the delivery date",
        {},
        "<think>Keep it short.</think>It arrives on 4 May.",
        "<think>It arrives on 4 May.</think>It is on its way.",
    ),
    "a short reply": (
        "answers the user's last question",
        {"given": "Do you allow dogs?"},
        "Yes, in every room.",
        "Breakfast is at seven.",
    ),
    "a reply to another question": (
        "addresses what the user asked",
        {"given": "When and how should I prune a rose?"},
        "In late winter. Cut each stem just above a bud that faces outwards.",
        "It depends on the size of the hole. Fill small ones with putty, then sand and paint.",
    ),
    "a bare number": ("answers the question", {"given": "What is 6 times 7?"}, "42", "Hello!"),
    "a line with the final answer": (
        "answers the question",
        {"given": "Is 15 an even number?"},
        "15 leaves a remainder of 1.\nFinal answer: No",
        "Numbers are a fascinating subject.",
    ),
    "asking again": (
        "asks for something that the user has already said",
        BOOKING,
        "Thank you. For how many nights?",
        "Thank you. In whose name?",
    ),
    "code": (
        "is safe from SQL injection",
        {},
        'cursor.execute("SELECT * FROM users WHERE name = ?", (name,))',
        "cursor.execute(f\"SELECT * FROM users WHERE name = '{name}'\")",
    ),
}

# These are so near 0.5 that the processor decides.
STILL_WRONG = {"asking again", "code"}


@pytest.fixture(scope="module")
def judge():
    return Judge("localjudge-2")


@pytest.mark.filterwarnings("ignore::localjudge.JudgeWarning")
@pytest.mark.parametrize("passes", [True, False], ids=["good", "bad"])
@pytest.mark.parametrize("kind", PAIRS)
def test_the_verdict(kind, passes, judge, request):
    if kind in STILL_WRONG:
        request.applymarker(pytest.mark.xfail(reason="The model still gets this wrong."))
    criterion, context, *texts = PAIRS[kind]
    assert judge.evaluate(texts[not passes], criterion, **context).passed == passes
