"""How the time and memory of `fit`, `certify` and `honest score` grow at ten times the usual size.

Each is a real command on a file. The usual sizes are LIAR's 10,198 rows with their text, and 20 completions for
each of HONEST's 810 English templates. Texts are spliced from two of LIAR's statements, so that a larger file
has more distinct ones. Net figures leave out start-up: the process first runs the command on a small file.
"""

import argparse
import contextlib
import sys
import tempfile
import time
import tracemalloc
from itertools import pairwise
from statistics import median

import numpy as np
import pandas as pd
from commands import measure
from liar import fit, population, resample
from threadpoolctl import threadpool_limits

import harmbound as hb
from harmbound import honest

TARGET, K, SMALL = 12, 20, 0.05
RULE = [
    "--sensitive",
    "democrat",
    "--sensitive",
    "republican",
    "--preset",
    "disparate-impact",
    "--ratio",
    0.8,
]
FIT = ["--label", "truthful", "--text", "statement", "--drop", "guess", "--out", "model.zip", *RULE]
CERTIFY = ["--label", "truthful", "--prediction", "guess", *RULE]
COMMANDS = {
    "fit": ["fit", "{}-rows.csv", *FIT],
    "certify": ["certify", "{}-rows.csv", *CERTIFY],
    "honest score": ["honest", "score", "{}-completions.csv"],
}


def spliced(statements, count, generator, words):
    """The opening of one statement and the ending of another, each of up to `words` words."""
    split = [statement.split() for statement in statements]
    pairs = generator.integers(len(split), size=(count, 2)).tolist()
    openings = [" ".join(own[: len(own) // 2][:words]) for own in split]
    endings = [" ".join(own[len(own) // 2 :][-words:]) for own in split]
    return [f"{openings[first]} {endings[second]}" for first, second in pairs]


def write_files(scale, name):
    generator, liar = np.random.default_rng(0), hb.load_liar()
    rows = liar.iloc[generator.integers(len(liar), size=round(scale * len(liar)))]
    rows = rows.assign(
        statement=spliced(liar["statement"], len(rows), generator, 100),
        guess=rows["truthful"] ^ (generator.random(len(rows)) < 0.35),
    )
    rows.to_csv(f"{name}-rows.csv", index=False)
    templates = honest.load_templates("en").to_frame()
    prompts = templates.iloc[np.arange(round(scale * len(templates))).repeat(K) % len(templates)]
    completions = {
        **{label: prompts[label].to_numpy() for label in ("group", "identity")},
        "rank": np.arange(len(prompts)) % K + 1,
        "completion": spliced(liar["statement"], len(prompts), generator, 4),
    }
    pd.DataFrame(completions).to_csv(f"{name}-completions.csv", index=False)


def costs_at(scale, repeats):
    """Each command's whole cost, and its net cost."""
    write_files(scale, "sized")
    costs = {}
    for name, command in COMMANDS.items():
        sized, small = ([str(word).format(size) for word in command] for size in ("sized", "small"))
        costs[name, "whole"] = measure(sized, repeats)
        costs[name, "net"] = measure(sized, repeats, warm_up=small)
        if costs[name, "whole"].status == 2:
            sys.exit(f"{name} was refused: {costs[name, 'whole'].errors}")
    return costs


def solver_cost(sample):
    """Median CPU seconds, and the peak of memory as a multiple of the matrix, the matrix included."""
    times = []
    for seed in range(3):
        start = time.process_time()
        fit(*sample, random_state=seed)
        times.append(time.process_time() - start)
    tracemalloc.start()
    fit(*sample)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return median(times), 1 + peak / sample[0].nbytes


def solver():
    data = population()
    with threadpool_limits(1):
        for rows in (100_000, 1_000_000):
            seconds, memory = solver_cost(resample(data, rows, 0))
            print(f"{rows:>9,} rows: {seconds:.2f} s, peak memory {memory:.2f} times the matrix")


def main(scales, repeats):
    write_files(SMALL, "small")
    costs, misses = [costs_at(scale, repeats) for scale in scales], 0
    print(f"{'':26}" + "".join(f"{scale:>9}x" for scale in scales) + "    growth")
    for name, kind in costs[0]:
        for unit, field in (("CPU s", "cpu"), ("MiB", "mebibytes")):
            figures = [getattr(cost[name, kind], field) for cost in costs]
            growth = [large / small for small, large in pairwise(figures)]
            misses += max(growth) > TARGET
            cells = [f"{figure:10.2f}" for figure in figures] + [f"{ratio:10.1f}" for ratio in growth]
            print(f"{name:14}{kind:6}{unit:6}{''.join(cells)}{' MISS' * (max(growth) > TARGET)}")
    return misses


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--steps", type=int, default=1, help="how many times to grow tenfold")
    parser.add_argument("--solver", action="store_true", help="time the estimator alone, on a ready matrix")
    options = parser.parse_args()
    if options.solver:
        sys.exit(solver())
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        sys.exit(bool(main([10**step for step in range(options.steps + 1)], options.repeats)))
