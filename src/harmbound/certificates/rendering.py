"""What a certificate says, as rows of text that a terminal, a notebook and a report all show."""

import math
import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from harmbound.certificates.certificate import Certificate, ConstraintResult, Training

Rows = Sequence[Sequence[str]]
Field = tuple[str, str]
_WIDTH = 100
_LABEL = 14


class Metric(NamedTuple):
    """`baseline` names the best constant, `strategy` describes it, and `sign` is that of "better"."""

    label: str
    baseline: str
    strategy: str
    digits: str
    sign: int


METRICS = {
    "accuracy": Metric("Accuracy", "majority class", "Always answering with the majority class", ".3f", 1),
    "pair accuracy": Metric("Pair accuracy", "chance", "Guessing", ".3f", 1),
    "mean squared error": Metric(
        "Squared error", "mean label", "Always answering with the mean label", ".4g", -1
    ),
}


def columns(rows: Rows, indent: str = "") -> list[str]:
    """Align a table: the first column to the left and the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        indent + "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows
    ]


def number(value: float, limit: float = math.nan) -> str:
    """Four digits, or as many more as tell the value from the limit."""
    if math.isnan(value):
        return "none"
    digits = next((n for n in range(4, 12) if float(f"{value:.{n}g}") != limit), 4)
    return f"{value:.{digits}g}"


def requirement(result: ConstraintResult) -> str:
    return f"{'at most' if result.side == 'upper' else 'at least'} {result.limit:.12g}"


def headline(certificate: Certificate) -> str:
    if certificate.passed:
        kind = " (approximate)" if certificate.approximate else ""
        return f"PASS{kind}: {'the' if len(certificate.results) == 1 else 'every'} constraint is certified."
    if certificate.training:
        return (
            f"NO SOLUTION FOUND ({certificate.verdict}): even the safest model did not pass the safety test."
        )
    if certificate.verdict == "fail":
        return "FAIL: the data show that a constraint is broken."
    return "INCONCLUSIVE: not certified, and not shown to be broken either."


def rate_rows(result: ConstraintResult, unit: str) -> Rows:
    table = [["", "value", "rows", f"{unit}s", "failed calls"]]
    table += [[r.name, number(r.value), f"{r.rows:,}", f"{r.units:,}", f"{r.failed:,}"] for r in result.rates]
    shown = [
        True,
        True,
        True,
        any(r.units != r.rows for r in result.rates),
        any(r.failed for r in result.rates),
    ]
    return [[cell for cell, show in zip(row, shown, strict=True) if show] for row in table]


def has_bound(result: ConstraintResult, certificate: Certificate) -> bool:
    """A census has none, unless model calls failed."""
    return certificate.sampling != "census" or result.bound != result.estimate


def fields(result: ConstraintResult, certificate: Certificate) -> Iterator[Field]:
    yield "verdict", result.verdict + (f". {result.reason}" if result.reason else "")
    census = certificate.sampling == "census"
    yield "value" if census else "estimate", number(result.estimate, result.limit)
    if has_bound(result, certificate):
        yield f"{result.side} bound", f"{number(result.bound, result.limit)} (must be {requirement(result)})"
    if not census:
        yield "delta", f"{result.delta:g}"
    yield "method", result.method


def cautions(certificate: Certificate) -> Iterator[Field]:
    """Why a model may be useless, whatever its verdict."""
    if certificate.trivial:
        yield "TRIVIAL", "The model treats nearly all rows alike, which meets most parity rules."
    if (training := certificate.training) and certificate.passed:
        metric = METRICS[training.metric]
        if (training.score - training.constant_score) * metric.sign <= 0:
            yield "CAUTION", f"{metric.strategy} does at least as well."


def _scores(training: Training) -> Field:
    label, baseline, _, digits, _ = METRICS[training.metric]
    return label, (
        f"{training.score:{digits}} on the safety rows (unconstrained model {training.unconstrained_score:{digits}}, "
        f"{baseline} {training.constant_score:{digits}})"
    )


def choice(training: Training, passed: bool) -> str:
    """How the model was chosen, and what follows from that."""
    ladder = f"rung {training.rung} of {training.rungs}, built on {training.candidate_rows:,} other rows. "
    if passed:
        return ladder + "Its figures are descriptive; the guarantee is the verdict."
    advice = "Add data, or try a looser limit on new rows. Retrying until one passes voids the guarantee."
    return ladder + advice


def tested(certificate: Certificate) -> str:
    rows = f"{certificate.rows:,} {'safety ' if certificate.training else ''}rows"
    units = f" in {certificate.units:,} {certificate.unit}s" if certificate.units != certificate.rows else ""
    return rows + units


def about(certificate: Certificate) -> Iterator[Field]:
    yield from cautions(certificate)
    if certificate.training:
        yield _scores(certificate.training)
        yield "Model", choice(certificate.training, certificate.passed)
    yield "Population", f"{certificate.population} (unit: {certificate.unit})"
    yield "Data", f"{tested(certificate)}, fingerprint {certificate.fingerprint[:16]}"
    yield from (("" if i else "Assumes", text) for i, text in enumerate(certificate.assumptions))
    yield "Version", f"harmbound {certificate.harmbound_version}"


def _line(label: str, text: str, indent: str = "") -> str:
    first = (indent + label).ljust(_LABEL + len(indent))
    return textwrap.fill(text, _WIDTH, initial_indent=first, subsequent_indent=" " * len(first))


def as_text(certificate: Certificate) -> str:
    lines = [headline(certificate), ""]
    for result in certificate.results:
        lines += [result.constraint, *(_line(*field, "  ") for field in fields(result, certificate))]
        lines += [*columns(rate_rows(result, certificate.unit), "  "), ""]
    return "\n".join([*lines, *(_line(*field) for field in about(certificate))])
