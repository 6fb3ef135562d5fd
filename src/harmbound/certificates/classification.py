"""The measures of a two-class predictor, and which class is positive."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np

from harmbound.certificates.columns import Floats, Mask, as_column, coded, folded, truth
from harmbound.certificates.measures import Measure
from harmbound.errors import InputError, listing

Decisions = Literal["hard", "random"]

# name: (the label of the rows that it covers, or None for all; the decision that it counts, or None if correct)
RATES: dict[str, tuple[bool | None, bool | None]] = {
    "PR": (None, True),
    "NR": (None, False),
    "FPR": (False, True),
    "FNR": (True, False),
    "TPR": (True, True),
    "TNR": (False, False),
    "ACC": (None, None),
}


def rate_measures(
    names: Iterable[str], labels: Mask | None, positive: Floats, decisions: Decisions
) -> dict[str, Measure]:
    """The named measures, from each row's label and its probability (0 or 1 if hard) of a positive decision."""
    measures = {}
    for name in names:
        label, decision = RATES[name]
        if labels is None and (label is not None or decision is None):
            raise InputError(f"{name} needs the true labels. Pass y_true= (--label).")
        counted: Any = labels if decision is None else decision
        rows = None if label is None else labels == label
        values = np.where(counted, positive, 1.0 - positive)
        measures[name] = Measure(values, 0.0, 1.0, decisions == "hard", rows)
    return measures


def _key(label: object) -> object:
    """1, True and "yes" are one label. 0 and -1 are two, so that three classes never pass for two."""
    known = truth(label)
    return folded(label) if known is None or folded(label) == "-1" else known


def positive_class(labels: Sequence[Any], pos_label: object, needed: bool) -> object:
    """The key of the positive class. Unless it is `needed`, an unnamed one is chosen by sorting."""
    keys = {_key(label): label for label in labels}
    if keys.keys() == {True, False, "-1"} or len(keys) > 2:
        raise InputError(
            f"Only binary classification is supported, but there are {len(keys):,} classes: "
            f"{listing(keys.values())}. Labels and predictions must use the same two."
        )
    if pos_label is not None:
        known = None not in map(truth, [pos_label, *labels])
        if _key(pos_label) not in keys and (len(keys) == 2 or not known):
            raise InputError(
                f"the positive label {pos_label!r} does not occur. The labels are: {listing(labels)}."
            )
        return _key(pos_label)
    if keys.keys() <= {True, False} or keys.keys() <= {True, "-1"}:
        return True
    if needed:
        raise InputError(f"which label is positive: {listing(keys.values())}? Pass pos_label= (--positive).")
    return _key(max(labels, key=folded))


def is_positive(labels: Iterable[Any], positive: object) -> list[bool]:
    return [_key(label) == positive for label in labels]


def needs_positive(names: Iterable[str], decisions: Decisions) -> bool:
    """Only the accuracy of hard decisions is the same whichever class is positive."""
    return decisions == "random" or any(name != "ACC" for name in names)


def _probabilities(values: object) -> Floats:
    column = as_column(values, "y_pred")
    try:
        numbers = column.astype(float)
    except (TypeError, ValueError):
        raise InputError(
            "with random decisions, predictions are probabilities. These are not numbers."
        ) from None
    outside = np.flatnonzero((numbers < 0) | (numbers > 1))
    if len(outside):
        raise InputError(
            f"the prediction in row {outside[0]}, counting from 0, is {numbers[outside[0]]:g}. "
            "With random decisions, give the probability of the positive class, from 0 to 1."
        )
    return numbers


def encode(
    y_true: object, y_pred: object, decisions: Decisions, pos_label: object, needed: bool
) -> tuple[Mask | None, Floats]:
    """Labels as True for positive, and predictions as the probability of a positive decision."""
    if decisions == "random":
        chances = _probabilities(y_pred)
        if y_true is None:
            return None, chances
        labels = coded(y_true, "y_true", len(chances))
        return labels.where(
            is_positive(labels.levels, positive_class(labels.levels, pos_label, True))
        ), chances
    predicted = coded(y_pred, "y_pred")
    actual = None if y_true is None else coded(y_true, "y_true", len(predicted.codes))
    for index, level in enumerate(predicted.levels):
        if isinstance(level, float) and not level.is_integer():
            raise InputError(
                f"the prediction in row {int(np.argmax(predicted.codes == index))}, counting from 0, is "
                f"{level:g}, which is no decision. Apply your threshold first; or, if you act at random "
                'with these probabilities, pass decisions="random" (--decisions random).'
            )
    positive = positive_class([*(actual.levels if actual else []), *predicted.levels], pos_label, needed)
    decided = predicted.where(is_positive(predicted.levels, positive)).astype(float)
    return None if actual is None else actual.where(is_positive(actual.levels, positive)), decided
