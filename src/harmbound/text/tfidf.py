"""TF-IDF features whose fitted state is plain data."""

from collections import Counter
from collections.abc import Sequence
from typing import TypedDict

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer

from harmbound.text.tokens import tokenize

_FEWEST_TEXTS = 2
_MOST_WORDS = 20_000


class Tfidf(TypedDict):
    vocabulary: list[str]
    idf: list[float]


def fit_tfidf(texts: Sequence[str]) -> Tfidf:
    """Keep the commonest words of those in at least two texts, with their smoothed inverse frequencies."""
    spread = Counter(word for text in texts for word in set(tokenize(text)))
    repeated = [word for word, count in spread.items() if count >= _FEWEST_TEXTS]
    vocabulary = sorted(sorted(repeated, key=lambda word: (-spread[word], word))[:_MOST_WORDS])
    counts = np.array([spread[word] for word in vocabulary])
    return Tfidf(vocabulary=vocabulary, idf=(np.log((1 + len(texts)) / (1 + counts)) + 1).tolist())


def apply_tfidf(texts: Sequence[str], fitted: Tfidf) -> "sparse.csr_array[np.float64]":
    """Counts times inverse frequencies, each row scaled to unit length."""
    if not fitted["vocabulary"] or not texts:
        return sparse.csr_array((len(texts), len(fitted["vocabulary"])), dtype=np.float64)
    counter = CountVectorizer(analyzer=tokenize, vocabulary=fitted["vocabulary"], dtype=np.float64)
    weights: sparse.csr_array[np.float64] = sparse.csr_array(counter.transform(texts))
    weights.data *= np.array(fitted["idf"])[weights.indices]
    weights.data /= np.repeat(np.sqrt(weights.power(2).sum(axis=1)), np.diff(weights.indptr))
    return weights
