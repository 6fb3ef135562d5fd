"""Solution rate, accuracy and violations under the 80% rule, on the decisions that `predict` returns."""

import argparse

import numpy as np
from liar import fit, population, resample

TRIALS = 50


def outcome(model, features, labels, parties):
    decisions = model.predict(features)
    rates = [decisions[party == 1].mean() for party in parties.T]
    return (decisions == labels).mean(), min(rates) / max(rates)


def trials(data, held_out):
    for seed in range(TRIALS):
        if held_out:
            order = np.random.default_rng(seed).permutation(len(data[0]))
            judged, train = ([array[rows] for array in data] for rows in np.split(order, [len(order) // 5]))
        else:
            judged, train = data, resample(data, len(data[0]), seed)
        model = fit(*train, random_state=seed)
        if model.certificate_.passed:
            yield outcome(model, *judged)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--text-features", default="default")
    data = population(parser.parse_args().text_features)
    accuracy, ratio = np.array(list(trials(data, held_out=False))).T
    print(f"{data[0].shape[1]} features, {TRIALS} resamples, judged on all of LIAR:")
    print(f"  solved {len(ratio)}, accuracy {accuracy.mean():.3f}, violations {(ratio < 0.8).sum()}")
    accuracy, ratio = np.array(list(trials(data, held_out=True))).T
    print(f"{TRIALS} splits, judged on the 20% held out:")
    print(f"  solved {len(ratio)}, accuracy {accuracy.mean():.3f}, mean ratio {ratio.mean():.3f}")
