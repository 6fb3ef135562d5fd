"""Logistic regression with a guarantee."""

from dataclasses import replace
from numbers import Real
from typing import Any, ClassVar, Self, get_args

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import _safe_indexing, assert_all_finite, check_array, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from harmbound.certificates.audit import for_decisions, issue
from harmbound.certificates.certificate import Certificate, Training
from harmbound.certificates.classification import RATES, Decisions, needs_positive, positive_flags
from harmbound.certificates.columns import Floats, Indices, Mask, as_column, check_aligned, fingerprint
from harmbound.certificates.evidence import Bound
from harmbound.certificates.groups import Groups
from harmbound.certificates.population import Population, cluster_codes
from harmbound.certificates.rules import Constraints, Deltas, Rule, check_choice, measure_names, rules_of
from harmbound.certificates.samples import group_rows
from harmbound.errors import HarmboundError, InputError, NoSolutionFound
from harmbound.training.design import Matrix, design_of, is_sparse
from harmbound.training.features import TableFeatures
from harmbound.training.inputs import as_input_error, as_rows, seeded, warn_of_proxies
from harmbound.training.ladder import Ladder, Linear, build_ladder
from harmbound.training.safety import last_to_pass
from harmbound.training.split import Split, split_rows
from harmbound.training.task import Task

_NUMERIC: dict[str, Any] = {"accept_sparse": "csr", "dtype": (np.float64, np.float32)}
_NUMERIC_REMEDY = (
    "Features must be finite numbers. preprocessor=hb.TableFeatures() encodes and imputes a frame."
)
_UNSEEN = (
    "Nothing before fit learned from the safety rows (no fitted pipeline step, no search), "
    "and this fit was not picked from several tries."
)


class NotFitted(HarmboundError, NotFittedError):  # type: ignore[misc]
    """The estimator was used before `fit`."""


class SeldonianClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Logistic regression that either meets its constraints, with high confidence, or declines to predict.

    `fit` sets safety rows aside, builds a ladder of models from the rest, and tests them in order. For each
    constraint, the probability of certifying a model that breaks it in the population is at most its `delta`.

    Parameters
    ----------
    constraints
        One constraint or a list, over PR, NR, FPR, FNR, TPR, TNR and ACC.
    delta
        One for all constraints, or one for each.
    bound
        "exact" holds at every sample size. "ttest" needs less data, and is approximate.
    decisions
        "hard" certifies what `predict` returns, and leaves `predict_proba` an uncertified score. With "random",
        `predict` samples from `predict_proba`, and thresholding voids the certificate.
    safety_size
        The share of rows, or of clusters, that is set aside for the safety test.
    preprocessor
        A transformer, cloned and fitted on candidate rows only. Anything that learns from data belongs here.
    pos_label
        The positive class, unless it is 1, True or "yes".
    random_state
        Seeds the split, and any unseeded step of the preprocessor. It has no part in `predict`.

    Attributes
    ----------
    certificate_
        Always set by `fit`. Unless it passed, predicting raises `NoSolutionFound`.
    classes_, coef_, intercept_
        As in scikit-learn: a positive score favours `classes_[1]`. There are weights only for a certified model.
    preprocessor_
        The fitted preprocessor, or None.
    """

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"sensitive_features": True, "clusters": True}

    def __init__(
        self,
        constraints: Constraints,
        *,
        delta: Deltas = 0.05,
        bound: Bound = "exact",
        decisions: Decisions = "hard",
        safety_size: float = 0.3,
        preprocessor: Any = None,
        pos_label: object = None,
        random_state: Any = 0,
    ) -> None:
        self.constraints = constraints
        self.delta = delta
        self.bound = bound
        self.decisions = decisions
        self.safety_size = safety_size
        self.preprocessor = preprocessor
        self.pos_label = pos_label
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.classifier_tags.multi_class = False
        tags.non_deterministic = self.decisions == "random"
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "certificate_")

    def fit(self, X: Any, y: Any, *, sensitive_features: object = None, clusters: object = None) -> Self:
        """Train and test. `sensitive_features` and `clusters` are as in `harmbound.certify`."""
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)  # a refit that fails must not leave the old certificate standing
        rules = self._rules()
        check_aligned(X=X, y=y, sensitive_features=sensitive_features, clusters=clusters)
        X = self._validated(X, reset=True)
        rows = X.shape[0] if hasattr(X, "shape") else len(X)
        y, labels = self._labels(y, rows, rules)
        groups = Groups.of(sensitive_features, rows)
        members = group_rows((rule.constraint for rule in rules), groups, rows)
        task = Task(rules, self.bound, self.decisions, labels, members, cluster_codes(clusters, rows))
        with as_input_error():
            seed = int(check_random_state(self.random_state).randint(2**31))
        split = split_rows(rows, task.clusters, self.safety_size, seed)
        ladder = self._select(X, y, task, groups, split, seed)
        self._test(ladder, self._features(_safe_indexing(X, split.safety)), task, split)
        return self

    def _rules(self) -> list[Rule]:
        check_choice("bound", self.bound, get_args(Bound))
        check_choice("decisions", self.decisions, get_args(Decisions))
        if not (isinstance(self.safety_size, Real) and 0 < self.safety_size < 1):
            raise InputError(f"safety_size is a share between 0 and 1, such as 0.3, not {self.safety_size!r}")
        if not (self.preprocessor is None or hasattr(self.preprocessor, "fit_transform")):
            raise InputError(
                f"the preprocessor must be a scikit-learn transformer, not {self.preprocessor!r}. "
                "Join several with make_pipeline."
            )
        return rules_of(self.constraints, self.delta, RATES)

    def _validated(self, X: Any, reset: bool) -> Any:
        if self.preprocessor is None if reset else self.preprocessor_ is None:
            with as_input_error(_NUMERIC_REMEDY):
                return validate_data(self, X, reset=reset, **_NUMERIC)
        X = as_rows(X, getattr(self, "feature_names_in_", None))
        if reset or not isinstance(self.preprocessor_, TableFeatures):
            with as_input_error():
                validate_data(self, X, reset=reset, skip_check_array=True)
        return X

    def _labels(self, y: Any, rows: int, rules: list[Rule]) -> tuple[NDArray[Any], Mask]:
        if y is None:
            raise InputError("SeldonianClassifier requires y to be passed, but the target y is None")
        column = as_column(y, "y", rows)
        if column.dtype == object or hasattr(getattr(y, "dtype", None), "numpy_dtype"):
            y = np.array(column.tolist())  # so that boxed and nullable numbers stay what they are
        with as_input_error("Give one of two class labels for each row."):
            y = column_or_1d(y, warn=True)
            assert_all_finite(y, input_name="y")
            check_classification_targets(y)
            self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError(f"y has only one class, {self.classes_.tolist()[0]!r}. Training needs two.")
        needed = needs_positive(measure_names(rules), "hard")
        (flags,) = positive_flags([self.classes_.tolist()], self.pos_label, needed)
        self._positive = flags.index(True)
        return y, codes == self._positive

    def _select(self, X: Any, y: NDArray[Any], task: Task, groups: Groups, split: Split, seed: int) -> Ladder:
        """Everything that is learned is learned here, from candidate rows."""
        self.preprocessor_, rows = None, split.candidate
        if self.preprocessor is not None:
            self.preprocessor_ = seeded(self.preprocessor, seed)
            with as_input_error(_NUMERIC_REMEDY):
                X = check_array(
                    self.preprocessor_.fit_transform(_safe_indexing(X, rows), y[rows]), **_NUMERIC
                )
            rows = np.arange(len(rows))
        warn_of_proxies(X, rows, self._names(X.shape[1]), task.rules, groups, split.candidate)
        ratio = self.safety_size / (1 - self.safety_size)
        return build_ladder(design_of(X, rows), split.folds, task.take(split.candidate), ratio)

    def _names(self, count: int) -> list[str]:
        try:
            names = (
                self.feature_names_in_
                if self.preprocessor_ is None
                else self.preprocessor_.get_feature_names_out()
            )
        except (AttributeError, ValueError):
            names = [f"column {index}" for index in range(count)]
        return list(map(str, names))

    def _test(self, ladder: Ladder, features: Matrix, everything: Task, split: Split) -> None:
        task = everything.take(split.safety)
        sign = 1 if self._positive else -1
        rungs = [Linear(sign * rung.coefficients, sign * rung.intercept) for rung in ladder.rungs]
        outputs = [self._chance_positive(rung.scores(features), self.decisions) for rung in rungs]
        index = last_to_pass(task, outputs)
        chosen, positive = rungs[index], outputs[index]
        population = Population(assumptions=(_UNSEEN,))
        certificate = issue(
            task.rules, task.evidence(positive), population, len(positive), task.clusters, self.safety_size
        )
        majority = everything.labels[split.candidate].mean() > 0.5
        training = Training(
            candidate_rows=len(split.candidate),
            rungs=len(rungs),
            rung=index + 1,
            accuracy=float(np.where(task.labels, positive, 1 - positive).mean()),
            unconstrained_accuracy=float(np.mean((ladder.unconstrained.scores(features) > 0) == task.labels)),
            majority_accuracy=float(np.mean(task.labels == majority)),
            model_fingerprint=chosen.fingerprint(),
        )
        certificate = replace(certificate, fingerprint=_rows_fingerprint(features, task), training=training)
        self.certificate_: Certificate = for_decisions(certificate, positive, self.decisions)
        if certificate.passed:
            self.coef_, self.intercept_ = chosen.coefficients[None], np.array([chosen.intercept])

    def _chance_positive(self, scores: Floats, decisions: str | None) -> Floats:
        """The one place where scores become decisions, for the safety test and for `predict` alike."""
        second = (scores > 0).astype(float) if decisions == "hard" else expit(scores)
        return second if self._positive else 1 - second

    def _features(self, X: Any) -> Matrix:
        if self.preprocessor_ is None:
            return X
        with as_input_error():
            return check_array(self.preprocessor_.transform(X), **_NUMERIC)

    def decision_function(self, X: Any) -> Floats:
        """The log-odds score of `classes_[1]`."""
        if not self.__sklearn_is_fitted__():
            raise NotFitted("this SeldonianClassifier is not fitted yet. Call fit first.")
        if not self.certificate_.passed:
            raise NoSolutionFound(_refusal(self.certificate_))
        model = Linear(self.coef_[0], float(self.intercept_[0]))
        return model.scores(self._features(self._validated(X, reset=False)))

    def predict_proba(self, X: Any) -> Floats:
        """A column for each of `classes_`. With hard decisions this is a score, and is not certified."""
        second = expit(self.decision_function(X))
        return np.column_stack([1 - second, second])

    def predict(self, X: Any, *, generator: np.random.Generator | None = None) -> NDArray[Any]:
        """The certified decisions. Random ones use fresh entropy, or else `generator`."""
        if not (generator is None or isinstance(generator, np.random.Generator)):
            raise InputError(
                "generator is a numpy.random.Generator, made once and reused. "
                "A seed for each call would repeat the same draws, and void the certificate."
            )
        chances = self._chance_positive(self.decision_function(X), self.certificate_.decisions)
        if self.certificate_.decisions == "random":
            chances = (np.random.default_rng(generator).random(len(chances)) < chances).astype(float)
        decided: NDArray[Any] = self.classes_[np.where(chances, self._positive, 1 - self._positive)]
        return decided


def _rows_fingerprint(features: Matrix, task: Task) -> str:
    cells = [features.indptr, features.indices, features.data] if is_sparse(features) else [features]
    clusters: list[Indices] = [] if task.clusters is None else [task.clusters]
    return fingerprint([*cells, task.labels, *task.masks, *clusters])


def _refusal(certificate: Certificate) -> str:
    reasons = [f"  {r.constraint}\n    {r.verdict}. {r.reason}" for r in certificate.results if r.reason]
    return "\n".join(["no solution found: no model passed the safety test, so none can predict", *reasons])
