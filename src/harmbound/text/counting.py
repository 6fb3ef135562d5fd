"""Count a dictionary's categories in texts, looking each distinct token up once."""

import fnmatch
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from harmbound.text.dictionary import NUMERAL, Dictionary, covering, is_context, without_brackets
from harmbound.text.tokens import count_letters, count_sentences, fold, words

SUMMARIES = ("words_per_sentence", "long_words", "word_count")
_LONG_WORD = 6
_TEXTS_AT_ONCE = 20_000

Indices = NDArray[np.intp]


@dataclass
class _Node:
    """A step in the tree of phrases. An ending is (first word counted, words counted, category set)."""

    children: dict[str, "_Node"] = field(default_factory=dict)
    endings: list[tuple[int, int, int]] = field(default_factory=list)


class _Vocabulary(dict[str, int]):
    """Numbers tokens as they come, and notes what the dictionary says of each."""

    def __init__(self, dictionary: Dictionary) -> None:
        self.dictionary = dictionary
        self.phrases = _Node()
        self.phrase_parts: set[str] = set()
        for phrase, number in dictionary["phrases"].items():
            self._add_phrase(phrase.split(), number)
        by_length = sorted(dictionary["patterns"].items(), key=lambda item: -len(item[0]))
        self.patterns = [(_glob(pattern), number) for pattern, number in by_length]
        globs = sorted(part for part in self.phrase_parts if "*" in part[:-1] or part == "*")
        self.part_patterns = [(_glob(part), part) for part in globs]
        self.has_category_parts = any(part[0] == "#" for part in self.phrase_parts)
        self.sets: list[int] = []
        self.is_long: list[bool] = []
        self.parts: list[list[str]] = []

    def _add_phrase(self, parts: list[str], number: int) -> None:
        node = self.phrases
        for part in parts:
            bare = without_brackets(part)
            self.phrase_parts.add(bare)
            node = node.children.setdefault(bare, _Node())
        counted = [place for place, part in enumerate(parts) if not is_context(part)]
        node.endings.append((counted[0], counted[-1] - counted[0] + 1, number))

    def __missing__(self, token: str) -> int:
        owner = token.removesuffix("'s")
        keys = [token, *covering(token)] if owner == token else [token, owner, *covering(token)]
        number = self._look_up(token, keys)
        self.sets.append(number)
        self.is_long.append(count_letters(token) >= _LONG_WORD)
        self.parts.append(self._parts(token, keys, number))
        self[token] = len(self)
        return self[token]

    def _look_up(self, token: str, keys: list[str]) -> int:
        entries = self.dictionary["words"]
        for key in filter(entries.__contains__, keys):
            return entries[key]
        for pattern, number in self.patterns:
            if pattern.fullmatch(token):
                return number
        return entries.get(NUMERAL, 0) if token[0].isdigit() else 0

    def _parts(self, token: str, keys: list[str], number: int) -> list[str]:
        """The parts of phrases that this token can stand for, the most specific first."""
        if self.part_patterns:
            keys = keys + [part for pattern, part in self.part_patterns if pattern.fullmatch(token)]
        if self.has_category_parts:
            keys = keys + [f"#{position}" for position in self.dictionary["sets"][number]]
        return list(filter(self.phrase_parts.__contains__, keys))


def _glob(pattern: str) -> re.Pattern[str]:
    """Only `*` is special."""
    return re.compile(fnmatch.translate(re.sub(r"[?\[]", r"[\g<0>]", pattern)))


def measure(texts: Sequence[str], dictionary: Dictionary) -> NDArray[np.float64]:
    """A row for each text: the share of its tokens in each category, then `SUMMARIES`."""
    vocabulary = _Vocabulary(dictionary)
    membership = np.zeros((len(dictionary["sets"]), len(dictionary["categories"])))
    for number, members in enumerate(dictionary["sets"]):
        membership[number, members] = 1
    features = np.empty((len(texts), membership.shape[1] + len(SUMMARIES)))
    for start in range(0, len(texts), _TEXTS_AT_ONCE):
        rows = slice(start, start + _TEXTS_AT_ONCE)
        features[rows] = _measure_some([fold(text) for text in texts[rows]], vocabulary, membership)
    return features


def _measure_some(
    folded: list[str], vocabulary: _Vocabulary, membership: NDArray[np.float64]
) -> NDArray[np.float64]:
    symbols = tuple(vocabulary.dictionary["symbols"])
    cut = [words(text, symbols) for text in folded]
    lengths = np.fromiter(map(len, cut), np.intp)
    tokens = np.fromiter(map(vocabulary.__getitem__, chain.from_iterable(cut)), np.intp)
    owners = np.repeat(np.arange(len(cut)), lengths)
    sets = np.array(vocabulary.sets, np.intp)[tokens]
    _apply_phrases(sets, tokens, owners, vocabulary)
    by_set = sparse.coo_array((np.ones(len(sets)), (owners, sets)), shape=(len(cut), len(membership)))
    long_words = np.bincount(owners[np.array(vocabulary.is_long, bool)[tokens]], minlength=len(cut))
    sentences = np.maximum(np.fromiter(map(count_sentences, folded), np.intp), 1)
    total = np.maximum(lengths, 1)
    shares = (by_set.tocsr() @ membership) / total[:, None]
    return np.column_stack([shares, lengths / sentences, long_words / total, lengths])


def _apply_phrases(sets: Indices, tokens: Indices, owners: Indices, vocabulary: _Vocabulary) -> None:
    """Give a phrase's words its categories. Of phrases that overlap, the first and then the longest wins."""
    free = 0
    for start, _, _, count, number in sorted(_find_phrases(tokens, owners, vocabulary)):
        if start >= free:
            free = start + count
            sets[start:free] = number


def _find_phrases(
    tokens: Indices, owners: Indices, vocabulary: _Vocabulary
) -> Iterator[tuple[int, int, int, int, int]]:
    """Yield (first token counted, minus the phrase's length, order found, tokens counted, category set)."""
    parts, root = vocabulary.parts, vocabulary.phrases
    opens = np.array([bool(own) and any(part in root.children for part in own) for own in parts], bool)
    belongs = np.array(list(map(bool, parts)), bool)
    continues = np.append(belongs[tokens[1:]] & (owners[1:] == owners[:-1]), False)
    token_list, continue_list = tokens.tolist(), continues.tolist()
    for start in np.flatnonzero(opens[tokens] & continues).tolist():
        nodes, place = [root], start
        while nodes:
            own = parts[token_list[place]]
            nodes = [node.children[part] for node in nodes for part in own if part in node.children]
            for order, node in enumerate(nodes):
                for first, count, number in node.endings:
                    yield start + first, start - place, order, count, number
            if not continue_list[place]:
                break
            place += 1
