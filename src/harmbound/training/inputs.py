"""Checks on what `fit` is given."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone

from harmbound.certificates.columns import Indices, Mask
from harmbound.certificates.groups import Groups
from harmbound.certificates.rules import Rule
from harmbound.errors import HarmboundError, HarmboundWarning, InputError, listing
from harmbound.training.design import Matrix, is_sparse

_ROWS_COMPARED = 1000
_FEWEST_MEMBERS = 10
_ALIKE = 0.99


class InputTypeError(InputError, TypeError):
    """An input is of the wrong type. scikit-learn's callers expect a TypeError."""


@contextmanager
def as_input_error(remedy: str = "") -> Iterator[None]:
    """Re-raise scikit-learn's complaints about an input as ours."""
    try:
        yield
    except HarmboundError:
        raise
    except (ValueError, TypeError) as error:
        kind = InputError if isinstance(error, ValueError) else InputTypeError
        cause = str(error).split("\n", 1)[0] if "NaN" in str(error) else str(error)
        raise kind(f"{cause}\n  {remedy}" if remedy else cause) from error


def as_rows(table: Any, names: Sequence[str] | None) -> Any:
    """A preprocessor's input in a form whose rows can be picked; a frame with just `names`, if it has them."""
    if is_sparse(table):
        return table.tocsr()
    with as_input_error():
        frame = nw.from_native(pd.DataFrame(table) if isinstance(table, dict) else table, pass_through=True)
    frame = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
    if not isinstance(frame, nw.DataFrame):
        return table
    if names is not None and set(names) <= set(frame.columns):
        frame = frame.select(list(names))
    return frame.to_native()


def seeded(estimator: Any, seed: int | None) -> Any:
    """An unfitted copy, with `seed` wherever it has none of its own."""
    with as_input_error("Give a scikit-learn transformer or estimator."):
        copy = clone(estimator)
    unseeded = [k for k, v in copy.get_params().items() if k.split("__")[-1] == "random_state" and v is None]
    return copy.set_params(**dict.fromkeys(unseeded, seed))


def _sensitive_masks(rules: Sequence[Rule], groups: Groups) -> dict[str, Mask]:
    named = {
        str(group): groups.mask(group, rule.constraint.text)
        for rule in rules
        for mean in rule.constraint.means
        for group in mean.groups
    }
    pairs = {name: c.codes == 0 for name, c in groups.columns.items() if len(c.levels) == 2}
    return {**pairs, **named}


def warn_of_proxies(
    matrix: Matrix, rows: Indices, names: Sequence[str], rules: Sequence[Rule], groups: Groups, among: Indices
) -> None:
    """Warn of features that all but equal a sensitive column. `rows` of `matrix` are `among` of `groups`."""
    masks = _sensitive_masks(rules, groups.take(among[:_ROWS_COMPARED]))
    masks = {name: m for name, m in masks.items() if min(m.sum(), (~m).sum()) >= _FEWEST_MEMBERS}
    if not masks:
        return
    block = matrix[rows[:_ROWS_COMPARED]].astype(float)
    block = sparse.csr_array(block) if is_sparse(block) else block - block[0]
    squares = (block * block).mean(axis=0)
    spread = np.sqrt((squares - block.mean(axis=0) ** 2).clip(min=1e-12 * squares + 1e-30))
    found = []
    for name, mask in masks.items():
        correlation = (mask - mask.mean()) @ block / (len(mask) * mask.std() * spread)
        found += [
            f"{names[i]!r} matches {name!r}" for i in np.flatnonzero(np.abs(correlation) > _ALIKE).tolist()
        ]
    if found:
        warnings.warn(
            f"a feature reproduces a sensitive column: {listing(found)}. The certificate still holds, but the "
            "model can treat the groups differently. Remove the feature if that is not allowed.",
            HarmboundWarning,
            stacklevel=4,
        )
