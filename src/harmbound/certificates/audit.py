"""From data to a certificate: `certify` for classifiers, and `certify_measures` for every other job."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import get_args

import numpy as np

from harmbound.certificates.certificate import Certificate
from harmbound.certificates.classification import RATES, Decisions, encode, needs_positive, rate_measures
from harmbound.certificates.columns import Floats, Indices, check_aligned, fingerprint
from harmbound.certificates.evidence import Bound, Evidence
from harmbound.certificates.groups import Groups
from harmbound.certificates.measures import Measure
from harmbound.certificates.population import Population, cluster_codes
from harmbound.certificates.rules import Constraints, Deltas, Rule, check_choice, measure_names, rules_of
from harmbound.certificates.samples import group_rows, samples_of
from harmbound.certificates.verdicts import TestedRows, judge, judge_census
from harmbound.constraints.claims import compile_claim
from harmbound.errors import InputError

TRIVIAL_SPREAD = 0.01
_ROWS = Population()
_DECISIONS = {
    "hard": "The decisions are used as they are. Scores, and other thresholds, are not certified.",
    "random": "Each decision is drawn afresh with the model's probability. Thresholding voids the certificate.",
}


def _assumptions(evidence: Evidence, population: Population, clustered: bool) -> Iterator[str]:
    unit = population.unit
    if population.sampling == "iid":
        yield f"The {unit}s are independent draws from the population. Nothing is claimed for shifted data."
    if population.sampling == "fixed":
        yield f"Each {unit} was drawn independently. Nothing is claimed for other inputs or settings."
    if clustered:
        yield f"A group's rate is the mean of its within-{unit} rates, over the {unit}s that contain it."
    if population.sampling != "census" and evidence.bound == "ttest":
        yield "Approximate: sample means are close to normal, which small groups and rare events are not."
    yield from population.assumptions


def issue(
    rules: Sequence[Rule],
    evidence: Evidence,
    population: Population,
    rows: int,
    clusters: Indices | None,
    safety_size: float | None = None,
) -> Certificate:
    """Judge every rule, and record what the verdicts rest on. `safety_size` is given for a safety test."""
    tested_rows = TestedRows(rows, safety_size)
    census = population.sampling == "census"
    if clusters is not None and population.unit == "row":
        population = replace(population, unit="cluster")
    tested = (a for sample in evidence.samples.values() for a in (sample.covers, sample.lows, sample.highs))
    return Certificate(
        results=tuple(
            judge_census(constraint, evidence)
            if census
            else judge(Rule(constraint, delta), evidence, tested_rows)
            for constraint, delta in rules
        ),
        population=population.description,
        unit=population.unit,
        sampling=population.sampling,
        rows=rows,
        units=rows if clusters is None else len(np.unique(clusters)),
        approximate=evidence.bound == "ttest" and not census,
        assumptions=tuple(_assumptions(evidence, population, clusters is not None)),
        fingerprint=fingerprint(tested),
    )


def for_decisions(certificate: Certificate, positive: Floats, decisions: Decisions) -> Certificate:
    """Add to a classifier's certificate what was certified, and whether the classifier is trivial."""
    return replace(
        certificate,
        decisions=decisions,
        trivial=bool(positive.std() < TRIVIAL_SPREAD),
        assumptions=(*certificate.assumptions, _DECISIONS[decisions]),
    )


def check_constraints(
    constraints: Constraints, measure_names: Collection[str], groups: object = None
) -> None:
    """Raise now, before long work, for bad syntax, an unknown measure or an unknown group."""
    known = Groups.of(groups)
    for constraint, _ in rules_of(constraints, 0.05, measure_names):
        compile_claim(constraint.excess(), dict.fromkeys(constraint.means, (0.0, math.inf)))
        for group in (group for mean in constraint.means for group in mean.groups):
            known.mask(group, constraint.text)


def certify_measures(
    constraints: Constraints,
    measures: Mapping[str, Measure],
    *,
    groups: object = None,
    clusters: object = None,
    delta: Deltas = 0.05,
    bound: Bound = "exact",
    population: Population = _ROWS,
) -> Certificate:
    """Certify constraints over any measures of the same rows."""
    check_choice("bound", bound, get_args(Bound))
    rules = rules_of(constraints, delta, measures)
    rows = len(next(iter(measures.values())).values)
    if not rows:
        raise InputError("there are no rows to certify. Check that the data were read.")
    for name in measure_names(rules):
        measures[name].check(name, rows)
        bounded = math.isfinite(measures[name].high - measures[name].low)
        if bound == "exact" and population.sampling != "census" and not bounded:
            raise InputError(
                f'{name} has no finite range. Clip it at a declared limit, or use bound="ttest".'
            )
    members = group_rows((rule.constraint for rule in rules), Groups.of(groups, rows), rows)
    codes = cluster_codes(clusters, rows)
    evidence = Evidence(samples_of(measures, members, codes), bound, population.sampling == "iid")
    return issue(rules, evidence, population, rows, codes)


def certify(
    constraints: Constraints,
    *,
    y_pred: object,
    y_true: object = None,
    sensitive_features: object = None,
    delta: Deltas = 0.05,
    bound: Bound = "exact",
    decisions: Decisions = "hard",
    clusters: object = None,
    pos_label: object = None,
) -> Certificate:
    """Test a classifier's predictions against constraints, on rows that played no part in making it.

    A constraint that is false for the population passes with probability at most its `delta`.

    Parameters
    ----------
    constraints
        One constraint or a list, over PR, NR, FPR, FNR, TPR, TNR and ACC.
    y_pred
        The decisions; or, with `decisions="random"`, the probability of the positive class.
    y_true
        The labels, where a measure needs them.
    sensitive_features
        A frame, a dict of columns or one column. Rows are matched by position, not by index.
    delta
        One for all constraints, or one for each.
    bound
        "exact" holds at every sample size. "ttest" is narrower, and approximate.
    decisions
        "hard", or "random" if each decision is drawn with the probability in `y_pred`.
    clusters
        One value a row. Rows that share a value may depend on each other, and count as one unit.
    pos_label
        The positive class, unless it is 1, True or "yes".

    >>> certify("ACC >= 0.8", y_true=[1, 0] * 50, y_pred=[1, 0] * 48 + [0, 1] * 2).verdict
    'pass'
    """
    check_choice("decisions", decisions, get_args(Decisions))
    check_aligned(y_pred=y_pred, y_true=y_true, sensitive_features=sensitive_features, clusters=clusters)
    names = measure_names(rules_of(constraints, delta, RATES))
    labels, positive = encode(y_true, y_pred, decisions, pos_label, needs_positive(names, decisions))
    unseen = "These rows played no part in making or choosing the model or the constraints."
    certificate = certify_measures(
        constraints,
        rate_measures(names, labels, positive, decisions),
        groups=sensitive_features,
        clusters=clusters,
        delta=delta,
        bound=bound,
        population=Population(assumptions=(unseen,)),
    )
    return for_decisions(certificate, positive, decisions)
