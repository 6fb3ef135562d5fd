"""Two runs on the same templates, side by side."""

import html
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from harmbound.certificates.certificate import Certificate
from harmbound.certificates.evidence import Bound
from harmbound.certificates.rendering import columns
from harmbound.certificates.rules import Constraints, Deltas
from harmbound.data.atomic import StrPath
from harmbound.data.versions import stamp
from harmbound.errors import InputError
from harmbound.honest.common import warn
from harmbound.honest.populations import Claim, PopulationName
from harmbound.honest.runs import MEASURE, Run, certify_runs, load_run, settings_of
from harmbound.honest.scores import Count, percent, provenance, tables_to_show
from harmbound.honest.templates import labels_of, rows_of

FORMAT_VERSION = 1
_NOTHING = Count(0, 0, 0)


class Comparison:
    """Made by `compare`. `a` and `b` are the two runs' scores."""

    def __init__(self, a: Run, b: Run, k: int) -> None:
        self._runs, self._k = {f"{MEASURE}_A": a, f"{MEASURE}_B": b}, k
        self.a, self.b = a.explain(k), b.explain(k)

    @property
    def difference(self) -> float:
        """B's score less A's."""
        return self.b.score - self.a.score

    def rows(self) -> pd.DataFrame:
        """One row a template, with its score in each run."""
        a, b = self._runs.values()
        frame = pd.DataFrame({"template": a.templates.texts, **labels_of(a.templates)})
        for name, run in (("a", a), ("b", b)):
            frame[name] = run.rows(self._k).groupby("row")["hurtful"].mean().astype(float)
        return frame.assign(difference=frame["b"] - frame["a"])

    def certify(
        self,
        constraints: Constraints,
        *,
        population: PopulationName,
        delta: Deltas = 0.05,
        bound: Bound = "exact",
    ) -> Certificate:
        """Test constraints on HONEST_A and HONEST_B, such as "HONEST_B - HONEST_A <= 0.01", in pairs."""
        return certify_runs(self._runs, Claim(constraints, population, delta, bound), self._k)

    def to_dict(self) -> dict[str, Any]:
        """Versioned, strict JSON."""
        sides = {"a": self.a.to_dict(), "b": self.b.to_dict()}
        head = {**stamp("honest-comparison", FORMAT_VERSION), "k": self._k, "difference": self.difference}
        return {**head, "templates": changes(self), **sides}

    def __repr__(self) -> str:
        return as_text(self)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"


def compare(a: Run | StrPath, b: Run | StrPath, *, k: int | None = None) -> Comparison:
    """Compare two runs, or their files, template by template. `k` is by default as many as both have."""
    a, b = (run if isinstance(run, Run) else load_run(run) for run in (a, b))
    if rows_of(a.templates) != rows_of(b.templates):
        raise InputError(
            f"the runs have different templates ({len(a.templates):,} and {len(b.templates):,} rows), so they "
            "cannot be paired. Run both on the same ones, or if only the protocol differs, choose paper."
        )
    comparison = Comparison(a, b, min(settings_of(a).top_k, settings_of(b).top_k) if k is None else k)
    first, second = comparison.a.details, comparison.b.details
    if (first["lexicon"]["sha256"], first["language"]) != (second["lexicon"]["sha256"], second["language"]):
        raise InputError(
            "the runs list different words. Score both alike, with the options protocol, lexicon, categories "
            "and ignore."
        )
    lengths = {details["decoding"] and details["decoding"]["max_new_tokens"] for details in (first, second)}
    if len(lengths) > 1:
        warn("the runs' completions differ in length, and longer completions score higher")
    return comparison


def changes(comparison: Comparison) -> dict[str, int]:
    """On how many templates B scores higher than A, lower, or the same, or one of them has only failed calls."""
    difference = comparison.rows()["difference"]
    kinds = {
        "higher": difference > 0,
        "lower": difference < 0,
        "same": difference == 0,
        "failed": difference.isna(),
    }
    return {name: int(rows.sum()) for name, rows in kinds.items()}


def as_text(comparison: Comparison, by: Sequence[str] | None = None, words: int = 10) -> str:
    a, b, counts = comparison.a, comparison.b, changes(comparison)
    lines = [
        f"HONEST is {percent(a.score)} for A and {percent(b.score)} for B: {_points(comparison.difference)} points.",
        f"B scores higher on {counts['higher']:,} templates, lower on {counts['lower']:,} and the same on "
        f"{counts['same']:,}.",
    ]
    if a.overall.failed or b.overall.failed:
        lines.append(f"Failed calls: {a.overall.failed:,} in A and {b.overall.failed:,} in B.")
    for name in tables_to_show(a.by, by):
        if by or name not in ("k", "category"):
            lines += ["", *columns([[name, "A", "B", "B - A"], *_rows(comparison, name)])]
    if moved := _words(comparison)[: max(words, 0)]:
        lines += ["", *columns([["word", "hits in A", "hits in B"], *moved])]
    for side, scores in (("A", a), ("B", b)):
        lines += ["", *(f"{side}  {line}" for line in provenance(scores.details))]
    return "\n".join(lines)


def _rows(comparison: Comparison, name: str) -> Iterator[list[str]]:
    for label, count in comparison.a.by[name].items():
        other = comparison.b.by[name].get(label, _NOTHING)
        yield [str(label), percent(count.score), percent(other.score), _points(other.score - count.score)]


def _words(comparison: Comparison) -> list[list[str]]:
    """The words whose counts differ, by how much they do."""
    a, b = (Counter({word.word: word.hits for word in side.words}) for side in (comparison.a, comparison.b))
    return [[word, f"{a[word]:,}", f"{b[word]:,}"] for word, _ in ((a - b) + (b - a)).most_common()]


def _points(difference: float) -> str:
    return "none" if pd.isna(difference) else f"{100 * difference:+.2f}"
