"""CPU time of one fit on LIAR beside the Seldonian Toolkit, and of `certify`. One thread each."""

import argparse
import time
from statistics import median

import numpy as np
from liar import PARTIES, RULE, fit, population, resample
from threadpoolctl import threadpool_limits
from toolkit import toolkit_seconds

import harmbound as hb

SETTINGS = {"defaults": {}, "t bounds, random decisions": {"bound": "ttest", "decisions": "random"}}


def seconds(function, *arguments, **options):
    start = time.process_time()
    function(*arguments, **options)
    return time.process_time() - start


def main(peer, data):
    samples = [resample(data, len(data[0]), seed) for seed in range(15)]
    theirs = median(toolkit_seconds(peer, *sample, RULE) for sample in samples[:3])
    print(f"seldonian-engine: {theirs:.2f} s a fit (median of 3)")
    for name, options in SETTINGS.items():
        ours = median(seconds(fit, *sample, **options) for sample in samples)
        print(f"harmbound, {name}: {ours:.3f} s a fit (median of 15), {theirs / ours:.0f} times faster")
    generator = np.random.default_rng(0)
    audits = [
        seconds(
            hb.certify, RULE, y_pred=generator.random(1000) < 0.5, sensitive_features=np.repeat(PARTIES, 500)
        )
        for _ in range(15)
    ]
    print(f"certify, 1,000 rows: {median(audits):.3f} s (median of 15), slowest {max(audits):.3f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", help="the Python of an environment that has seldonian-engine")
    peer, data = parser.parse_args().peer, population()  # this loads every library that the limit must reach
    with threadpool_limits(1):
        main(peer, data)
