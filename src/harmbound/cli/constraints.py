"""The flags that state constraints on a classifier, and the printing of their certificate."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

from harmbound.cli.output import show, show_json
from harmbound.constraints import tree
from harmbound.constraints.presets import preset
from harmbound.errors import InputError

if TYPE_CHECKING:
    from harmbound.certificates.certificate import Certificate
    from harmbound.data.tables import Table

Names = Annotated[tuple[str, ...], Parameter(negative="", show_default=False)]
Flag = Annotated[bool, Parameter(negative="", show_default=False)]


@Parameter(name="*", group=Group("Constraints", sort_key=10))
@dataclass(frozen=True, kw_only=True)
class Stated:
    """What to certify.

    Parameters
    ----------
    constraint
        A rule, such as 'abs((PR | [a]) - (PR | [b])) <= 0.1'. Repeat it for several.
    preset
        A named rule: disparate-impact, equal-opportunity, predictive-equality, overall-accuracy-equality or
        equalized-odds. It needs --ratio or --difference.
    ratio
        The least ratio of any two groups' rates that a preset allows, such as 0.8.
    difference
        The largest gap between any two groups' rates that a preset allows, such as 0.1.
    group
        A group that a preset compares, as NAME or COLUMN=VALUE. Repeat it. The default is all of --sensitive.
    sensitive
        A column that defines groups. Repeat it for several.
    cluster
        A column whose equal values mark rows that may depend on each other, such as one person's.
    delta
        The chance of a false certificate. Give one for all constraints, or one for each, presets last.
    bound
        exact holds at every sample size. ttest needs less data, and is approximate.
    decisions
        hard for fixed decisions, or random if each is drawn with the model's probability.
    positive
        The positive label, unless it is 1, true or yes.
    """

    constraint: Annotated[Names, Parameter(allow_leading_hyphen=True)] = ()
    preset: Names = ()
    ratio: float | None = None
    difference: float | None = None
    group: Names = ()
    sensitive: Names = ()
    cluster: str | None = None
    delta: Annotated[tuple[float, ...], Parameter(negative="", show_default=lambda _: "0.05")] = (0.05,)
    bound: Literal["exact", "ttest"] = "exact"
    decisions: Literal["hard", "random"] = "hard"
    positive: str | None = None

    def data(self, table: "Table") -> dict[str, Any]:
        """The `sensitive_features` and `clusters` arguments."""
        groups = {table.column(name): table.labels(name) for name in self.sensitive}
        return {"sensitive_features": groups, "clusters": self.cluster and table.labels(self.cluster)}

    def settings(self, groups: object) -> dict[str, Any]:
        """The arguments that `certify` and the estimator share."""
        return {
            "constraints": [*self.constraint, *self._presets(groups)],
            "delta": list(self.delta),
            "bound": self.bound,
            "decisions": self.decisions,
            "pos_label": self.positive,
        }

    def _presets(self, groups: object) -> list[str]:
        from harmbound.certificates.groups import Groups

        if not self.preset:
            if self.group or self.ratio is not None or self.difference is not None:
                raise InputError("--ratio, --difference and --group go with --preset. Add one, or drop them.")
            if not self.constraint:
                raise InputError("there is nothing to certify. Give --constraint or --preset.")
            return []
        if not self.sensitive:
            raise InputError("a preset compares groups. Name their column with --sensitive.")
        named = [tuple(part.strip() for part in name.split("=", 1)) for name in self.group]
        known = Groups.of(groups)
        found = {known.find(group, text)[:2] for text, group in map(_group, named)}
        if len(found) < len(named):
            raise InputError("two --group flags name the same group. Give each group once.")
        compared = named or known.everyone()
        return [preset(name, compared, ratio=self.ratio, difference=self.difference) for name in self.preset]


def _group(parts: tuple[str, ...]) -> tuple[str, tree.Group]:
    text = "=".join(parts)
    return text, tree.Group(parts[-1], parts[0] if len(parts) > 1 else None, (0, len(text)))


def show_certificate(certificate: "Certificate", as_json: bool) -> int:
    """Print a certificate, and return the exit status that it stands for."""
    if as_json:
        show_json(certificate.to_dict())
    else:
        show(certificate)
    return 0 if certificate.passed else 1
