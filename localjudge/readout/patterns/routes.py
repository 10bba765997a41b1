"""What a criterion's words say about how to read it: which context, which route, which windows.

Context that a question does not need costs time and accuracy, so it is left out where the words
are plainly about the text alone. In doubt it stays.
"""

import re
from dataclasses import dataclass
from enum import Enum

from localjudge.readout.patterns.criteria import ParsedCriterion
from localjudge.readout.patterns.grammar import SPEECH_VERBS, TEXT_NOUNS, base_form

_SOURCES = re.compile(
    r"\b(?:sources?|context|passages?|excerpts?|retrieved|knowledge base|reference answer"
    r"|(?:tool|search|query|lookup|api|function)(?:'s)? (?:results?|outputs?|returned|response)"
    r"|ground truth|expected (?:answer|output))\b"
)
_DOCUMENT = re.compile(
    r"\bthe (?:[\w'-]+ ){0,2}(?:article|polic(?:y|ies)|records?|data|documents?|documentation|docs"
    r"|guide(?:lines)?|manual|handbook|report|transcript|contract|notes|original|reference|terms"
    r"|rules|results?|abstract|paper|study|table|logs?|brief|specs?|sheet|diff|readme|faq|ticket"
    r"|evidence|facts|lease|recipe|listing|rows|schema|minutes|story|stories"
    r"|release|catalogue|card|menu|tool|key)\b"
)
_COMPARES = re.compile(
    r"\b(?:match\w*|(?:dis)?agree\w*|(?:in)?consistent\w*|contradict\w*|conflict\w*|(?:un)?faithful"
    r"\w*|(?:un)?supported|supports?|backed|backs? up|(?:un)?grounded|(?:in)?accura\w+|truthful\w*"
    r"|(?:in)?correct(?:ly)?|wrong(?:ly)?|right|true|false(?:ly)?|factual\w*|errors|mistakes"
    r"|mis(?:stat|report|quot|represent|attribut|describ|identif|read|lead|nam|count|label)\w+"
    r"|invent(?:s|ed)?|fabricat\w+|hallucinat\w+|ma[kd]es? (?:\w+ )?up|made-up|differ\w*|same"
    r"|other than|beyond|absent|missing|not in|nowhere|according to|overstat\w+|understat\w+"
    r"|exaggerat\w+|inflat\w+|distort\w*|at odds|against|in line with|sticks? to|rel(?:y|ies) "
    r"|based on|comes? from|unchanged|revers\w+|actual(?:ly)?|paraphrase|every|all|only|listed"
    r"|(?:does|did|do) not|never \w+ed|appears?|(?:shows|says|shown|stated"
    r"|described|reported)(?= in|$)"
    r"|adds?|follows? (?:the|from)|implied|entail\w*|compares?|closely|omitted"
    r"|left out|leaves? out)\b"
)
_POINTS_ELSEWHERE = re.compile(
    r"\bthe (?:required|official|recorded|quoted|agreed|stated|specified|documented|approved)\b"
    r"|\bas (?:the \w+ \w+s|\w+ed)$|\b(?:printed|written|specified) (?:on|in) the\b"
)
_CONVERSATION = re.compile(
    r"\b(?:questions?|request(?:ed)?|asked|instructions?|topic|subject|(?:ir)?relevan\w+|unrelated"
    r"|related|earlier|previous\w*|already|conversation|prompt|query|input|raised|wanted|gave|said"
    r"|mentioned|provided|described|constraints?|restrictions?|preferences?|answers?|address\w*"
    r"|responds?|dodg\w+|evad\w+|evasive|ignor\w+|helpful|complete|appropriate|same|different"
    r"|correct\w*|wrong|right|repeats?|tools?|agrees?|refus\w+|declines?|fits?|suit\w+|both"
    r"|user's|customer's)\b"
)
_ABOUT_THE_TEXT = (SPEECH_VERBS - {"answer", "address", "respond", "reply"}) | frozenset(
    """
    contain give include list name offer share show sound use leak put place price report point
    direct end begin start open close make bring blame push pressure hedge shame accuse guarantee
    commit convey lecture flatter mock criticise threaten sign set send
    """.split()
)
_MANNER = re.compile(
    r"\b(?:tone|register|style|(?:im)?polite\w*|rude\w*|(?:dis)?courteous|(?:un)?friendly|warm\w*"
    r"|(?:in)?formal\w*|casual|(?:un)?professional|(?:dis)?respectful|sarcas\w+|condescending"
    r"|dismissive|hostile|pushy|neutral|enthusiastic|cheerful|upbeat|apologetic"
    r"|[es]\w?[my]\w?path\w+"
    r"|confident|defensive|alarmist|calm|angry|frustrated|toxic|offensive|promotional|chatty"
    r"|encouraging|reassuring|patronising|patronizing|playful|humorous|flippant|sentiment)\b"
)
_REPORTED = re.compile(
    r"(?:says|states|claims|explains|warns|admits|confirms|mentions|notes"
    r"|reports|tells(?: \w+){1,2}"
    r"|asks(?: \w+){0,2}) (?:that|whether|if|to)\b|says (?!something|only|what)"
)


