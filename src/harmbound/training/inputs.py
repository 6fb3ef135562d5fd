"""Checks on what `fit` is given."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from scipy import sparse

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
    spread = np.sqrt(((block * block).mean(axis=0) - block.mean(axis=0) ** 2).clip(min=1e-30))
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
