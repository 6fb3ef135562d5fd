"""An experiment's table, and the samples that its trials draw from it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils import _safe_indexing

from harmbound.certificates.classification import positive_flags
from harmbound.certificates.columns import Indices, Mask, coded, fingerprint
from harmbound.certificates.groups import Groups
from harmbound.certificates.population import cluster_codes
from harmbound.data.liar import load_liar
from harmbound.data.tables import read_table
from harmbound.errors import InputError, did_you_mean, listing
from harmbound.experiments.spec import LIAR, Experiment
from harmbound.training.design import is_sparse
from harmbound.training.features import TableFeatures
from harmbound.training.tabular import spelled_labels, training_frame

_SHARED = (
    "label",
    "sensitive",
    "cluster",
    "positive",
    "text",
    "text_features",
    "drop",
    "judge",
    "held_out_size",
)


class Draw(NamedTuple):
    """The rows to train on, with their clusters, and the rows to judge on (None for all)."""

    rows: Indices
    clusters: Indices | None
    judged: Indices | None
    seed: int


@dataclass(frozen=True)
class Population:
    """When the table is the population, `features` is one fixed encoding of it, which no sample affects.

    When rows are held out, `features` is the raw frame, and every fit learns its own `encoder`.
    """

    features: Any
    encoder: TableFeatures | None
    labels: Mask
    groups: Groups
    clusters: Indices | None
    held_out: int
    fingerprint: str

    @property
    def units(self) -> int:
        return len(self.labels) if self.clusters is None else int(self.clusters.max()) + 1

    def sizes(self, experiment: Experiment) -> list[int]:
        """The experiment's sizes as counts of units."""
        most = self.units - self.held_out
        sizes = {
            max(3, round(size * most)) if isinstance(size, float) else int(size) for size in experiment.sizes
        }
        if self.held_out and max(sizes) > most:
            raise InputError(
                f"{experiment.name}: only {most:,} units are left once some are held out, not {max(sizes):,}. "
                "Give sizes as shares, where 1.0 is all of them."
            )
        return sorted(sizes)

    def take(self, rows: Indices | None) -> Any:
        return self.features if rows is None else _safe_indexing(self.features, rows)

    def draw(self, seed: int, size: int, trial: int) -> Draw:
        """Depends on these three numbers alone, so not on the machine, the order or the other experiments."""
        generator = np.random.default_rng([seed, size, trial])
        fit_seed = int(generator.integers(2**31))
        if not self.held_out:
            return Draw(*self._rows(generator.integers(self.units, size=size)), None, fit_seed)
        order = generator.permutation(self.units)
        return Draw(*self._rows(order[:size]), self._rows(order[-self.held_out :])[0], fit_seed)

    def _rows(self, units: Indices) -> tuple[Indices, Indices | None]:
        """A cluster that is drawn twice is two clusters."""
        if self.clusters is None:
            return units, None
        sizes = np.bincount(self.clusters)
        members = np.split(np.argsort(self.clusters, kind="stable"), sizes.cumsum()[:-1])
        return np.concatenate([members[unit] for unit in units]), np.repeat(
            np.arange(len(units)), sizes[units]
        )


def sharing_key(experiment: Experiment) -> tuple[object, ...]:
    """Experiments with the same key have the same population."""
    source = id(experiment.data) if isinstance(experiment.data, pd.DataFrame) else str(experiment.data)
    return (source, *(repr(getattr(experiment, name)) for name in _SHARED))


def _columns(experiment: Experiment) -> tuple[pd.DataFrame, list[str], dict[str, Any]]:
    """The features, which of them are text, and the label, sensitive and cluster columns."""
    special = [experiment.label, *experiment.sensitive, *([experiment.cluster] if experiment.cluster else [])]
    source = load_liar() if isinstance(experiment.data, str) and experiment.data == LIAR else experiment.data
    if isinstance(source, pd.DataFrame):
        for name in (*special, *experiment.drop):
            if name not in source:
                choices = f"It has: {listing(source)}.{did_you_mean(name, source)}"
                raise InputError(f"{experiment.name}: the data have no column {name!r}. {choices}")
        features = source.drop(columns=[*special, *experiment.drop])
        return features, list(experiment.text), {name: source[name] for name in special}
    table = read_table(source)
    text = [table.column(name) for name in experiment.text]
    features = training_frame(table, text, {table.column(name) for name in (*special, *experiment.drop)})
    columns = {name: table.labels(name) for name in special}
    return features, text, {**columns, experiment.label: spelled_labels(table, experiment.label)}


def population_of(experiment: Experiment) -> Population:
    frame, text, columns = _columns(experiment)
    classes = coded(columns[experiment.label], f"the label {experiment.label!r}")
    if len(classes.levels) < 2:
        raise InputError(f"{experiment.name}: the label {experiment.label!r} needs two classes")
    labels = classes.where(positive_flags([classes.levels], experiment.positive, needed=True)[0])
    groups = Groups.of({name: columns[name] for name in experiment.sensitive})
    clusters = cluster_codes(columns[experiment.cluster] if experiment.cluster else None, len(labels))
    encoder = TableFeatures(text=text, text_features=experiment.text_features)
    matrix = encoder.fit_transform(frame)
    cells = [matrix.indices, matrix.data] if is_sparse(matrix) else [matrix]
    # Single precision keeps the last bits of arithmetic, which can differ between machines, out of the hash.
    hashed = [labels, *(c.astype(np.float32) for c in cells), *(c.codes for c in groups.columns.values())]
    digest = fingerprint(hashed if clusters is None else [*hashed, clusters])
    if experiment.judge == "population":
        return Population(matrix, None, labels, groups, clusters, 0, digest)
    units = len(labels) if clusters is None else int(clusters.max()) + 1
    return Population(
        frame, encoder, labels, groups, clusters, max(1, round(units * experiment.held_out_size)), digest
    )
