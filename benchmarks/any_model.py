"""Certified models beside Fairlearn's uncertified ones, on held-out rows of LIAR under the 80% rule."""

import argparse
import math

import numpy as np
import pandas as pd
from fairlearn.postprocessing import ThresholdOptimizer
from fairlearn.reductions import DemographicParity, ExponentiatedGradient
from liar import PARTIES, RULE
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import harmbound as hb

CATEGORIES = ["job", "state", "party", "context"]
COLUMNS = ["statement", *CATEGORIES]


def ours(train, test, seed, **options):
    model = hb.SeldonianClassifier(RULE, random_state=seed, **options)
    model.fit(train[COLUMNS], train["truthful"], sensitive_features=train[PARTIES])
    return model.predict(test[COLUMNS]) if model.certificate_.passed else None


def certified(train, test, seed):
    table = hb.TableFeatures(text="statement")
    words = make_column_transformer(
        (TfidfVectorizer(min_df=2, sublinear_tf=True), "statement"),
        (OneHotEncoder(max_categories=20, handle_unknown="infrequent_if_exist"), CATEGORIES),
    )
    boosting = HistGradientBoostingClassifier(max_iter=100, max_depth=3, learning_rate=0.05, max_bins=32)
    yield "harmbound, logistic", ours(train, test, seed, preprocessor=table)
    yield "harmbound, TF-IDF pipeline", ours(train, test, seed, estimator=make_pipeline(words, logistic(0.5)))
    yield "harmbound, gradient boosting", ours(train, test, seed, preprocessor=table, estimator=boosting)


def logistic(strength):
    return LogisticRegression(C=strength, max_iter=1000)


def uncertified(train, test, seed):
    """Fairlearn trains on every training row, with the same 158 features and a penalty that suits them."""
    encoder = make_pipeline(hb.TableFeatures(text="statement"), StandardScaler()).fit(train[COLUMNS])
    (seen, seen_party), (new, new_party) = (
        (encoder.transform(rows[COLUMNS]), rows["democrat"] - rows["republican"]) for rows in (train, test)
    )
    # Fairlearn bounds each group against everyone, so the square root bounds one group against another.
    reduction = ExponentiatedGradient(
        logistic(0.005), DemographicParity(ratio_bound=math.sqrt(0.8), ratio_bound_slack=0)
    )
    reduction.fit(seen, train["truthful"], sensitive_features=seen_party)
    yield "Fairlearn, ExponentiatedGradient", reduction.predict(new, random_state=seed)
    thresholds = ThresholdOptimizer(estimator=logistic(0.005), predict_method="predict_proba")
    thresholds.fit(seen, train["truthful"], sensitive_features=seen_party)
    yield (
        "Fairlearn, ThresholdOptimizer",
        thresholds.predict(new, sensitive_features=new_party, random_state=seed),
    )
    yield "Logistic regression, unconstrained", logistic(0.005).fit(seen, train["truthful"]).predict(new)


def outcomes(splits):
    liar = hb.load_liar()
    for seed in range(splits):
        test = liar.sample(frac=0.2, random_state=seed)
        for methods in (certified, uncertified):
            for method, decisions in methods(liar.drop(test.index), test, seed):
                row = {"method": method, "solved": decisions is not None, "violated": False}
                if decisions is not None:
                    rates = [np.mean(decisions[test[party] == 1]) for party in PARTIES]
                    ratio = min(rates) / max(rates)
                    row |= {
                        "accuracy": np.mean(decisions == test["truthful"]),
                        "ratio": ratio,
                        "violated": ratio < 0.8,
                    }
                yield row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=20)
    by_method = pd.DataFrame(outcomes(parser.parse_args().splits)).groupby("method", sort=False)
    print(by_method.mean().assign(accuracy_se=by_method["accuracy"].sem()).round(3).to_string())
