"""What is asked of a classifier, on some rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from harmbound.certificates.classification import Decisions, rate_measures
from harmbound.certificates.columns import Floats, Indices, Mask
from harmbound.certificates.evidence import Bound, Evidence
from harmbound.certificates.rules import Rule, measure_names
from harmbound.certificates.samples import Members, samples_of
from harmbound.constraints.tree import Mean


@dataclass(frozen=True)
class Task:
    """`labels` is True for the positive class, and `members` marks the rows in each mean's groups."""

    rules: Sequence[Rule]
    bound: Bound
    decisions: Decisions
    labels: Mask
    members: Mapping[Mean, Members]
    clusters: Indices | None

    @property
    def masks(self) -> list[Mask]:
        return [members.rows for members in self.members.values()]

    def take(self, rows: Indices) -> "Task":
        members = {mean: Members(own.rows[rows], own.levels) for mean, own in self.members.items()}
        clusters = None if self.clusters is None else np.unique(self.clusters[rows], return_inverse=True)[1]
        return Task(self.rules, self.bound, self.decisions, self.labels[rows], members, clusters)

    def evidence(self, positive: Floats) -> Evidence:
        """What the tests see of a model that decides for the positive class with these probabilities."""
        measures = rate_measures(measure_names(self.rules), self.labels, positive, self.decisions)
        return Evidence(samples_of(measures, self.members, self.clusters), self.bound)
