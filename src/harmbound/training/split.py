"""Candidate rows, safety rows, and the folds of the candidate rows."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from harmbound.certificates.columns import Indices
from harmbound.errors import InputError

FOLDS = 5


class Split(NamedTuple):
    """`candidate` is in shuffled order, and each fold is a run of it."""

    candidate: Indices
    safety: Indices
    folds: list[slice]


def split_rows(rows: int, clusters: Indices | None, safety_size: float, seed: int) -> Split:
    """A seeded, unstratified shuffle of rows, or of whole clusters. It looks at no label, group or feature."""
    units = rows if clusters is None else int(clusters.max()) + 1
    if units < 3:
        noun = "sample" if clusters is None else "cluster"
        raise InputError(
            f"{units} {noun}(s) cannot be split into candidate and safety data. Give at least 3."
        )
    kept = units - min(max(round(units * safety_size), 1), units - 2)
    order = np.random.default_rng(seed).permutation(units)
    edges = np.linspace(0, kept, min(FOLDS, kept) + 1).round().astype(np.intp)
    if clusters is not None:
        places = order[clusters]
        order = np.argsort(places, kind="stable")
        edges = np.searchsorted(places[order], edges)
    folds = [slice(int(start), int(stop)) for start, stop in pairwise(edges)]
    return Split(order[: edges[-1]], np.sort(order[edges[-1] :]), folds)
