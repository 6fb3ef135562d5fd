import numpy as np
import pytest
from support import eighty_percent

import harmbound as hb

generator = np.random.default_rng(0)
GROUP = generator.choice(["a", "b", "c, d"], 6000)
TRUE = generator.random(6000) < 0.5
PREDICTED = generator.random(6000) < np.where(GROUP == "a", 0.45, 0.5)
RATE = {
    "PR": lambda rows: PREDICTED[rows].mean(),
    "FNR": lambda rows: 1 - PREDICTED[rows & TRUE].mean(),
    "FPR": lambda rows: PREDICTED[rows & ~TRUE].mean(),
    "ACC": lambda rows: (PREDICTED == TRUE)[rows].mean(),
}


def test_disparate_impact_is_the_eighty_percent_rule():
    assert hb.preset("Disparate-Impact", ["a", "b"], ratio=0.8) == eighty_percent()


@pytest.mark.parametrize("groups", [["a", "b"], ["a", "b", "c, d"]])
@pytest.mark.parametrize(
    ("name", "measures"),
    [
        ("disparate_impact", ["PR"]),
        ("equal_opportunity", ["FNR"]),
        ("predictive_equality", ["FPR"]),
        ("overall_accuracy_equality", ["ACC"]),
        ("equalized_odds", ["FNR", "FPR"]),
    ],
)
def test_each_preset_in_both_forms(name, measures, groups):
    rules = [hb.preset(name, groups, ratio=0.7), hb.preset(name, groups, difference=0.15)]
    certificate = hb.certify(rules, y_true=TRUE, y_pred=PREDICTED, sensitive_features=GROUP)
    rates = [[RATE[measure](group == GROUP) for group in groups] for measure in measures]
    ratio, difference = certificate.results
    assert ratio.estimate == pytest.approx(min(min(row) / max(row) for row in rates))
    assert difference.estimate == pytest.approx(max(max(row) - min(row) for row in rates))
    assert certificate.passed
    assert "exact unconditional" in ratio.method


@pytest.mark.parametrize(
    ("name", "groups", "options", "message"),
    [
        ("equalised_odds", "ab", {"ratio": 0.8}, "Did you mean 'equalized_odds'"),
        ("equalized_odds", ["a", "a"], {"ratio": 0.8}, "two or more groups"),
        ("equalized_odds", ["a", "b"], {}, "either a ratio"),
        ("equalized_odds", ["a", "b"], {"ratio": 0.8, "difference": 0.1}, "either a ratio"),
        ("equalized_odds", ["a", "b"], {"ratio": 80}, "between 0 and 1"),
    ],
)
def test_mistakes(name, groups, options, message):
    with pytest.raises(hb.HarmboundError, match=message):
        hb.preset(name, groups, **options)
