"""One trial: draw a sample, fit each method on it, and judge what each gives."""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from harmbound.certificates.audit import TRIVIAL_SPREAD
from harmbound.certificates.columns import Floats
from harmbound.certificates.evidence import Bound
from harmbound.certificates.rules import Rule
from harmbound.certificates.samples import group_rows
from harmbound.constraints.arithmetic import evaluate
from harmbound.experiments.baselines import OURS, Baseline
from harmbound.experiments.population import Population
from harmbound.training.classifier import SeldonianClassifier
from harmbound.training.task import Task

Row = dict[str, Any]
SOLVED, UNSOLVED, ERROR = "solved", "no solution", "error"


class Study(NamedTuple):
    """What a worker needs of an experiment."""

    name: str
    population: int
    rules: list[Rule]
    metric: Rule
    bound: Bound
    hard: bool
    safety_size: float
    baselines: dict[str, Baseline]


class Shared(NamedTuple):
    """All that is sent to a worker, once."""

    populations: list[Population]
    studies: dict[str, Study]


class Trial(NamedTuple):
    """`fits` are (experiment, method) pairs. They share the sample, and each baseline is fitted once for all."""

    population: int
    seed: int
    size: int
    number: int
    fits: Sequence[tuple[str, str]]

    def row(self, experiment: str, method: str, status: str, **outcome: object) -> Row:
        return {
            "experiment": experiment,
            "method": method,
            "size": self.size,
            "trial": self.number,
            "status": status,
            **outcome,
        }


class _NoSolution(Exception):
    """Its argument is the reason."""


class _Sample:
    def __init__(self, population: Population, trial: Trial) -> None:
        self.population, self.draw = population, population.draw(trial.seed, trial.size, trial.number)
        self.features, self.judged = population.take(self.draw.rows), population.take(self.draw.judged)
        self.labels = population.labels[self.draw.rows]
        self.groups = population.groups.take(self.draw.rows)
        self._outputs: dict[object, Floats] = {}

    @cached_property
    def matrices(self) -> tuple[Any, Any]:
        """The baselines' features, for training and for judging."""
        if self.population.encoder is None:
            return self.features, self.judged
        encoder = clone(self.population.encoder)
        return encoder.fit_transform(self.features), encoder.transform(self.judged)

    def _require_two_classes(self) -> None:
        if self.labels.all() or not self.labels.any():
            raise _NoSolution("the sample has one class")

    def ours(self, study: Study) -> Floats:
        self._require_two_classes()
        model = SeldonianClassifier(
            [rule.constraint.text for rule in study.rules],
            delta=[rule.delta for rule in study.rules],
            bound=study.bound,
            decisions="hard" if study.hard else "random",
            safety_size=study.safety_size,
            preprocessor=self.population.encoder,
            random_state=self.draw.seed,
        )
        # As categoricals, groups that the sample lacks are empty and not unknown.
        groups = {
            n: pd.Categorical.from_codes(c.codes, pd.Index(c.levels)) for n, c in self.groups.columns.items()
        }
        model.fit(self.features, self.labels, sensitive_features=groups, clusters=self.draw.clusters)
        if not model.certificate_.passed:
            raise _NoSolution(model.certificate_.verdict)
        return (
            model.predict(self.judged).astype(float) if study.hard else model.predict_proba(self.judged)[:, 1]
        )

    def baseline(self, study: Study, baseline: Baseline) -> Floats:
        key = (baseline.identity, study.hard, study.name if baseline.kind == "fairlearn" else None)
        if key not in self._outputs:
            if baseline.learns:
                self._require_two_classes()
            members = group_rows((rule.constraint for rule in study.rules), self.groups, len(self.labels))
            cells = np.column_stack([own.rows for own in members.values()])
            train, judged = self.matrices if baseline.learns else (self.features, self.judged)
            self._outputs[key] = baseline.fit(train, self.labels, cells, study.hard, self.draw.seed)(judged)
        return self._outputs[key]

    def judge(self, study: Study) -> Callable[[Floats], Row]:
        rules, everyone = [*study.rules, study.metric], self.population
        members = group_rows((rule.constraint for rule in rules), everyone.groups, len(everyone.labels))
        task = Task(rules, study.bound, "random", everyone.labels, members, everyone.clusters)
        judged = task if self.draw.judged is None else task.take(self.draw.judged)

        def outcome(positive: Floats) -> Row:
            if not np.isfinite(positive).all():
                raise ValueError("the model's outputs are not all finite")
            rates = judged.evidence(positive).estimates
            excess = float(np.max([evaluate(rule.constraint.excess(), rates) for rule in study.rules]))
            score = evaluate(study.metric.constraint.quantity, rates)
            return {
                "score": round(score, 8) if math.isfinite(score) else None,
                "excess": round(excess, 8) if math.isfinite(excess) else None,
                "violated": not excess <= 1e-12,  # so an undefined value counts against the method
                "trivial": bool(positive.std() < TRIVIAL_SPREAD),
            }

        return outcome


def _rows(shared: Shared, trial: Trial) -> Iterator[Row]:
    sample = _Sample(shared.populations[trial.population], trial)
    judges = {name: sample.judge(shared.studies[name]) for name in {name for name, _ in trial.fits}}
    for name, method in trial.fits:
        study = shared.studies[name]
        try:
            positive = (
                sample.ours(study) if method == OURS else sample.baseline(study, study.baselines[method])
            )
            yield trial.row(name, method, SOLVED, **judges[name](positive))
        except _NoSolution as reason:
            yield trial.row(name, method, UNSOLVED, detail=str(reason))
        except Exception as error:  # a user's estimator can raise anything, and one fit must not end the run
            yield trial.row(name, method, ERROR, detail=f"{type(error).__name__}: {error}")


def run_trial(shared: Shared, trial: Trial) -> list[Row]:
    """A row for each of the trial's fits. Thousands of fits would bury the user in their warnings."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return list(_rows(shared, trial))
