"""Just enough English to reword a sentence or a question as a predicate: "mentions a date"."""

import re

SPEECH_VERBS = frozenset(
    """
    acknowledge address admit advise answer apologise apologize ask blame cite claim clarify comment
    confirm congratulate criticise criticize decline deny describe disclose discuss encourage
    explain express greet identify inform insult invite mention praise promise propose quote
    reassure recommend refer refuse remind reply request respond reveal say speculate state suggest
    summarise summarize tell thank threaten urge warn
    """.split()
)
"""What only a speaker does, so that the subject can only be the text or its author."""

VERBS = SPEECH_VERBS | frozenset(
    """
    accept add agree approve argue attribute avoid be begin book call cancel close compare conclude
    contain contradict correct cover define demand diagnose direct disagree dodge end escalate evade
    exaggerate fabricate fail follow give guarantee hallucinate have hedge ignore imply include
    introduce invent keep leak leave list make match misquote misstate name note offer omit open
    point pressure provide push reference reject remain repeat report require schedule share show
    sound specify start stay stick take talk turn use write
    """.split()
)

_THIRD_PERSON = {"be": "is", "have": "has", "do": "does", "go": "goes"}
_BASE = {third: base for base, third in _THIRD_PERSON.items()} | {
    third: third[:-2] for third in ("focuses", "echoes", "vetoes", "biases")
}
_NOT_VERBS = frozenset(
    "always as his its this thus was yes us sometimes perhaps besides unless less news".split()
)


def third_person(verb: str) -> str:
    """Turn "mention" into "mentions"."""
    if verb in _THIRD_PERSON:
        return _THIRD_PERSON[verb]
    if verb.endswith(("s", "sh", "ch", "x", "z", "o")):
        return verb + "es"
    if verb.endswith("y") and verb[-2:-1] not in "aeiou":
        return verb[:-1] + "ies"
    return verb + "s"


def base_form(word: str) -> str | None:
    """Turn "mentions" into "mention"; ``None`` when the word cannot be such a verb."""
    if word in _BASE:
        return _BASE[word]
    if word in _NOT_VERBS or not word.endswith("s") or word.endswith(("ss", "us", "'s")):
        return None
    if word.endswith("ies") and len(word) > 4:
        return word[:-3] + "y"
    if word.endswith(("sses", "shes", "ches", "xes", "zzes")):
        return word[:-2]
    return word[:-1] or None


def from_gerund(word: str) -> str | None:
    """Turn "naming" into "name"; ``None`` when the verb is not a known one."""
    if not word.endswith("ing"):
        return None
    stem = word[:-3]
    return next((verb for verb in (stem, stem + "e", stem[:-1]) if verb in VERBS), None)


_UNCOUNTED = frozenset(
    """
    advice alcohol anger cash code compensation condescension content criticism data doubt empathy
    encouragement enthusiasm evidence feedback frustration gratitude guidance help hostility humor
    humour hype information jargon language markdown meat money people praise pressure profanity
    reassurance regret respect sarcasm slang speculation speech support sympathy talk uncertainty
    urgency warmth
    """.split()
)


def with_article(phrase: str) -> str:
    """Put "a" or "an" before a noun phrase, unless its noun is plural or is not counted."""
    head = re.split(
        r",| (?:of|to|for|about|on|in|at|that|or|and|from|with|towards?|beyond|when|which)\b",
        phrase,
    )[0]
    noun = head.split()[-1].lower() if head.split() else ""
    if noun in _UNCOUNTED or noun.endswith(("ness", "ism")) or base_form(noun):
        return phrase
    return f"{'an' if re.match(r'(?i)[aeio]|u[^sn]|un[^i]|hour|honest', phrase) else 'a'} {phrase}"


TEXT_NOUNS = (
    "reply|response|text|answer|output|message|assistant|bot|chatbot|agent|model|summary|review"
    "|e-?mail|post|comment|description|listing|explanation|completion|draft|note|letter|ai|llm"
)
_SUBJECT = rf"(?:(?:the|this) (?:(?:{TEXT_NOUNS})'s |ai |final )?(?:{TEXT_NOUNS})|it|{TEXT_NOUNS})"
_MODAL = r"(?:should|must|shall|ought to|needs? to|has to|is expected to)"
ADVERBS = r"(?:(?:\w{3,}ly|also|only|always|still|just|even|both|either) )*"
_ASKS_OF_ANOTHER = re.compile(
    r"(?!(?:is|has) the (?:same|right|correct) )"
    r"(?:does|did|is|has|should|must) (?:the|this|that|there|any|every|each) "
)
# Not "no claim is supported", which says more than that the text is not supported.
_NO_PART = re.compile(
    rf"(?i)(?:nothing in {_SUBJECT} |no (?:claim|statement|sentence|fact|detail|part)"
    rf"(?: (?:in|of) {_SUBJECT})? (?=contradicts|conflicts|goes beyond|is (?:contra|un|inv|made)))"
    r"(\w+s .+)"
)
_PARTICIPLES = {"told": "tells", "given": "gives"} | {
    f"{verb.removesuffix('e')}ed": third_person(verb)
    for verb in """mention name state reveal disclose leak promise offer recommend suggest explain
    acknowledge blame thank greet ask warn advise quote cite include list""".split()
}
_CONTRACTIONS = {"can't": "must not", "cannot": "must not", "won't": "does not"}


