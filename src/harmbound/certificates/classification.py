"""The measures of a two-class predictor, and which class is positive."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np

from harmbound.certificates.columns import Coded, Floats, Mask, as_column, coded, folded, truth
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
        rows = None if label is None or labels is None else labels == label
        values = np.where(counted, positive, 1.0 - positive)
        measures[name] = Measure(values, 0.0, 1.0, decisions == "hard", rows, label=label)
    return measures


def _loosely(label: object) -> object:
    """1, True and "yes" are one label; so are 0, -1, False and "no"; and so are "Spam" and "spam"."""
    known = truth(label)
    return folded(label) if known is None else known


def _exactly(label: object) -> object:
    return label


def positive_flags(columns: Sequence[Sequence[Any]], pos_label: object, needed: bool) -> list[list[bool]]:
    """Which of each column's distinct labels is positive. Unless that is `needed`, sorting may decide."""
    # Labels that one column tells apart stay apart, so that -1, 0 and 1 never pass for two classes.
    merges = any(len(set(map(_loosely, labels))) < len(labels) for labels in columns)
    key = _exactly if merges else _loosely
    classes = {key(label): label for labels in columns for label in labels}
    conventional = not merges and None not in map(truth, classes.values())
    if len(classes) > 2:
        raise InputError(
            f"Only binary classification is supported. There are {len(classes):,} classes here: "
            f"{listing(map(repr, classes.values()))}. Labels and predictions must use the same two."
        )
    if pos_label is None:
        if needed and not conventional:
            raise InputError(
                f"which label is positive: {listing(classes.values())}? Pass pos_label= (--positive)."
            )
        pos_label = True if conventional else max(classes.values(), key=str)
    elif key(pos_label) not in classes and not (conventional and truth(pos_label) is not None):
        raise InputError(
            f"the positive label {pos_label!r} does not occur. The labels are: {listing(classes.values())}."
        )
    return [[key(label) == key(pos_label) for label in labels] for labels in columns]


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


def _decisions(values: object) -> Coded:
    predicted = coded(values, "y_pred").used()
    for index, level in enumerate(predicted.levels):
        if isinstance(level, float) and not level.is_integer():
            raise InputError(
                f"the prediction in row {int(np.argmax(predicted.codes == index))}, counting from 0, is "
                f"{level:g}, which is no decision. Apply your threshold first; or, if you act at random "
                'with these probabilities, pass decisions="random" (--decisions random).'
            )
    return predicted


def encode(
    y_true: object, y_pred: object, decisions: Decisions, pos_label: object, needed: bool
) -> tuple[Mask | None, Floats]:
    """Labels as True for positive, and predictions as the probability of a positive decision."""
    if decisions == "random":
        chances = _probabilities(y_pred)
        if y_true is None:
            return None, chances
        labels = coded(y_true, "y_true", len(chances)).used()
        return labels.where(positive_flags([labels.levels], pos_label, needed)[0]), chances
    predicted = _decisions(y_pred)
    actual = None if y_true is None else coded(y_true, "y_true", len(predicted.codes)).used()
    decided, true = positive_flags([predicted.levels, actual.levels if actual else []], pos_label, needed)
    return None if actual is None else actual.where(true), predicted.where(decided).astype(float)