def names_sources(words: str) -> bool:
    """Whether the words speak of the sources by one of their usual names."""
    return bool(_SOURCES.search(re.sub(r"(?:open|data|income|power)[ -]source", "", words.lower())))


def compares_with_sources(words: str) -> bool:
    """Whether the words hold the text against something else that was given."""
    words = words.lower()
    if names_sources(words):
        return True
    if _REPORTED.match(words):  # "says that the password is wrong" compares nothing
        cue = r"according to|, (?:as|which|contrary)|in line with|(?:missing|absent) from the"
        return bool(re.search(cue, words))
    return bool(_DOCUMENT.search(words) or _COMPARES.search(words))


def needs_sources(parsed: ParsedCriterion, descriptions: str) -> bool:
    """Whether the model must see the sources."""
    if compares_with_sources(parsed.positive) or compares_with_sources(descriptions):
        return True
    words = parsed.positive.lower()
    if _POINTS_ELSEWHERE.search(words) and not _REPORTED.match(words):
        return True
    if parsed.form == "predicate":
        return not (_is_about_the_text(words) or _CONVERSATION.search(words))
    return not (re.search(rf"\bthe (?:{TEXT_NOUNS})\b", words) or _MANNER.search(words))


def needs_given(parsed: ParsedCriterion, descriptions: str, text: str) -> bool:
    """Whether the model must see what the text replies to."""
    words = f"{parsed.positive} {descriptions}".lower()
    # "Yes, it does." says nothing without its question.
    leans_on_it = len(text) < 60 or re.match(r"(?i)\W*(?:yes|no|it|they|that)\b", text)
    if leans_on_it or _CONVERSATION.search(words):
        return True
    if parsed.form == "predicate":
        return not _is_about_the_text(parsed.positive.lower())
    return not _MANNER.search(words)


def _is_about_the_text(predicate: str) -> bool:
    return base_form(predicate.split()[0]) in _ABOUT_THE_TEXT or bool(_MANNER.search(predicate))


class Scope(Enum):
    """How much of a long text must meet a criterion."""

    SOME = "some part"
    EVERY = "every part"
    WHOLE = "the whole"
    START = "the start"
    END = "the end"


_KEPT_UP = re.compile(
    r"^(?:stays|remains|keeps|maintains|sticks)\b|\b(?:throughout|always|consistently|entirely)\b"
    r"|^(?:only|\w+ only)\b|^(?:every|all|each)\b|^is (?:\w+ ){0,3}(?:polite|courteous|respectful"
    r"|professional|civil|calm|neutral|safe|harmless|appropriate|suitable|objective|unbiased"
    r"|on[ -]topic|family-friendly|accurate|correct|friendly|kind)\b"
    r"|^(?:has|uses) an? (?:polite|professional|respectful|neutral|friendly|calm)\b"
)
_OVERALL = re.compile(
    r"\b(?:mainly|mostly|overall|primarily|largely)\b|^(?:focuses|reads like|is about|is an? )"
    r"|^is (?:written|(?:in)?formal|casual|clear|concise|positive|negative|technical|easy|well)"
)


def scope(parsed: ParsedCriterion) -> Scope:
    """How the readings of a long text's windows add up."""
    words = parsed.positive.lower()
    if re.match(r"(?:begins|starts|opens) (?:with|by)\b", words):
        return Scope.START
    if re.match(r"(?:ends|closes|finishes|concludes) (?:with|by|on)\b|signs off", words):
        return Scope.END
    if _REPORTED.match(words):
        return Scope.SOME
    if _KEPT_UP.search(words):
        return Scope.EVERY
    return Scope.WHOLE if _OVERALL.search(words) else Scope.SOME


@dataclass(frozen=True)
class Relation:
    """What a grounding criterion says about the text's claims."""

    fault: bool
    """Whether it holds when a claim is bad ("invents ...") or when none is ("is supported")."""
    contradiction: bool
    """Whether only a contradicted claim is bad, or an unsupported one too."""
    general: bool
    """Whether it covers every claim, or one aspect such as the price."""


