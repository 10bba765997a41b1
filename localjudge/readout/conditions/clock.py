"""Times of day. The model does not know that 19:40 is 7:40 pm."""

import re

_TIME = re.compile(
    r"(?i)(?<![\w:.])(?:(?P<full>1[3-9]|2[0-3]):(?P<minutes>[0-5]\d)(?![\w:]| ?[ap]\.?m\b)"
    r"|(?P<half>1[01]|0?[1-9])(?:[:.](?P<past>[0-5]\d))? ?(?:pm\b|p\.m\.))"
)
ABOUT_NOTATION = re.compile(r"(?i)hour|clock|format|notation|writ|exact|verbatim|[\"“`]|(?<!\w)'")
"""In a condition, this may mean that the notation matters."""


def as_in(shown: str, words: str) -> str:
    """The words, with each time after noon as ``shown`` writes it, if it has that very time."""
    if not _TIME.search(words):  # ``shown`` may be long, and is the same for many claims.
        return words
    theirs = {_time(found): found[0] for found in _TIME.finditer(shown)}
    return _TIME.sub(
        lambda own: own[0] if own[0] in shown else theirs.get(_time(own), own[0]), words
    )


def _time(found: re.Match[str]) -> tuple[int, int]:
    return int(found["full"] or int(found["half"]) + 12), int(
        found["minutes"] or found["past"] or 0
    )
