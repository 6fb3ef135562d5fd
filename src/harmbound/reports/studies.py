"""An experiment folder's part of a report."""

import base64
import io
from collections.abc import Iterator, Sequence

import matplotlib
import pandas as pd

from harmbound.certificates.rendering import Field
from harmbound.experiments.baselines import OURS
from harmbound.reports.experiment_figures import STYLE, Study, study_figure


def summary_sentence(studies: Sequence[Study]) -> str:
    ours = pd.concat([study.curve(OURS) for study in studies])
    fits = int(ours["trials"].sum())
    solved, broken = (
        round((ours[rate] * ours["trials"]).sum()) for rate in ("solution_rate", "failure_rate")
    )
    crashed = sum(int(study.curves["errors"].sum()) for study in studies)
    sentence = (
        f"harmbound found a model in {solved:,} of {fits:,} fits, and {broken:,} of those broke a constraint."
    )
    return sentence + (f" Crashed fits, which are left out: {crashed:,}." if crashed else "")


def figure_address(study: Study) -> str:
    """The study's figure, as an address that holds the picture itself."""
    picture = io.BytesIO()
    with matplotlib.rc_context(STYLE):
        study_figure(study).savefig(picture, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(picture.getvalue()).decode()}"


def setting_rows(study: Study) -> Iterator[Field]:
    for key, value in study.settings.items():
        if value is not None and key not in ("constraints", "groups", "baselines"):
            yield key.replace("_", " "), ", ".join(map(str, value)) if isinstance(value, list) else str(value)
