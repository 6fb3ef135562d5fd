"""Cut text into words and sentences, the same way for texts and for a dictionary's entries."""

import re
import unicodedata
from functools import cache, lru_cache

_PLAIN_FORMS = dict.fromkeys("’‘ʼ´`", "'") | {"\u00ad": "", "\ufeff": "", "\u200b": " ", "™": " "}
_ODD_FORM = re.compile(f"[{''.join(_PLAIN_FORMS)}]")

_ABBREVIATIONS = (
    "[a-z]",
    "mr|ms|dr|jr|sr|st|lt|mt|vs",
    "mrs|gov|sen|rep|gen|col|sgt|rev|inc|ltd|jan|feb|aug|oct|nov|dec",
    "prof|capt|corp|dept|sept",
)
_SENTENCE_END = re.compile(
    r"[.!?؟।]"
    + "".join(rf"(?<!(?<![\w'])(?:{group})\.)" for group in _ABBREVIATIONS)
    + r"(?<!\bno\.(?= \d))[\"'”»)\]]*\s|。|\n\r?\n"
)
_ALPHANUMERIC = re.compile(r"[^\W_]")


def fold(text: str) -> str:
    """The form in which text is compared: case-folded, in Unicode's NFKC, with straight apostrophes."""
    if text.isascii():
        return text.lower().replace("`", "'")
    plain = _ODD_FORM.sub(lambda found: _PLAIN_FORMS[found[0]], text)
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", plain).casefold())


@cache
def _marks() -> str:
    """Combining marks, which `\\w` leaves out although many scripts spell their vowels with them."""
    return "".join(mark for mark in map(chr, range(0x300, 0xAC00)) if unicodedata.category(mark)[0] == "M")


@lru_cache(maxsize=16)
def _pattern(is_ascii: bool, symbols: tuple[str, ...]) -> re.Pattern[str]:
    run = "[a-z0-9]+" if is_ascii else rf"[^\W_]+(?:[{_marks()}]+[^\W_]*)*"
    joint = r"'|(?<=\d)[.,:](?=\d)|(?<=\b[a-z])\.(?=[a-z]\b)"
    word = rf"{run}(?:(?=['.,:])(?:{joint}){run})*"
    if not symbols:
        return re.compile(word)
    choices = "|".join(map(re.escape, sorted(symbols, key=len, reverse=True)))
    return re.compile(rf"(?<!\S)(?:{choices})(?![^\s.,!?])|{word}")


def words(folded: str, symbols: tuple[str, ...] = ()) -> list[str]:
    """The tokens of folded text. Each of `symbols`, such as an emoticon, is a token where it stands alone.

    >>> words(fold("Don’t re-run the U.S. tests: 1,200.5 :)"), symbols=(":)",))
    ["don't", 're', 'run', 'the', 'u.s', 'tests', '1,200.5', ':)']
    """
    return _pattern(folded.isascii(), symbols).findall(folded)


def tokenize(text: str) -> list[str]:
    """The tokens of raw text."""
    return words(fold(text))


def count_sentences(folded: str) -> int:
    """The sentences in folded text. An initial or a common abbreviation does not end one.

    >>> count_sentences(fold("Dr. J. Doe paid $1.50. Why? Nobody knows"))
    3
    """
    return sum(1 for piece in _SENTENCE_END.split(folded) if _ALPHANUMERIC.search(piece))


def count_letters(token: str) -> int:
    """The letters in a token, leaving out digits and apostrophes."""
    return len(token) if token.isalpha() else sum(map(str.isalpha, token))
