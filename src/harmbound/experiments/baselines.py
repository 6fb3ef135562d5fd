"""The methods that ours is compared with. Each learns from a sample, and gives a chance of a positive decision."""

import importlib.util
import pkgutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import joblib
import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from harmbound.certificates.columns import Floats, Mask
from harmbound.certificates.rules import Rule, measure_names
from harmbound.errors import InputError, SetupError, did_you_mean
from harmbound.training.design import Matrix, is_sparse
from harmbound.training.inputs import seeded

OURS = "harmbound"
_NAMED = ("logistic", "random", "majority", "fairlearn")
_MOMENTS = {
    ("PR",): "DemographicParity",
    ("FPR",): "FalsePositiveRateParity",
    ("TPR",): "TruePositiveRateParity",
    ("ACC",): "ErrorRateParity",
    ("FPR", "TPR"): "EqualizedOdds",
}
_COMPLEMENTS = {"NR": "PR", "TNR": "FPR", "FNR": "TPR"}

Predictor = Callable[[Matrix], Floats]


@dataclass(frozen=True)
class Baseline:
    """`model` is the unfitted estimator, or Fairlearn's constraint; `identity` tells it from any other."""

    name: str
    kind: str
    identity: str
    model: Any = None

    @property
    def learns(self) -> bool:
        return self.kind not in ("random", "majority")

    def fit(self, features: Matrix, labels: Mask, members: Mask, hard: bool, seed: int) -> Predictor:
        """`members` has a column for each group. Fairlearn's and the random classifier give expected decisions."""
        if not self.learns:
            chance = 0.5 if self.kind == "random" else float(labels.mean() > 0.5)
            return lambda rows: np.full(rows.shape[0], chance)
        if self.kind == "fairlearn":
            return _fairlearn(self.model, features, labels, members)
        model = seeded(_logistic(features) if self.kind == "logistic" else self.model, seed)
        model.fit(features, labels.astype(int))
        if hard or not hasattr(model, "predict_proba"):
            return lambda rows: np.asarray(model.predict(rows), dtype=float)
        return lambda rows: np.asarray(model.predict_proba(rows)[:, 1], dtype=float)


def _logistic(features: Matrix) -> Any:
    """TF-IDF, the one source of sparse features, is already scaled."""
    model = LogisticRegression(max_iter=1000)
    return model if is_sparse(features) else make_pipeline(StandardScaler(), model)


def _fairlearn(
    moment: tuple[str, dict[str, Any]], features: Matrix, labels: Mask, members: Mask
) -> Predictor:
    from fairlearn import reductions

    scaler = StandardScaler(with_mean=not is_sparse(features), with_std=not is_sparse(features)).fit(features)

    def scaled(rows: Matrix) -> Matrix:
        return rows.toarray() if is_sparse(rows) else scaler.transform(rows)

    constraint = getattr(reductions, moment[0])(**moment[1])
    reduction = reductions.ExponentiatedGradient(LogisticRegression(max_iter=1000), constraint)
    groups = np.unique(members, axis=0, return_inverse=True)[1]
    reduction.fit(scaled(features), labels.astype(int), sensitive_features=groups)
    mixture = [(weight, reduction.predictors_[i]) for i, weight in reduction.weights_.items() if weight]
    return lambda rows: np.clip(sum(weight * part.predict(scaled(rows)) for weight, part in mixture), 0, 1)


def _moment(options: dict[str, Any], rules: Sequence[Rule]) -> tuple[str, dict[str, Any]]:
    if importlib.util.find_spec("fairlearn") is None:
        raise SetupError("the fairlearn baseline needs Fairlearn. Run: pip install fairlearn")
    from fairlearn import reductions

    measures = tuple(sorted({_COMPLEMENTS.get(name, name) for name in measure_names(rules)}))
    name = str(options.pop("fairlearn", None) or _MOMENTS.get(measures))
    if name not in _MOMENTS.values():
        choices = ", ".join(_MOMENTS.values())
        raise InputError(
            f'name Fairlearn\'s constraint, as in {{fairlearn = "EqualizedOdds"}}. It has: {choices}.'
        )
    _built(getattr(reductions, name), options)
    return name, options


def _built(kind: Callable[..., Any], options: Mapping[str, Any]) -> Any:
    try:
        return kind(**options)
    except (TypeError, ValueError) as error:
        raise InputError(f"cannot make the baseline {kind.__name__}: {error}") from error


def _imported(path: object, options: Mapping[str, Any]) -> Any:
    try:
        kind = pkgutil.resolve_name(str(path))
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"cannot import the baseline {path!r}: {error}. Give it as module.Class.") from error
    if not (isinstance(kind, type) and issubclass(kind, BaseEstimator)):
        raise InputError(f"the baseline {path!r} is not a scikit-learn estimator's class")
    return _built(kind, options)


def _baseline(entry: Any, rules: Sequence[Rule]) -> Baseline:
    if isinstance(entry, str):
        if entry not in _NAMED:
            raise InputError(
                f"unknown baseline {entry!r}. They are: {', '.join(_NAMED)}.{did_you_mean(entry, _NAMED)}"
            )
        if entry != "fairlearn":
            return Baseline(entry, entry, entry)
        entry = {"fairlearn": None}
    options = dict(entry) if isinstance(entry, Mapping) else {"estimator": entry}
    name = options.pop("name", None)
    if "fairlearn" in options:
        moment = _moment(options, rules)
        return Baseline(str(name or "fairlearn"), "fairlearn", repr(moment), moment)
    source = options.pop("estimator", None)
    model = _imported(source, options) if isinstance(source, str) else source
    if not (isinstance(model, BaseEstimator) and is_classifier(model)):
        raise InputError(
            f"the baseline {entry!r} is no classifier. Give a name, a scikit-learn classifier, or "
            '{estimator = "module.Class", ...}.'
        )
    model = model if isinstance(source, str) else _built(seeded(model, None).set_params, options)
    return Baseline(str(name or type(model).__name__), "estimator", joblib.hash(model), model)


def baselines_of(entries: Iterable[Any], rules: Sequence[Rule]) -> list[Baseline]:
    baselines = [_baseline(entry, rules) for entry in entries]
    names = [OURS, *(baseline.name for baseline in baselines)]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise InputError(f'two methods are called {twice!r}. Tell them apart with {{name = "...", ...}}.')
    return baselines