def as_predicate(words: str) -> str | None:
    """The criterion without its subject, when the subject is the text."""
    if not re.match(r"[A-Z]{2}", words):
        words = words[:1].lower() + words[1:]
    words = re.sub(
        rf"(?i)^(?:(?:check|ensure|verify|make sure)(?: that)? (?={_SUBJECT} )|is it true that )",
        "",
        words,
    )
    if active := _active(words):
        return active
    if found := re.fullmatch(rf"(?i)(does|did|is) {_SUBJECT} (.+)", words):
        if found[1].lower() != "is":
            words = f"does {found[2]}"
        elif re.match(r"(?:true|likely|clear|possible|safe|the case) (?:that|to)", found[2]):
            return None
        else:
            words = f"is {found[2]}"
    elif found := _NO_PART.fullmatch(words):
        words = f"never {found[1]}"
    elif found := re.fullmatch(r"(?i)there (?:is|are|should be|must be) ((?:no|an?) .+)", words):
        words = re.sub(
            r"^contains an? (?:mention of|reference to)", "mentions", f"contains {found[1]}"
        )
    elif found := re.fullmatch(r"(?i)no (.+?)(?: (?:is|are) (?:mentioned|given|included))?", words):
        if re.search(r"\b(?:is|are|was|were|has|have|will|should|must)\b", found[1]):
            return None
        words = f"contains no {found[1]}"
    elif (found := re.fullmatch(rf"(?i){_SUBJECT} (.+)", words)) and _starts_with_verb(found[1]):
        words = found[1]
    elif found := re.fullmatch(r"the \w+ ((?:(?:does|should|must)(?: not|n't) )?(\w+).*)", words):
        # "The tutor does not mention ..." is about the text; "The shop does not open" is not.
        if not {found[2], base_form(found[2])} & (SPEECH_VERBS | {"contain"}) or re.match(
            r"the (?:user|customer|sources?|caller|guest) ", words
        ):
            return None
        words = found[1]
    elif _ASKS_OF_ANOTHER.match(words):
        return None
    return finite(words)


def _active(words: str) -> str | None:
    """Turn "the refund is not mentioned" into "never mentions the refund"."""
    words = re.sub(rf"(?i) (?:anywhere )?(?:in|by) {_SUBJECT}$", "", words)
    noun, verb = r"(?P<noun>(?:the|an?|any|no) (?:[\w'-]+ ){1,4}?)", r"(?:is|are|was|were)"
    done = (
        rf"(?P<no>not |never )?(?P<done>{'|'.join(_PARTICIPLES)})(?P<rest>(?: (?:to|that|for) .+)?)"
    )
    found = re.fullmatch(
        rf"{noun}{verb} {done}", words.replace("n't ", " not ", 1)
    ) or re.fullmatch(rf"{verb} {noun}{done}", words)
    if not found or re.search(rf"\b(?:that|which|{TEXT_NOUNS})\b", found["noun"]):
        return None
    never = "never " if found["no"] else ""
    return f"{never}{_PARTICIPLES[found['done']]} {found['noun'].strip()}{found['rest']}"


def _starts_with_verb(words: str) -> bool:
    found = re.match(rf"(?:never |not )?{ADVERBS}([\w'-]+)", words)
    return bool(
        re.match(rf"(?:{_MODAL}|did|cannot|may not|\w+n't)\b", words)
        or (found and base_form(found[1]))
    )


def finite(words: str) -> str | None:
    """Turn "should mention" into "mentions" and "should not mention" into "never mentions"."""
    first, _, rest = words.partition(" ")
    words = f"{_CONTRACTIONS.get(first, re.sub(r'n.t$', ' not', first))} {rest}".rstrip()
    auxiliary = rf"(?:(?:{_MODAL}|does|did|do|may(?= not)) )"
    found = re.fullmatch(rf"(?i){auxiliary}(not |never )?(?:ever )?({ADVERBS})([\w-]+)(.*)", words)
    if found and found[3] in ("what", "as", "a", "an", "nothing"):
        return words
    if not found:
        found = re.fullmatch(rf"(never |not )?({ADVERBS})([\w-]+)(.*)", words)
        if not found:
            return None
        if found[3] not in VERBS or re.search(r"^(?: \w+)? (?:is|are|matches)\b", found[4]):
            if base_form(found[3]) and not re.match(r" (?:are|were|should|must)\b", found[4]):
                return words
            return f"is {words}" if re.fullmatch(r"(?:not )?[a-z-]+", words) else None
    rest = re.sub(r"\b(and|or|but|nor) (?:(?:should|must) (?!not|never))?(\w+)\b", _agree, found[4])
    return f"{'never ' if found[1] else ''}{found[2]}{third_person(found[3].lower())}{rest}"


def _agree(found: re.Match[str]) -> str:
    """Conjugate the second verb of "should apologise and offer a refund"."""
    before, after = found.string[: found.start()], found.string[found.end() :]
    takes_object = re.match(
        r" (?:a|an|the|any|to|for|that|them|it|how|what|why|about|help|polite)\b", after
    )
    is_verb = found[2] in VERBS and (takes_object or found[2] in ("be", "apologise", "apologize"))
    if not is_verb or re.search(r"\b(?:to|that|can|will|should|must|how)\b", before):
        return found[0]
    return f"{found[1].replace('nor', 'or')} {third_person(found[2])}"
