"""One constraint's verdict, with its bound and the reason for anything but a pass."""

import math
import warnings
from collections.abc import Callable
from typing import NamedTuple

from harmbound.certificates.certificate import ConstraintResult, Rate, Verdict
from harmbound.certificates.evidence import Evidence, Method
from harmbound.certificates.forecast import rounded_up, rows_needed
from harmbound.certificates.rules import Rule
from harmbound.constraints.arithmetic import enclose, evaluate
from harmbound.constraints.claims import Contrast, compile_claim, pieces
from harmbound.constraints.tree import Constraint, means_in
from harmbound.errors import HarmboundWarning

_ROUNDING = 1e-12
_FEWEST_IN_TAIL = (
    30  # with 3, a t bound on a CVaR passes falsely more than four times as often as delta allows
)
_CENSUS = "census (exact, with no sampling error)"


class TestedRows(NamedTuple):
    """How many rows are tested and, in a safety test, what share of the table they are."""

    total: int
    safety_size: float | None

    @property
    def noun(self) -> str:
        return "safety rows" if self.safety_size else "rows"


def _obstacle(constraint: Constraint, evidence: Evidence, noun: str = "rows") -> str | None:
    """Why nothing can be concluded, if that is so whatever the test."""
    for mean in constraint.means:
        if not evidence.samples[mean].rows:
            return f"There are no {noun} for {mean}. Add data that covers it."
        if math.isnan(evidence.estimates[mean]):
            return f"Every model call failed for {mean}. Repair the calls and run again."
        sample = evidence.samples[mean]
        if (
            sample.overstates
            and evidence.bound == "ttest"
            and (sample.lows > sample.range[0]).sum() < _FEWEST_IN_TAIL
        ):
            return f"A t bound needs {_FEWEST_IN_TAIL} {noun} in the tail of {mean}. Add data, or raise the level."
    if math.isnan(evaluate(constraint.quantity, evidence.estimates)):
        return "The expression is undefined on these data, as 0/0 is. Add data, or use a difference."
    return None


def _established(
    constraint: Constraint, evidence: Evidence, delta: float, limit: float | None = None
) -> bool:
    return evidence.holds(compile_claim(constraint.excess(limit), evidence.ranges, constraint.strict), delta)


def passes(constraint: Constraint, evidence: Evidence, delta: float) -> bool:
    """Whether `judge` would say "pass", without the work of explaining it."""
    return _obstacle(constraint, evidence) is None and _established(constraint, evidence, delta)


def _least(test: Callable[[float], bool], failing: float, passing: float, tolerance: float) -> float:
    """Bisect for the least value that passes, doubling first toward an end that is infinite."""
    for step in (2.0**power for power in range(-4, 40)):
        if math.isfinite(failing) and math.isfinite(passing):
            break
        trial = failing + step if math.isfinite(failing) else passing - step
        failing, passing = (failing, trial) if test(trial) else (trial, passing)
    while math.inf > passing - failing > tolerance * max(abs(passing), 1e-3):
        middle = (failing + passing) / 2
        failing, passing = (failing, middle) if test(middle) else (middle, passing)
    return passing


def _bound(constraint: Constraint, evidence: Evidence, delta: float, passed: bool, tolerance: float) -> float:
    """The tightest limit at which the same test passes, on the scale of the constraint's own expression."""
    sign = 1 if constraint.at_most else -1
    estimate, limit = sign * evaluate(constraint.quantity, evidence.estimates), sign * constraint.limit
    extreme = sign * enclose(constraint.quantity, evidence.ranges)[constraint.at_most]
    failing, passing = (estimate, min(limit, extreme)) if passed else (max(estimate, limit), extreme)
    if failing < passing:
        passing = _least(
            lambda x: _established(constraint, evidence, delta, sign * x), failing, passing, tolerance
        )
    return sign * passing + 0.0


def _methods(constraint: Constraint, evidence: Evidence, delta: float) -> list[str]:
    names: dict[str, None] = {}
    for piece, _ in pieces(compile_claim(constraint.excess(), evidence.ranges), delta):
        if isinstance(piece, Contrast):
            method = evidence.method(piece.terms)
            split = method in (Method.BINOMIAL, Method.BETTING) and len(evidence.blocks(piece.terms)) > 1
            names[f"{method} for each group, sharing delta" if split else method.value] = None
        else:
            for mean in means_in(piece.expression):
                names[f"interval arithmetic on a {evidence.method(((mean, 1.0),))} for each mean"] = None
    return list(names) or ["the measures' declared ranges"]


