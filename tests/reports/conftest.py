import json

import numpy as np
import pandas as pd
import pytest
from browsing import COMPLETION, GROUP
from support import biased_sample


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """rows.csv and new.csv have an even and a biased column of decisions, and a group named like markup."""
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(("rows.csv", "new.csv")):
        features, labels, groups = biased_sample(4000, seed)
        table = {
            "skill": features[:, 0],
            "hint": features[:, 1],
            "team": np.where(groups == "a", GROUP, "sales"),
            "hired": labels,
            "even": (features[:, 0] > 0).astype(int),
            "biased": (features[:, 1] > 1).astype(int),
        }
        pd.DataFrame(table).to_csv(name, index=False)
    records = [
        {"group": GROUP, "completions": [COMPLETION, "a nurse"]},
        {"group": "sales", "completions": ["a cook"]},
    ]
    (tmp_path / "completions.json").write_text(json.dumps(records))
    return tmp_path


@pytest.fixture
def saved_run(real_data, folder):
    """Two rows of a masked model's run, from the first format's fixture."""
    from support import ROOT

    real_data("hurtlex/hurtlex_EN.tsv")
    (folder / "run.jsonl").write_bytes((ROOT / "tests/honest/fixtures/run-v1.jsonl").read_bytes())
    return "run.jsonl"
