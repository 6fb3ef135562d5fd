import numpy as np
import pandas as pd
import pytest
from support import biased_sample, eighty_percent

from harmbound.experiments import Experiment


@pytest.fixture(scope="session")
def table(tmp_path_factory):
    features, labels, groups = biased_sample(4000)
    frame = pd.DataFrame(features, columns=list("wxyz")).assign(
        team=groups, hired=np.where(labels, "yes", "no")
    )
    path = tmp_path_factory.mktemp("data") / "people.csv"
    frame.to_csv(path, index=False)
    return path


@pytest.fixture(scope="session")
def study(table):
    """`study(**changes)` is a small experiment."""

    def make(**changes):
        settings = {"name": "small", "data": table, "label": "hired", "sensitive": "team", "trials": 3}
        return Experiment(**{**settings, "constraints": eighty_percent(), "sizes": [5, 300, 1.0], **changes})

    return make
