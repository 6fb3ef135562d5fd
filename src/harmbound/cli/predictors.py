"""`harmbound fit`, `predict` and `certify`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from harmbound.cli.constraints import Flag, Names, Stated, show_certificate
from harmbound.cli.options import Reading, show_csv
from harmbound.cli.output import show_json, tell
from harmbound.data.atomic import check_writable
from harmbound.data.toolkit import Metadata, read_metadata
from harmbound.errors import InputError, listing

if TYPE_CHECKING:
    from harmbound.data.tables import Table

Source = Annotated[Path, Parameter(allow_leading_hyphen=True)]
_UNSTATED, _GUESSED = Stated(), Reading()


def _read(source: Path, names: Metadata | None, reading: Reading) -> "Table":
    return reading.read(source, header=False).named(names.columns) if names else reading.read(source)


def _with_safety(candidate: "Table", safety: "Table | None") -> tuple["Table", list[bool] | None]:
    """Both tables as one, with a mark on each safety row."""
    if safety is None:
        return candidate, None
    rows, marks = candidate.followed_by(safety), [False] * len(candidate) + [True] * len(safety)
    keys = rows.frame.groupby(rows.columns, sort=False).ngroup()
    first, second = keys[: len(candidate)], keys[len(candidate) :]
    # Rows that are alike by chance repeat within a table about as often as across two.
    chance = max(part.duplicated(keep=False).mean() for part in (first, second))
    most = min(10, 0.2 * len(second)) + 2 * chance * len(second)
    if second.isin(first).sum() > most or first.tolist() == second.tolist():
        raise InputError(f"{safety.name} repeats rows of {candidate.name}. Safety rows must be new ones.")
    return rows, marks


def _spare(out: Path, *inputs: Path | None) -> None:
    for source in inputs:
        if source and out.exists() and source.exists() and out.samefile(source):
            raise InputError(f"--out would overwrite the input {source}. Choose another name.")


def fit(
    table: Source,
    /,
    *,
    out: Path,
    label: str | None = None,
    text: Names = (),
    drop: Names = (),
    text_features: str = "default",
    safety_size: float = 0.3,
    safety: Path | None = None,
    metadata: Path | None = None,
    group_thresholds: Flag = False,
    seed: int = 0,
    json: Flag = False,
    stated: Stated = _UNSTATED,
    reading: Reading = _GUESSED,
) -> int:
    """Train a model that is certified to meet constraints, or learn why none was found.

    Every column is a feature except the label and the sensitive, cluster and dropped columns. The constraints'
    measures tell a classifier from a regression.

    Parameters
    ----------
    table
        The training rows, or - for standard input.
    label
        The column to predict.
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
    safety
        A table of safety rows that you have set aside. All of TABLE is then for training.
    metadata
        The Seldonian Toolkit's JSON file, which names the columns of a table that has no header.
    group_thresholds
        Give each group a threshold of its own. Predicting then needs the sensitive columns.
    seed
        Seeds the split. Trying seeds until one passes voids the guarantee.
    json
        Print the certificate as JSON.
    """
    from harmbound.training.classifier import SeldonianClassifier
    from harmbound.training.features import TableFeatures
    from harmbound.training.regressor import SeldonianRegressor
    from harmbound.training.storage import save
    from harmbound.training.tabular import Roles, spelled_labels, training_frame

    check_writable(out)
    _spare(out, table, safety, metadata)
    if text_features != "default" and not text:
        raise InputError("--text-features needs a column of text. Name it with --text.")
    names = read_metadata(metadata) if metadata else None
    roles = Roles.of(label, stated.sensitive, stated.cluster, drop, names)
    rows, marks = _with_safety(
        _read(table, names, reading), _read(safety, names, reading) if safety else None
    )
    stated, texts = replace(stated, sensitive=tuple(roles.sensitive)), [rows.column(name) for name in text]
    data = stated.data(rows)
    model = (SeldonianRegressor if stated.is_regression else SeldonianClassifier)(
        **stated.settings(data["sensitive_features"]),
        safety_size=safety_size,
        preprocessor=TableFeatures(text=texts, text_features=text_features),
        group_thresholds=group_thresholds,
        random_state=seed,
    )
    features = training_frame(rows, texts, roles)
    labels = rows.numbers(roles.label) if stated.is_regression else spelled_labels(rows, roles.label)
    model.fit(features, labels, safety=marks, **data)
    if model.certificate_.passed:
        save(model, out)
    status = show_certificate(model.certificate_, json)
    if model.certificate_.passed:
        count = len(model.preprocessor_.get_feature_names_out())
        tell(f"Wrote {out}: {count:,} features from {listing(model.feature_names_in_)}.")
    else:
        tell(f"No model was written{f'; {out} is as it was' if out.exists() else ''}.")
    return status


def predict(
    model: Path,
    table: Source,
    /,
    *,
    out: Path | None = None,
    metadata: Path | None = None,
    trust: Names = (),
    json: Flag = False,
    reading: Reading = _GUESSED,
) -> None:
    """Add a certified model's predictions to a table, as a last column called prediction.

    Parameters
    ----------
    model
        A file that fit wrote.
    table
        Raw rows with the model's feature columns, or - for standard input.
    out
        The file to write, in the format of its suffix. The default is CSV on standard output.
    metadata
        The Seldonian Toolkit's JSON file, which names the columns of a table that has no header.
    trust
        A type that the model file may hold beyond those that skops vouches for. Repeat it for several.
    json
        Print the rows as JSON.
    """
    from harmbound.data.writing import check_table_path, write_table
    from harmbound.training.storage import load
    from harmbound.training.tabular import predictions

    if out:
        check_table_path(out)
        _spare(out, model, table)
    fitted, rows = (
        load(model, trusted=trust),
        _read(table, read_metadata(metadata) if metadata else None, reading),
    )
    name = "prediction"
    while name in map(str.casefold, rows.columns):
        name = f"new_{name}"
    if name != "prediction":
        tell(f"note: {rows.name} already has a column called prediction, so the new ones are in {name}")
    result = rows.frame.assign(**{name: predictions(fitted, rows)})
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
    """Test any model's predictions against constraints, on rows that it was not trained on.

    Parameters
    ----------
    table
        The rows, or - for standard input.
    prediction
        The column of predictions; or of probabilities, with --decisions random.
    label
        The column of true labels, where a measure needs them.
    json
        Print the certificate as JSON.
    """
    from harmbound.certificates import predictors

    rows = reading.read(table)
    data = stated.data(rows)
    certificate = predictors.certify(
        y_pred=rows.numbers(prediction)
        if stated.decisions == "random" or stated.is_regression
        else rows.labels(prediction),
        y_true=None if label is None else rows.numbers(label) if stated.is_regression else rows.labels(label),
        **stated.settings(data["sensitive_features"]),
        **data,
    )
    return show_certificate(certificate, json)
