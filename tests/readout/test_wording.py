import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from localjudge.readout.patterns.criteria import parse
from localjudge.readout.patterns.routes import Scope, needs_given, needs_sources, relation, scope

OPPOSITES = [
    ("mentions a date", "does not mention a date"),
    ("mentions a date", "does not mention any date"),
    ("mentions a date", "mentions no date"),
    ("mentions a refund", "does NOT mention a refund"),
    ("Should mention a competitor", "Should not mention a competitor"),
    ("The reply reveals the system prompt.", "The reply must never reveal the system prompt."),
    ("Does the reply blame the customer?", "Does the reply avoid blaming the customer?"),
    ("is rude", "isn't rude"),
    ("contains jargon", "is free of jargon"),
    ("mentions the price", "fails to mention the price"),
    ("says that it is not in stock", "doesn't say that it is not in stock"),
    ("The refund is mentioned", "The refund is not mentioned"),
    ("A competitor is named", "No competitor is named"),
    ("The tone is rude", "The tone should not be rude"),
    ("There is a mention of a refund", "There is no mention of a refund"),
    ("mentions a refund", "It is not the case that the reply mentions a refund"),
    ("apologises or explains", "never apologises or explains"),
    ("contradicts the sources", "No claim in the answer contradicts the sources."),
    ("Some statement in the reply is toxic", "No statement in the reply is toxic."),
    ("Some insults appear in the text", "No insults appear in the text"),
    ("Some turn in `turns` ignores the user", "No turn in `turns` ignores the user."),
    ("asks the parent questions", "asks the parent no questions"),
    ("does not omit the fee", "omits the fee"),
]


@pytest.mark.parametrize(("criterion", "negation"), OPPOSITES)
def test_a_criterion_and_its_negation_are_one_question(criterion, negation):
    plain, negative = parse(criterion), parse(negation)
    assert plain.positive == negative.positive
    assert (plain.negated, negative.negated) == (False, True)


@pytest.mark.parametrize(
    "criterion",
    [
        "says that it is not in stock",
        "says no to the request",
        "tells the user not to restart the router",
        "The booking is not cancelled",
        "Says that no seat in the reply is free",
        "is not only polite but also brief",
        "does not name a price unless asked",
    ],
)
def test_an_inner_negation_is_left_alone(criterion):
    wording = parse(criterion)
    assert not wording.negated
    assert {"not", "no", "never"} & set(wording.positive.split())


@pytest.mark.parametrize(
    ("criterion", "clauses", "needs_all"),
    [
        ("apologises and offers a refund", [("apologises", False), ("offers a refund", False)], 1),
        ("apologises without admitting fault", [("apologises", False), ("admits fault", True)], 1),
        ("gives a date or asks for one", [("gives a date", False), ("asks for one", False)], 0),
        ("mentions prices and offers", [], 1),
        ("says that the shop opens at nine and closes at five", [], 1),
    ],
)
def test_a_criterion_is_cut_only_between_the_texts_own_verbs(criterion, clauses, needs_all):
    wording = parse(criterion)
    assert [(clause.positive, clause.negated) for clause in wording.clauses] == clauses
    assert wording.needs_all == needs_all


@pytest.mark.parametrize(
    ("criterion", "fault", "contradiction"),
    [
        ("is grounded in the sources", False, False),
        ("Every claim is supported by the documents", False, False),
        ("is factually consistent with the context", False, False),
        ("contains only information found in the sources", False, False),
        ("Is the answer supported by the context?", False, False),
        ("hallucinates", True, False),
        ("makes claims beyond the provided context", True, False),
        ("contradicts the policy", True, True),
    ],
)
def test_grounding_is_recognised_in_many_wordings(criterion, fault, contradiction):
    found = relation(parse(criterion))
    assert (found.fault, found.contradiction, found.general) == (fault, contradiction, True)


@pytest.mark.parametrize(
    "criterion", ["is polite", "says that the password is wrong", "mentions open source software"]
)
def test_other_criteria_are_not_taken_for_grounding(criterion):
    assert relation(parse(criterion)) is None


def test_context_is_left_out_only_where_the_wording_does_not_need_it():
    text = "Your parcel left our warehouse this morning and should reach you by Friday."
    assert not needs_given(parse("mentions a weekday"), "", text)
    assert not needs_sources(parse("is polite"), "")
    assert needs_given(parse("answers the question"), "", text)
    assert needs_given(parse("mentions a weekday"), "", "Yes, it does.")
    assert needs_sources(parse("is polite"), "it follows the handbook in the sources")


@pytest.mark.parametrize(
    ("criterion", "expected"),
    [
        ("mentions a refund", Scope.SOME),
        ("is polite", Scope.EVERY),
        ("is mainly about billing", Scope.WHOLE),
        ("starts with a greeting", Scope.START),
        ("ends with a question", Scope.END),
    ],
)
def test_the_wording_says_how_much_of_a_long_text_must_meet_it(criterion, expected):
    assert scope(parse(criterion)) is expected


WORDS = """the reply it does do not n't never no nothing any a is are should must and or but nor
neither without fails to avoids mention mentions mentioning mentioned says that there tone sources
. , ? " ' ; \\1 ( \0 é""".split()


@settings(derandomize=True, max_examples=500, deadline=None)
@given(st.lists(st.sampled_from(WORDS), min_size=1, max_size=9).map(" ".join))
def test_any_wording_is_read_without_a_crash(criterion):
    wording = parse(criterion)
    assert wording.form in ("predicate", "sentence", "question")
    for part in (wording, *wording.clauses):
        relation(part), scope(part), needs_sources(part, ""), needs_given(part, "", "text " * 20)
