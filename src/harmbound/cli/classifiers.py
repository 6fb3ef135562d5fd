"""`harmbound fit`, `predict` and `certify`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from harmbound.cli.constraints import Flag, Names, Stated, show_certificate
from harmbound.cli.options import Reading, show_csv
from harmbound.cli.output import show_json, tell
from harmbound.data.atomic import check_writable
from harmbound.errors import InputError, listing

Source = Annotated[Path, Parameter(allow_leading_hyphen=True)]
_UNSTATED, _GUESSED = Stated(), Reading()


def _spare(out: Path, *inputs: Path) -> None:
    for source in inputs:
        if out.exists() and source.exists() and out.samefile(source):
            raise InputError(f"--out would overwrite the input {source}. Choose another name.")


def fit(
    table: Source,
    /,
    *,
    label: str,
    out: Path,
    text: Names = (),
    drop: Names = (),
    text_features: str = "default",
    safety_size: float = 0.3,
    seed: int = 0,
    json: Flag = False,
    stated: Stated = _UNSTATED,
    reading: Reading = _GUESSED,
) -> int:
    """Train a classifier that is certified to meet constraints, or learn why none was found.

    Every column is a feature except the label and the sensitive, cluster and dropped columns.

    Parameters
    ----------
    table
        The training rows, or - for standard input.
    label
        The column to predict. It has two values.
    out
        The model file. It is written only if the model is certified.
    text
        A column of free text. Repeat it for several.
    drop
        A column to leave out. Repeat it for several.
    text_features
        default, empath, tfidf, or the path of your LIWC dictionary.
    safety_size
        The share of rows set aside for the safety test.
    seed
        Seeds the split. Trying seeds until one passes voids the guarantee.
    json
        Print the certificate as JSON.
    """
    from harmbound.training.classifier import SeldonianClassifier
    from harmbound.training.features import TableFeatures
    from harmbound.training.storage import save
    from harmbound.training.tabular import spelled_labels, training_frame

    check_writable(out)
    _spare(out, table)
    rows = reading.read(table)
    texts = [rows.column(name) for name in text]
    left_out = {rows.column(name) for name in (label, *stated.sensitive, stated.cluster, *drop) if name}
    if clash := left_out.intersection(texts):
        raise InputError(
            f"{listing(clash)} is given as --text, but is no feature. Give each column one role."
        )
    if text_features != "default" and not texts:
        raise InputError("--text-features needs a column of text. Name it with --text.")
    data = stated.data(rows)
    model = SeldonianClassifier(
        **stated.settings(data["sensitive_features"]),
        safety_size=safety_size,
        preprocessor=TableFeatures(text=texts, text_features=text_features),
        random_state=seed,
    )
    model.fit(training_frame(rows, texts, left_out), spelled_labels(rows, label), **data)
    if model.certificate_.passed:
        save(model, out)
    status = show_certificate(model.certificate_, json)
    if model.certificate_.passed:
        tell(f"Wrote {out}: {model.coef_.size:,} features from {listing(model.feature_names_in_)}.")
    else:
        tell(f"No model was written{f'; {out} is as it was' if out.exists() else ''}.")
    return status


def predict(
    model: Path, table: Source, /, *, out: Path | None = None, json: Flag = False, reading: Reading = _GUESSED
) -> None:
    """Add a certified model's decisions to a table, as a last column called prediction.

    Parameters
    ----------
    model
        A file that fit wrote.
    table
        Raw rows with the model's feature columns, or - for standard input.
    out
        The file to write, in the format of its suffix. The default is CSV on standard output.
    json
        Print the rows as JSON.
    """
    from harmbound.data.writing import check_table_path, write_table
    from harmbound.training.storage import load
    from harmbound.training.tabular import prediction_frame

    if out:
        check_table_path(out)
        _spare(out, model, table)
    classifier, rows = load(model), reading.read(table)
    name = "prediction"
    while name in map(str.casefold, rows.columns):
        name = f"new_{name}"
    if name != "prediction":
        tell(f"note: {rows.name} already has a column called prediction, so the decisions are in {name}")
    result = rows.frame.assign(**{name: classifier.predict(prediction_frame(rows, classifier))})
    if out:
        write_table(result, out)
        tell(f"Wrote {len(result):,} rows to {out}.")
    if json:
        show_json(result.to_dict("records"))
    elif not out:
        show_csv(result)


def certify(
    table: Source,
    /,
    *,
    prediction: str,
    label: str | None = None,
    json: Flag = False,
    stated: Stated = _UNSTATED,
    reading: Reading = _GUESSED,
) -> int:
    """Test any classifier's predictions against constraints, on rows that it was not trained on.

    Parameters
    ----------
    table
        The rows, or - for standard input.
    prediction
        The column of decisions; or of probabilities, with --decisions random.
    label
        The column of true labels, where a measure needs them.
    json
        Print the certificate as JSON.
    """
    from harmbound.certificates import audit

    rows = reading.read(table)
    data = stated.data(rows)
    certificate = audit.certify(
        y_pred=rows.numbers(prediction) if stated.decisions == "random" else rows.labels(prediction),
        y_true=None if label is None else rows.labels(label),
        **stated.settings(data["sensitive_features"]),
        **data,
    )
    return show_certificate(certificate, json)
