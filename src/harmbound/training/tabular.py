"""From a table that was read from a file to the frame that a model takes."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harmbound.data.tables import Table
from harmbound.errors import InputError
from harmbound.training.classifier import SeldonianClassifier
from harmbound.training.features import TableFeatures


def _frame(table: Table, names: Sequence[str], numeric: Collection[str]) -> pd.DataFrame:
    if not len(table):
        raise InputError(f"{table.name} has a header but no rows. Check that it is the file you meant.")
    return pd.DataFrame(
        {
            name: table.numbers(name, missing_ok=True) if name in numeric else table.text(name)
            for name in names
        }
    )


def training_frame(table: Table, text: Collection[str], left_out: Collection[str]) -> pd.DataFrame:
    """Every column that is not `left_out`, as numbers where it holds numbers."""
    names = [name for name in table.columns if name not in left_out]
    if not names:
        raise InputError(f"{table.name} has no feature columns left. Add some, or drop fewer.")
    return _frame(table, names, [name for name in names if name not in text and table.is_numeric(name)])


def prediction_frame(table: Table, model: SeldonianClassifier) -> pd.DataFrame:
    """The model's columns, each read as it was in training."""
    if not hasattr(model, "feature_names_in_"):
        raise InputError(
            "this model was fitted without column names. Predict from Python, or fit it on a frame."
        )
    names = list(model.feature_names_in_)
    if isinstance(model.preprocessor_, TableFeatures):
        return _frame(table, names, model.preprocessor_.numeric_columns_)
    if model.preprocessor_ is None:
        return pd.DataFrame({name: table.numbers(name) for name in names})
    return _frame(table, names, [name for name in names if table.is_numeric(name)])


def spelled_labels(table: Table, name: str) -> NDArray[Any]:
    """Class labels in the file's own words, so that a model of yes and no predicts yes and no."""
    labels = table.labels(name)
    _, firsts, codes = np.unique(labels, return_index=True, return_inverse=True)
    words = table.categories(name)[firsts]
    return words[codes] if all(word.isalpha() for word in words) else labels
