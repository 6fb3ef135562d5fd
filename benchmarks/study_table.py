"""Print a finished run of the twelve LIAR studies as Markdown, beside the published figures."""

import argparse

import pandas as pd

from harmbound.experiments import summarise
from harmbound.experiments.summary import least_size

# Read off the plots of Yeh's example for the Seldonian Toolkit, at limits 0.8, 0.9 and 0.95:
# expected accuracy and solution rate on all rows, and the rows at which the solution rate reaches 0.5.
PUBLISHED = {
    "disparate-impact": [(0.544, 1, 321), (0.536, 1, 526), (0.532, 1, 862)],
    "predictive-equality": [(0.546, 1, 862), (0.537, 1, 2313), (0.535, 0.92, 3789)],
    "equal-opportunity": [(0.549, 1, 862), (0.541, 1, 1412), (0.538, 0.98, 2313)],
    "overall-accuracy-equality": [(0.558, 1, 526), (0.549, 1, 862), (0.546, 0.9, 6206)],
}


def main(results):
    curves = summarise(pd.read_csv(results))
    ours, gains = curves[curves["method"] == "harmbound"], []
    print(
        "| Study | Accuracy | Solution rate | Rows to solve half | Rows to beat the majority | Worst failure rate |"
    )
    print("| --- " * 6 + "|")
    for definition, figures in PUBLISHED.items():
        for limit, (accuracy, solved, rows) in zip((0.8, 0.9, 0.95), figures, strict=True):
            study = curves[curves["experiment"] == f"{definition}-{limit:.2f}"]
            curve, majority = (study[study["method"] == name] for name in ("harmbound", "majority"))
            last = curve.iloc[-1]
            better = least_size(curve[curve["score"] > majority["score"].iloc[-1] + 0.005])
            half, beats = (f"{size:,}" if size else "more" for size in (least_size(curve), better))
            score = f"{last['score']:.3f}" if last["solution_rate"] else "none"
            gains.append(last["score"] - accuracy)
            print(
                f"| {definition.replace('-', ' ')} {limit} | {score} ({accuracy:.3f}) "
                f"| {last['solution_rate']:.2f} ({solved:.2f}) | {half} ({rows:,}) | {beats} "
                f"| {curve['failure_rate'].max():.2f} |"
            )
    failures = (ours["failure_rate"] * ours["trials"]).sum()
    print(
        f"\nAccuracy over the published: {pd.Series(gains).mean():+.3f} on average, {min(gains):+.3f} at least."
    )
    print(
        f"{failures:.0f} of {ours['trials'].sum():,} fits broke their rule; {ours['errors'].sum()} crashed."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", help="the run's results.csv")
    main(parser.parse_args().results)
