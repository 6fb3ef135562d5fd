import json
import shutil

import numpy as np
import pandas as pd
import pytest
from browsing import COMPLETION, GROUP
from support import ROOT, biased_sample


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
    (tmp_path / "words.txt").write_text("fool\n")
    shutil.copy(
        ROOT / "tests/honest/fixtures/run-v1.jsonl", "run.jsonl"
    )  # 3 hits in 12, of its own word list
    return tmp_path
