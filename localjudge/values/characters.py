"""Text by its characters: what is invisible, what is one letter, and how it is shown safely."""

import json
import re
import unicodedata
from itertools import pairwise

_GLANCE = 64
_STRIDE = 1000
_MOST_MARKS = 30  # Unicode's own bound on the accents of one letter.


def is_invisible(text: str) -> bool:
    """Whether there are only spaces, control and zero-width characters."""
    if not all(map(_is_invisible, text[:_GLANCE])):
        return False
    return text.isspace() or all(map(_is_invisible, set(text)))


def _is_invisible(character: str) -> bool:
    # Not isprintable(), to which an emoji that is newer than this Python is invisible too.
    return character.isspace() or unicodedata.category(character) in ("Cc", "Cf")


def composed(text: str) -> str:
    """The text in Unicode's form NFC, in which an accent is a part of its letter."""
    if text.isascii():
        return text
    # Python sorts a run of accents in quadratic time, so a run that no script has is cut up.
    cuts = [
        at
        for at in range(_STRIDE, len(text), _STRIDE)
        if all(map(unicodedata.combining, text[at - _MOST_MARKS - 1 : at]))
    ]
    parts = pairwise([0, *cuts, len(text)])
    return "".join(unicodedata.normalize("NFC", text[start:end]) for start, end in parts)


# Control characters and direction overrides could repaint a terminal; surrogates cannot be written.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """The text with its control characters spelt out, so that it stays text in a terminal."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def as_text(data: object) -> str:
    """A string as it is, and other data as JSON."""
    return data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)


def shortened(text: str, limit: int) -> str:
    """The start and the end of a long text, and how much lies between."""
    if len(text) <= limit + 40:
        return text
    half = limit // 2
    return f"{text[:half]} [... {len(text) - 2 * half:,} characters not shown ...] {text[-half:]}"
