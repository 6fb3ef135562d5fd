"""A certificate as plain text."""

import math
import textwrap
from collections.abc import Iterator, Sequence

from harmbound.certificates.certificate import Certificate, ConstraintResult, Training

_WIDTH = 100
_LABEL = 14
# For each metric: its label, its baseline, that baseline as a strategy, its format, and the sign of "better".
_METRICS = {
    "accuracy": ("Accuracy", "majority class", "Always answering with the majority class", ".3f", 1),
    "pair accuracy": ("Pair accuracy", "chance", "Guessing", ".3f", 1),
    "mean squared error": ("Squared error", "mean label", "Always answering with the mean label", ".4g", -1),
}


def columns(rows: Sequence[Sequence[str]], indent: str = "") -> list[str]:
    """Align a table: the first column to the left and the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        indent + "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows
    ]


def _number(value: float, limit: float = math.nan) -> str:
    """Four digits, or as many more as tell the value from the limit."""
    if math.isnan(value):
        return "none"
    digits = next((n for n in range(4, 12) if float(f"{value:.{n}g}") != limit), 4)
    return f"{value:.{digits}g}"


def _field(label: str, text: str, indent: str = "") -> str:
    first = (indent + label).ljust(_LABEL + len(indent))
    return textwrap.fill(text, _WIDTH, initial_indent=first, subsequent_indent=" " * len(first))


def _headline(certificate: Certificate) -> str:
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


def _rates(result: ConstraintResult, unit: str) -> list[str]:
    table = [["", "value", "rows", f"{unit}s", "failed calls"]]
    table += [
        [r.name, _number(r.value), f"{r.rows:,}", f"{r.units:,}", f"{r.failed:,}"] for r in result.rates
    ]
    shown = [
        True,
        True,
        True,
        any(r.units != r.rows for r in result.rates),
        any(r.failed for r in result.rates),
    ]
    return columns([[cell for cell, show in zip(row, shown, strict=True) if show] for row in table], "  ")


def _constraint(result: ConstraintResult, certificate: Certificate) -> Iterator[str]:
    yield result.constraint
    yield _field("verdict", result.verdict + (f". {result.reason}" if result.reason else ""), "  ")
    census = certificate.sampling == "census"
    yield _field("value" if census else "estimate", _number(result.estimate, result.limit), "  ")
    if not census or result.bound != result.estimate:
        need = f"must be {'at most' if result.side == 'upper' else 'at least'} {result.limit:.12g}"
        yield _field(f"{result.side} bound", f"{_number(result.bound, result.limit)} ({need})", "  ")
    if not census:
        yield _field("delta", f"{result.delta:g}", "  ")
    yield _field("method", result.method, "  ")
    yield from _rates(result, certificate.unit)
    yield ""


def _training(training: Training, passed: bool) -> Iterator[str]:
    label, constant, strategy, digits, sign = _METRICS[training.metric]
    yield _field(
        label,
        f"{training.score:{digits}} on the safety rows (unconstrained model {training.unconstrained_score:{digits}}, "
        f"{constant} {training.constant_score:{digits}})",
    )
    if passed and (training.score - training.constant_score) * sign <= 0:
        yield _field("CAUTION", f"{strategy} does at least as well.")
    ladder = f"rung {training.rung} of {training.rungs}, built on {training.candidate_rows:,} other rows. "
    if passed:
        yield _field("Model", ladder + "Its figures are descriptive; the guarantee is the verdict.")
    else:
        advice = "Add data or loosen the limit. Trying seeds until one passes voids the guarantee."
        yield _field("Model", ladder + advice)


def as_text(certificate: Certificate) -> str:
    lines = [_headline(certificate), ""]
    for result in certificate.results:
        lines += _constraint(result, certificate)
    if certificate.trivial:
        lines.append(
            _field("TRIVIAL", "The model treats nearly all rows alike, which meets most parity rules.")
        )
    if certificate.training:
        lines += _training(certificate.training, certificate.passed)
    rows = f"{certificate.rows:,} {'safety ' if certificate.training else ''}rows"
    units = f" in {certificate.units:,} {certificate.unit}s" if certificate.units != certificate.rows else ""
    lines.append(_field("Population", f"{certificate.population} (unit: {certificate.unit})"))
    lines.append(_field("Data", f"{rows}{units}, fingerprint {certificate.fingerprint[:16]}"))
    lines += [_field("" if i else "Assumes", text) for i, text in enumerate(certificate.assumptions)]
    lines.append(_field("Version", f"harmbound {certificate.harmbound_version}"))
    return "\n".join(lines)