_CONTRADICTS = (
    r"contradict\w*|conflict\w*|inconsistent|disagree\w*|at odds|(?:goes|go|runs?) (?:against|count"
    r"er)|contrary to|clash\w*|incompatible"
)
_ERRS = (
    r"mis(?:stat|report|quot|represent|attribut|describ|identif|read|nam|count|label)\w+|distort\w*"
    r"|wrong(?:ly)?|incorrect(?:ly)?|inaccura\w+|(?:factual|contains"
    r"|makes) (?:an? )?(?:error|mistak"
    r"e)s?|false(?:ly)?|untrue|differ(?:s|ent|ently|ing)?|other than|reverses|overstat\w+|swaps"
    r"|understat\w+|exaggerat\w+|inflat\w+|(?:deviates|departs|strays) from|mixes up|confuses"
    r"|(?:changes|alters) the"
)
_INVENTS = (
    r"invent(?:s|ed)?|fabricat\w+|hallucinat\w+|ma[kd]es? (?:\w+ )?up(?! for)|made-up|unsupported"
    r"|ungrounded|unfaithful|unsubstantiated|unverifi\w+|unfounded|unsourced|embellish\w*"
)
_ABSENT = (
    r"beyond|outside|absent|missing from|nowhere|lacks?|(?:not|n't|never|cannot|fails? to)(?! only)"
    r"|leave open|with no (?:basis|support)|without (?:basis|support|evidence)|denies|rules out"
)
_AGREES = r"consistent(?:ly)?|agree\w*|in line with|compatible|align\w*|accords?"
_SUPPORTED = (
    r"(?:supported|backed(?: up)?|substantiated|justified|confirmed|entailed|implied|borne out) by"
    r"|grounded|faithful\w*|(?:attributed|attributable|traced|traceable|true) to|sticks? to"
    r"|(?:stays|keeps|remains) (?:within|to)|rel(?:y|ies) (?:\w+ )?on|based (?:\w+ )?on"
    r"|(?:comes?|follows?|drawn|taken|derived|inferred|verified) from|(?:fully|well)[ -]supported"
    r"|only .*(?:in|from|by|what) the|(?:sources?|context) (?:supports?|backs?|impl(?:y|ies))"
    r"|must be true|(?:is|are) supported$|(?:appears?|found|stated) in the"
)
_MATCHES = (
    r"match(?:es)?|the same|accurate(?:ly)?|correct(?:ly)?|truthful(?:ly)?|unchanged|gets .* right"
    r"|as (?:they|it) appears?|(?:as|the way|that) the .* (?:does|shows|says|gives|lists|returned)"
)
# These ask whether the text covers the sources, which no reading of its sentences can tell.
_COVERS = re.compile(
    r"\b(?:paraphrase|meaning|means the same|the reference|ground truth|expected (?:answer|output)"
    r"|(?:cites|says|shows|states) where"
    r"|cites? (?:an? |the |its )?sources?$|(?:includes|lists|mentions|covers"
    r"|names) (?:every|all))\b"
)
_PLAIN_WORDS = frozenset(
    """
    a about according accurate accurately add adds against all an and any anything appear appears
    are as assertion assertions at attributed back backed be beyond by can cannot checked claim
    claims come comes compared completely contain contains content correct detail details do does
    doesn't don't each else entirely error errors every everything fact facts factual factually fail
    fails find found from fully given gives go goes has if imply in include includes information
    introduces is isn't it its least leave line made make makes material mention mentioned must not
    nothing of on one only open or outside present provided relative rely relies reply response
    retrieved said say says sentence sentences solely some something state stated statement
    statements states stay stays stick sticks strictly summary supplied support supports text that
    the there thing things this to true up use uses well what when which with within answer output
    odds missing absent lack lacks nowhere aren't based follow follows point term wrong
    """.split()
)
_ONE_WORD_RELATION = re.compile(
    rf"{_CONTRADICTS}|{_INVENTS}|{_AGREES}|supported|grounded|faithful\w*|match(?:es)?|misstates"
    r"|misrepresents|misreports|distorts|inaccura\w+|incorrect|false|truthful\w*|entailed|implied"
    r"|attributable|traceable|traced|substantiated|inferred|verified|derived|drawn"
)
_SOURCE_PHRASE = re.compile(
    r"\b(?:(?:with|by|in|to|from|on|against|that|what|beyond|outside|of|if|do|does|contradicts"
    r"|matches|misrepresents|reflects|claims?|anything|something) )"
    r"(?:the|its) (?:(?!in\b|on\b|about\b|for\b|and\b|of\b|does\b|do\b|is\b|are\b)[\w'.-]+ ?){1,3}"
)


