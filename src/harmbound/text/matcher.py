"""Find the lemmas of a word list in single words and in sentences alike."""

from collections import defaultdict
from collections.abc import Iterable

from harmbound.text.words import BREAK, Splitter


class Matcher:
    """Lemmas that fold to the same words are one lemma, which has the categories of them all.

    >>> matcher = Matcher([("fool", "mind"), ("Fool", "insult"), ("fall guy", "insult")], "en")
    >>> matcher.find("A FOOL's fall-guy"), matcher.find("Foolproof in the fall. Guy said so.")
    (('fall guy', 'fool'), ())
    >>> sorted(matcher.categories["fool"])
    ['insult', 'mind']
    """

    def __init__(self, entries: Iterable[tuple[str, str]], language: str, ignore: Iterable[str] = ()) -> None:
        self._split = Splitter(language).split
        ignored = {self.key(word) for word in ignore} | {""}
        spellings: dict[str, set[str]] = defaultdict(set)
        categories: dict[str, set[str]] = defaultdict(set)
        for lemma, category in entries:
            if (key := self.key(lemma)) not in ignored:
                spellings[key].add(lemma)
                categories[key].add(category)
        # Of several spellings, the last in code-point order is in lower case and has its accents.
        self.lemmas = {key: max(spellings[key]) for key in sorted(spellings)}
        self.categories = {lemma: frozenset(categories[key]) for key, lemma in self.lemmas.items()}
        # A phrase is looked for only where its longest word, which is seldom a common one, occurs.
        self._by_anchor: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for key, lemma in self.lemmas.items():
            self._by_anchor[max(key.split(), key=len)].append((f" {key} ", lemma))
        self._anchors = frozenset(self._by_anchor)

    def key(self, lemma: str) -> str:
        """A lemma's folded words; empty if it has none."""
        return " ".join(self._split(lemma)).strip(f" {BREAK}")

    def find(self, text: str) -> tuple[str, ...]:
        """Every lemma in `text`, once each, in alphabetical order."""
        words = self._split(text)
        if self._anchors.isdisjoint(words):
            return ()
        line = f" {' '.join(words)} "
        found = [
            lemma
            for anchor in self._anchors.intersection(words)
            for phrase, lemma in self._by_anchor[anchor]
            if phrase in line
        ]
        found.sort()
        return tuple(found)
