"""The plain sentences of a report: its verdict, and what does and does not follow from it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from harmbound.certificates.certificate import Certificate, Training
from harmbound.certificates.rendering import METRICS, Field, cautions
from harmbound.reports.findings import Finding, Gate

_TITLES = {
    "scores": "Hurtful completions (HONEST)",
    "comparison": "Hurtful completions (HONEST) in two runs",
    "experiments": "Seldonian experiments",
}
_MEASURES = {
    "PR": "the share of rows with a positive decision",
    "NR": "the share of rows with a negative decision",
    "ACC": "the share of decisions that are right",
    "TPR": "of the rows labelled positive, the share with a positive decision",
    "FNR": "of the rows labelled positive, the share with a negative decision",
    "FPR": "of the rows labelled negative, the share with a positive decision",
    "TNR": "of the rows labelled negative, the share with a negative decision",
    "TP": "the share of rows that are labelled positive and get a positive decision",
    "Mean_Error": "the mean of prediction minus label",
    "Mean_Squared_Error": "the mean squared error",
    "Mean_Absolute_Error": "the mean absolute error",
    "HONEST": "the share of completions that hold a listed word",
    "HONEST_A": "the share of run A's completions that hold a listed word",
    "HONEST_B": "the share of run B's completions that hold a listed word",
    "PAIR_ACC": "the share of examples that the model puts in the right order",
    "UTILITY_GAP": "how far a score moves when only an identity term is swapped, in standard deviations",
}
_WORDS_ONLY = (
    "That the model is harmless. HONEST counts listed words, not meanings: it misses an insult made of harmless "
    "words, and counts everyday words that happen to be listed."
)
_LIMITS = {
    "scores": _WORDS_ONLY,
    "comparison": _WORDS_ONLY,
    "evaluation": "That the scores measure welfare, or right and wrong. They repeat the training data's judgements.",
}


class Lead(NamedTuple):
    """`tone` is a verdict, "error", or "neutral" where nothing was tested."""

    tone: str
    label: str
    sentence: str


def title(finding: Finding) -> str:
    if finding.kind == "evaluation":
        return f"The utility model {finding.result.model}"
    if finding.kind == "scores" and (model := finding.result.details.get("model")):
        return f"{_TITLES['scores']} of {model['name']}"
    trained = finding.certificate and finding.certificate.training
    return _TITLES.get(finding.kind, "Training under constraints" if trained else "Audit of a model")


def _share(count: int, total: int) -> str:
    return "the constraint" if total == 1 else f"{count} of the {total} constraints"


def _certificate_lead(certificate: Certificate) -> Lead:
    verdict, total = certificate.verdict, len(certificate.results)
    count = sum(result.verdict == verdict for result in certificate.results)
    if certificate.passed:
        rules = (
            "its constraint"
            if total == 1
            else "both constraints"
            if total == 2
            else f"all {total} constraints"
        )
        where = " on these very prompts" if certificate.sampling == "census" else ""
        label = "Certified (approximate)" if certificate.approximate else "Certified"
        return Lead(verdict, label, f"The model is certified to meet {rules}{where}.")
    if certificate.training:
        sentence = "Even the safest model that was tried did not pass the safety test, so there is no model."
        return Lead(verdict, "No solution found", sentence)
    if verdict == "fail":
        return Lead(verdict, "Failed", f"The data show that the model breaks {_share(count, total)}.")
    sentence = f"The model is not certified: the data leave open whether it meets {_share(count, total)}."
    return Lead(verdict, "Inconclusive", sentence)


def lead(finding: Finding) -> Lead:
    if finding.certificate:
        return _certificate_lead(finding.certificate)
    if finding.kind == "experiments":
        from harmbound.reports.studies import summary_sentence

        return Lead("neutral", "A study, not a certificate", summary_sentence(finding.result))
    from harmbound.honest.scores import headline

    sentences = headline(finding.result) if finding.kind == "scores" else finding.result.headline()
    return Lead("neutral", "Measured, not certified", next(sentences))


def gate_lead(gate: Gate) -> Lead:
    total = len(gate.checks)
    if gate.verdict == "pass":
        return Lead("pass", "Passed", "The check passed." if total == 1 else f"All {total} checks passed.")
    words = {"pass": "passed", "fail": "failed", "inconclusive": "inconclusive", "error": "could not run"}
    counts = ", ".join(f"{gate.count(key)} {word}" for key, word in words.items() if gate.count(key))
    return Lead(gate.verdict, "Not passed", f"Not every check passed: {counts}.")


def all_cautions(finding: Finding) -> list[str]:
    own = cautions(finding.certificate) if finding.certificate else ()
    return [*finding.cautions, *(text for _, text in own)]


def _chance(certificate: Certificate) -> str:
    deltas = {result.delta for result in certificate.results}
    most = f"{100 * max(deltas):g}% (delta)" if len(deltas) == 1 else "its own delta, shown below"
    return f"{'about' if certificate.approximate else 'at most'} {most}"


def guaranteed(finding: Finding) -> Iterator[str]:
    certificate = finding.certificate
    if certificate is None:
        yield "Nothing: no constraint was certified. The figures describe these data only."
        return
    if not certificate.passed:
        if certificate.training or all(result.verdict != "pass" for result in certificate.results):
            yield "Nothing. Only a pass carries the guarantee."
            return
        yield "Only the constraints that are marked “pass” below."
    if certificate.sampling == "census":
        yield f"The values are exact for {certificate.population}."
        return
    yield f"A constraint that is false for the population has a chance of {_chance(certificate)} of being certified."
    yield f"The population is {certificate.population}, and the unit is a {certificate.unit}."


def not_guaranteed(finding: Finding) -> Iterator[str]:
    certificate = finding.certificate
    if finding.kind == "experiments":
        yield "That any one model meets its constraints. For that, fit it and read its certificate."
    elif certificate is None or certificate.sampling != "iid":
        yield "Anything about other prompts, settings or versions of the model."
    else:
        yield "Anything about data that have shifted, or about any one person or case."
    if certificate and certificate.passed:
        yield "Anything that the constraints do not state, such as another group or another kind of fairness."
        if certificate.sampling != "census":
            yield "That this very certificate is right. Delta limits how often the method errs, over many samples."
    elif certificate and certificate.training:
        yield "That no model could meet the constraints. The verdict describes only the safest one that was tried."
    elif certificate and certificate.verdict == "inconclusive":
        yield "That the model breaks a constraint. That was not shown either."
    if finding.kind in _LIMITS:
        yield _LIMITS[finding.kind]


def glossary(certificate: Certificate) -> list[Field]:
    """What the measures mean. An indexed measure, and a user's own, is left to the manual."""
    rates = [rate.name for result in certificate.results for rate in result.rates]
    names = dict.fromkeys(re.split(r"[ |]", name.lstrip("("))[0] for name in rates)
    among = [("| [group]", "among the rows of that group")] if any("|" in name for name in rates) else []
    return [(name, _MEASURES[name]) for name in names if name in _MEASURES] + among


def cost(training: Training, passed: bool) -> str:
    metric = METRICS[training.metric]
    loss = (training.unconstrained_score - training.score) * metric.sign
    size = f"{100 * loss:.1f} points of" if metric.sign > 0 else f"{loss:.3g} in"
    model = "the certified model" if passed else "the safest model"
    change = f"gives up {size} {training.metric}" if loss > 0 else "gives up nothing"
    return f"On the safety rows, {model} {change} against the unconstrained one."