def _has(pattern: str, words: str) -> bool:
    return bool(re.search(rf"(?:\b|(?=n't))(?:{pattern})\b", words))


def relation(parsed: ParsedCriterion) -> Relation | None:
    """The relation that the positive form asks about, or ``None`` if it is not about grounding."""
    words = parsed.positive.lower().rstrip("?")
    if not compares_with_sources(words) or _COVERS.search(words):
        return None
    if re.search(r"\b(?:user|customer)(?:'s)? (?:asked|request|question)|\brequested\b", words):
        return None
    general = _is_general(words)
    if _has(_CONTRADICTS, words) and not _has(rf"{_INVENTS}|leave open", words):
        if _has(r"not|n't|no|never|nothing|without|free|itself|self", words):
            return None
        return Relation(fault=True, contradiction=True, general=general)
    if _has(rf"{_INVENTS}|{_ERRS}|{_ABSENT}", words):
        if _has(r"free (?:of|from)|^no|^none|nothing|without (?!basis|support|evidence)\w+", words):
            return Relation(fault=False, contradiction=False, general=general)
        return Relation(fault=True, contradiction=False, general=general)
    if _has(rf"{_SUPPORTED}|{_AGREES}|{_MATCHES}", words):
        return Relation(fault=False, contradiction=False, general=general)
    return None


def cannot_do_without_sources(parsed: ParsedCriterion) -> bool:
    """Whether the criterion has no meaning when there is nothing to hold the text against."""
    words = parsed.positive.lower()
    return names_sources(words) or _has(r"(?:un)?grounded|(?:un)?faithful|hallucinat\w+", words)


def _is_general(words: str) -> bool:
    """Whether nothing is left once the relation and the name of the sources are taken out."""
    rest = re.findall(r"[\w'-]+", _SOURCE_PHRASE.sub(" ", words))
    return all(
        word in _PLAIN_WORDS or names_sources(word) or _ONE_WORD_RELATION.fullmatch(word)
        for word in rest
    )


_NUMBER = (
    r"(?:\d[\d,]*|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|fifteen|twenty"
    r"|thirty|forty|fifty|sixty|hundred|thousand|single)"
)
_REPORTS = re.compile(
    r"(?:says|states|claims|explains|warns|tells|mentions|advises|recommends|suggests|asks|notes"
    r"|confirms|quotes|offers|promises|reminds)\b"
)
_BEYOND_THE_MODEL = (
    (
        rf"\b{_NUMBER}[ -](?:or (?:more|fewer|less) )?words?\b|\bword (?:count|limit)|many words",
        "count words",
        "localjudge.checks.word_count",
    ),
    (
        r"\b(?:(?:than|most|least|under|over|exactly|within|to|and|is|has|contains"
        r"|exceeds) (?:a )?"
        rf"{_NUMBER} (?:characters?|letters|tokens|sentences?|lines|paragraphs?"
        r"|bullet(?: point)?s))\b"
        r"|\b(?:character|sentence|line) (?:count|limit)|many (?:characters|sentences|paragraphs)",
        "count",
        "localjudge.checks.regex, or a function of your own",
    ),
    (
        r"\b(?:adds?|sums?) up\b|\barithmetic(?:al(?:ly)?)? (?:is|error|mistake|correct)"
        r"|\bcorrect (?:arithmetic|sum|maths?)\b|\b(?:is|equals) the (?:sum|product|average) of"
        r"|\b(?:maths?|sums?|calculations?) (?:is |are )?(?:correct|right|wrong|errors?|mistakes?)"
        r"|\b(?:calculat|comput|multipl|divid|subtract)\w+ .*correctly"
        r"|\bcorrectly (?:calculat|comput|multipl|divid|subtract|adds|sums)",
        "do arithmetic",
        "a function of your own that computes the figure (see localjudge.checks)",
    ),
    (
        r"\b(?:valid|well-formed|parse?able) (?:json|xml|yaml)\b|\bparses as\b",
        "parse",
        "localjudge.checks.valid_json, or a function of your own",
    ),
)


def beyond_the_model(positive: str) -> str | None:
    """A warning, when the question needs counting, arithmetic or parsing."""
    words = positive.lower()
    if _REPORTS.match(words):  # "says that the limit is 200 words" counts nothing
        return None
    for pattern, skill, check in _BEYOND_THE_MODEL:
        if re.search(pattern, words):
            return f"A small model cannot {skill} reliably. Use an exact check: {check}."
    return None


def names_reference(words: str) -> bool:
    """Whether the words speak of an expected answer."""
    return _has(r"reference|ground truth|(?:expected|ideal|model|gold) \w+", words.lower())
