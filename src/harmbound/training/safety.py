"""The safety test: fixed-sequence testing along a ladder."""

from collections.abc import Iterable

from harmbound.certificates.columns import Floats
from harmbound.certificates.verdicts import passes
from harmbound.training.task import Task


def last_to_pass(task: Task, rungs: Iterable[Floats]) -> int:
    """Test each rung's outputs in order, at the full delta, and stop at the first that does not pass.

    Returns the index of the last that passed, or 0 if none did. A rung that breaks a constraint can be returned
    only if the first such rung passed its test, which has probability at most delta. Skipping, reordering or
    retrying would lose that.
    """
    chosen = 0
    for index, positive in enumerate(rungs):
        evidence = task.evidence(positive)
        if not all(passes(constraint, evidence, delta) for constraint, delta in task.rules):
            break
        chosen = index
    return chosen
