"""How each mean of the constraints responds to the output for each row."""

import numpy as np

from harmbound.certificates.classification import ClassTargets
from harmbound.certificates.columns import Floats
from harmbound.certificates.regression import NumberTargets
from harmbound.training.design import Singles
from harmbound.training.task import Task

_NUDGE = 0.02  # of the labels' spread; wide enough to smooth the kinks and steps of a measure


def class_values(task: Task, targets: ClassTargets) -> Singles:
    """What each mean's measure would be for each decision on each row: (means, classes, rows)."""
    rows, classes = len(targets.stored), range(len(targets.classes.labels))
    values = [[measure.values for measure in task.measures(np.full(rows, number))] for number in classes]
    return np.array(values, dtype=np.float32).transpose(1, 0, 2)


def number_values(
    task: Task, targets: NumberTargets, predictions: Floats, unit: float
) -> tuple[Floats, Floats]:
    """Each mean's measure on each row, and its slope per `unit` of the prediction: both (means, rows)."""
    below, at, above = (
        np.array([measure.values for measure in task.measures((predictions + step).clip(*targets.limits))])
        for step in (-_NUDGE * unit, 0.0, _NUDGE * unit)
    )
    return at, (above - below) / (2 * _NUDGE)


def label_unit(targets: NumberTargets) -> float:
    return float(targets.stored.std()) or 1.0


def effects(task: Task, scores: Floats) -> Floats:
    """The slope of each mean in each row's chance of each later class, or in its standardised prediction."""
    targets = task.targets
    weights = task.weights(targets.outputs(scores))[:, None]
    if isinstance(targets, NumberTargets):
        return weights * number_values(task, targets, scores[:, 0], label_unit(targets))[1][:, None]
    assert isinstance(targets, ClassTargets)
    values = class_values(task, targets)
    return weights * (values[:, 1:] - values[:, :1])