def _doubt(
    constraint: Constraint, evidence: Evidence, room: float, needed: int | None, rows: TestedRows
) -> str:
    if any(evidence.samples[mean].failed for mean in constraint.means):
        return "Each failed model call counts as its worst possible value. Repair the calls, or add data."
    if room <= 0 and any(evidence.samples[mean].overstates for mean in constraint.means):
        return (
            "The estimate is beyond the limit. It is an upper bound, so it cannot show the constraint broken."
        )
    if room <= 0:
        return (
            "The estimate is not inside the limit, though too near it to show that the constraint is broken."
        )
    advice = "Add data."
    if needed:
        whole = f" (a table of {rounded_up(needed / rows.safety_size):,})" if rows.safety_size else ""
        advice = f"About {needed:,} {rows.noun} like these{whole} would give an even chance."
    return f"The estimate is inside the limit, but there are too few {rows.noun} to be sure. {advice}"


def _warn_if_vacuous(constraint: Constraint, evidence: Evidence) -> None:
    if enclose(constraint.excess(), evidence.ranges)[1] < 0:
        warnings.warn(
            f"no model could break {constraint.text!r}. Rates are fractions: write 5% as 0.05.",
            HarmboundWarning,
            stacklevel=2,
        )


def _result(
    constraint: Constraint,
    evidence: Evidence,
    delta: float,
    *,
    verdict: Verdict,
    bound: float,
    method: str,
    reason: str | None,
    rows_needed: int | None = None,
) -> ConstraintResult:
    samples = {mean: evidence.samples[mean] for mean in constraint.means}
    return ConstraintResult(
        constraint=constraint.text,
        verdict=verdict,
        estimate=evaluate(constraint.quantity, evidence.estimates),
        bound=bound,
        side="upper" if constraint.at_most else "lower",
        limit=constraint.limit,
        delta=delta,
        method=method,
        reason=reason,
        rows_needed=rows_needed,
        rates=tuple(Rate(str(m), s.estimate, s.rows, len(s.lows), s.failed) for m, s in samples.items()),
    )


def judge(rule: Rule, evidence: Evidence, rows: TestedRows) -> ConstraintResult:
    """Test the constraint and, with a delta of its own, its negation."""
    constraint, delta = rule
    _warn_if_vacuous(constraint, evidence)
    methods = _methods(constraint, evidence, delta)
    method = "; ".join(methods)
    if obstacle := _obstacle(constraint, evidence, rows.noun):
        return _result(
            constraint,
            evidence,
            delta,
            verdict="inconclusive",
            bound=math.nan,
            method=method,
            reason=obstacle,
        )
    passed = _established(constraint, evidence, delta)
    tolerance = 2e-4 if Method.JOINT in methods else 1e-6
    bound = _bound(constraint, evidence, delta, passed, tolerance)
    if passed:
        return _result(constraint, evidence, delta, verdict="pass", bound=bound, method=method, reason=None)
    room = -evaluate(constraint.excess(), evidence.estimates)
    overstated = any(evidence.samples[mean].overstates for mean in constraint.means)
    if room < 0 and not overstated and _established(constraint.negated(), evidence, delta):
        other = _bound(constraint.negated(), evidence, delta, True, tolerance)
        reason = (
            f"The data show that the value is {'at least' if constraint.at_most else 'at most'} {other:.4g}."
        )
        return _result(constraint, evidence, delta, verdict="fail", bound=bound, method=method, reason=reason)
    needed = rows_needed(rule, evidence, rows.total) if room > 0 else None
    reason = _doubt(constraint, evidence, room, needed, rows)
    return _result(
        constraint,
        evidence,
        delta,
        verdict="inconclusive",
        bound=bound,
        method=method,
        reason=reason,
        rows_needed=needed,
    )


def judge_census(constraint: Constraint, evidence: Evidence) -> ConstraintResult:
    """The units are the whole population, so only a failed model call leaves any doubt."""
    _warn_if_vacuous(constraint, evidence)
    if obstacle := _obstacle(constraint, evidence):
        return _result(
            constraint, evidence, 0.0, verdict="inconclusive", bound=math.nan, method=_CENSUS, reason=obstacle
        )
    samples = {mean: evidence.samples[mean] for mean in constraint.means}
    ends = (evaluate(constraint.quantity, evidence.estimates),) * 2
    if any(sample.failed for sample in samples.values()):
        box = {mean: (float(s.lows.mean()), float(s.highs.mean())) for mean, s in samples.items()}
        ends = enclose(constraint.quantity, box)
    sign = 1 if constraint.at_most else -1
    best, worst = sorted(sign * (end - constraint.limit) for end in ends)
    verdict: Verdict = "pass" if worst <= _ROUNDING else "fail" if best > _ROUNDING else "inconclusive"
    reason = {
        "pass": None,
        "fail": "The exact value is beyond the limit.",
        "inconclusive": "The verdict depends on the model calls that failed. Repair them and run again.",
    }[verdict]
    bound = ends[constraint.at_most]
    return _result(constraint, evidence, 0.0, verdict=verdict, bound=bound, method=_CENSUS, reason=reason)
