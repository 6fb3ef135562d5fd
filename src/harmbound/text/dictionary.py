"""A dictionary of word categories, held as plain data so that any model file can store it."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TypedDict

from harmbound.text.tokens import fold, words

NUMERAL = "<numeral>"

_CONTEXT = re.compile(r"(?<!\S)\((#?\w[^()]*)\)(?!\S)")
_CATEGORY = re.compile(r"#\d+")
_JOINER = re.compile(r"(?<=[\w*])[-_‐–](?=[\w*])")


class Dictionary(TypedDict):
    """Each entry maps to one of `sets`, a list of positions in `categories`.

    `words` holds whole words and `stem*`; `patterns` holds words with a `*` elsewhere. A phrase is its words
    joined by spaces, where `(word)` must be present but is not counted, and `(#3)` is any word of the
    category at position 3. `symbols` are the words, such as emoticons, that the tokenizer would not keep.
    """

    categories: list[str]
    sets: list[list[int]]
    words: dict[str, int]
    patterns: dict[str, int]
    phrases: dict[str, int]
    symbols: list[str]


def entry_key(term: str) -> str:
    """A term as it is stored: folded, and cut into words where a text would be.

    >>> entry_key("(did not)  Well-Wish*")
    '(did) (not) well wish*'
    """
    if term.isascii() and term.removesuffix("*").isalpha():
        return term.lower()
    spaced = _JOINER.sub(" ", fold(term))
    spread = _CONTEXT.sub(_bracket_each, spaced)
    return " ".join(_without_edge_marks(part) for part in spread.split())


def _bracket_each(context: re.Match[str]) -> str:
    return " ".join(f"({_without_edge_marks(word)})" for word in context[1].split())


def _without_edge_marks(part: str) -> str:
    """The tokenizer drops the marks around `mr.` and `'cause`, so an entry must too."""
    bare = part.strip("'").rstrip(".")
    return bare if _is_word(bare) else part


def _is_word(part: str) -> bool:
    filled = part.replace("*", "x")
    return filled.isalnum() or words(filled) == [filled]


def is_context(part: str) -> bool:
    """Whether this part of a phrase is a condition, and not one of the words counted."""
    return _CONTEXT.fullmatch(part) is not None


def without_brackets(part: str) -> str:
    """What a part of a phrase has to match, whether or not it is counted."""
    return part[1:-1] if is_context(part) else part


def build(categories: Sequence[str], entries: Mapping[str, Iterable[int]]) -> Dictionary:
    """A dictionary from `entry_key`s and the positions of their categories."""
    built = Dictionary(categories=list(categories), sets=[], words={}, patterns={}, phrases={}, symbols=[])
    sets: dict[frozenset[int], int] = {frozenset(): 0}
    symbols: set[str] = set()
    for key, members in entries.items():
        number = sets.setdefault(frozenset(members), len(sets))
        if " " in key:
            built["phrases"][key] = number
        elif "*" in key[:-1] and _is_word(key):
            built["patterns"][key] = number
        else:
            built["words"][key] = number
        parts = map(without_brackets, key.split()) if " " in key else [key]
        symbols.update(part for part in parts if not _is_word(part) and not _CATEGORY.fullmatch(part))
    built["sets"] = [sorted(members) for members in sets]
    built["symbols"] = sorted(symbol.removesuffix("*") for symbol in symbols - {NUMERAL})
    return built


def check_references(dictionary: Dictionary) -> None:
    """Raise ValueError if a stored dictionary refers to a set that it lacks."""
    used = {*dictionary["words"].values(), *dictionary["patterns"].values(), *dictionary["phrases"].values()}
    if not used <= set(range(len(dictionary["sets"]))):
        raise ValueError("a dictionary entry refers to categories that are not there")


def covering(token: str) -> list[str]:
    """The `stem*` entries that would match a token, longest first."""
    return [token[:end] + "*" for end in range(min(len(token), 64), 0, -1)]
