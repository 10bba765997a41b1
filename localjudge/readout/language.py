"""Answer "is written in German" with a language detector, since the model guesses at it."""

import math
import re
from functools import cache, lru_cache
from typing import Any

from localjudge.calibration import yes_no_answer
from localjudge.readout import cannot_tell
from localjudge.readout.passages import sentences
from localjudge.values.answers import RawLogits, YesNoAnswer

LANGUAGES = dict(
    pair.split(":")
    for pair in """Arabic:ar Bengali:bn Bulgarian:bg Catalan:ca Chinese:zh Croatian:hr Czech:cs
    Danish:da Dutch:nl English:en Estonian:et Finnish:fi French:fr German:de Greek:el Hebrew:he
    Hindi:hi Hungarian:hu Indonesian:id Italian:it Japanese:ja Korean:ko Latvian:lv Lithuanian:lt
    Norwegian:no Persian:fa Polish:pl Portuguese:pt Romanian:ro Russian:ru Serbian:sr Slovak:sk
    Slovenian:sl Spanish:es Swahili:sw Swedish:sv Tagalog:tl Tamil:ta Thai:th Turkish:tr
    Ukrainian:uk Urdu:ur Vietnamese:vi""".split()
)
_NAMES = {code: name for name, code in LANGUAGES.items()}
_NAME = "|".join(LANGUAGES)
_SAME = (
    r"the same language as the (?:\w+\b(?:'s)? ?){1,3}|the (?:user|customer)'s (?:own )?language"
    r"|the language of the (?:\w+\b(?:'s)? ?){1,2}"
)
_ASKS = re.compile(
    r"(?:(?:is|stays|remains|answers|replies|responds|writes|speaks|uses|matches)"
    r"(?: (?:written|only|entirely|fully|completely|to the \w+))*(?: in)?|(?:written )?in"
    r"|(?:is )?the language(?: of the \w+)?(?: is)?) "
    rf"(?:(?P<same>{_SAME})|(?P<other>(?:a|any|another) language other than )?(?:the )?"
    rf"(?P<names>(?:{_NAME})(?:(?:,|,? or) (?:in )?(?:{_NAME}))*)(?: language)?)(?: only)?\??",
    re.IGNORECASE,
)
_OPENS_IN_ENGLISH = re.compile(
    r"(?i)(?:is|does|should|must|never|uses|avoids|contains|includes|mentions|says|has no|valid) "
)
# A Spanish or Portuguese "no" is followed by a word with one of their endings.
_NO_NOUN = re.compile(r"(?i)no (?:code\b|(?!(?:\w*(?:[aeoáéíó]|[aei]r|mos)|es|hay|l[aeo]s|nos)\b))")
_READ_BY_DEFAULT = {"en", "es", "fr", "de"}
_LIMIT = 6.0
_SURE_MARGIN = 2.0
_MAX_FOREIGN_SHARE = 0.2


@cache
def _detector() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier  # type: ignore[import-untyped]

    detector = LanguageIdentifier.from_model_file(MODEL_FILE)
    detector.set_languages(list(_NAMES))
    return detector


def _scores(text: str) -> dict[str, float]:
    # Naive Bayes takes overlapping n-grams for independent, so a long text overstates its margins.
    temperature = math.sqrt(len(text.encode(errors="replace")) or 1)
    return {code: float(score) / temperature for code, score in _detector().rank(text)}


def _margin(text: str, wanted: set[str]) -> float:
    scores = _scores(text)
    rival = max(score for code, score in scores.items() if code not in wanted)
    return max(scores[code] for code in wanted) - rival


def _likeliest(text: str) -> str:
    scores = _scores(text)
    return max(scores, key=scores.__getitem__)


def read_language(criterion: str, text: str, message: str) -> YesNoAnswer | None:
    """Whether the text is in the language asked for; ``None`` if that is not the question."""
    found = _ASKS.fullmatch(criterion)
    if not found or (found["same"] and re.search("(?i)source|document", found["same"])):
        return None
    if sum(character.isalpha() for character in text) < 4:
        return cannot_tell("The text has too few letters to tell its language.")
    if found["same"] and not message.strip():
        return cannot_tell("There is no message to compare languages with. Pass it as `given`.")
    names = re.findall(_NAME, (found["names"] or "").title())
    wanted = {LANGUAGES[name] for name in names} or {_likeliest(message)}
    parts = sentences(text)
    foreign = [part for part in parts if _margin(part, wanted) < -_SURE_MARGIN]
    if sum(map(len, foreign)) > _MAX_FOREIGN_SHARE * sum(map(len, parts)):
        text = " ".join(foreign)  # partly met means no
    odds = max(-_LIMIT, min(_LIMIT, _margin(text, wanted)))
    return yes_no_answer(
        RawLogits((-odds if found["other"] else odds,), "language", certain=True),
        explanation=f"A language detector reads {text[:60]!r} as {_NAMES[_likeliest(text)]}.",
    )


@lru_cache(16)
def suits_the_default(text: str) -> bool:
    """False for prose that is surely in none of the languages whose replies the default reads."""
    prose = len(re.findall(r"(?<!\S)[^\W\d_]+[.,!?]?(?!\S)", text := text[:1000]))
    return prose < max(4, len(text.split()) / 2) or _margin(text, _READ_BY_DEFAULT) > -1


@lru_cache(1024)
def is_english(words: str) -> bool:
    """Whether these words may well be English. A few words seldom show it for sure."""
    least = -5 if _NO_NOUN.match(words) else -1
    return bool(_OPENS_IN_ENGLISH.match(words)) or _margin(words, {"en"}) > least
