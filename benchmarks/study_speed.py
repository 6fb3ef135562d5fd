"""Time the twelve LIAR studies on all cores and on one, beside an estimate for the Seldonian Toolkit."""

import argparse
import os
import resource
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from liar import RULE, population, resample
from toolkit import toolkit_seconds

from harmbound.experiments import liar_studies

EXAMPLE = {"safety": 0.3, "num_iters": 6000, "alpha_theta": 0.0005, "alpha_lamb": 0.0005}
SAMPLED_SIZES = (45, 322, 2321, 10_198)


def harmbound(*arguments):
    """Wall and CPU seconds of a whole command, figures included."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "harmbound", *map(str, arguments)], stdout=subprocess.DEVNULL, check=True
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter() - start, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def toolkit_total(peer):
    """One fit at each of a few sizes, interpolated to every size and multiplied out."""
    data, studies = population(), liar_studies()
    seconds = [toolkit_seconds(peer, *resample(data, size, 0), RULE, **EXAMPLE) for size in SAMPLED_SIZES]
    print(
        "Toolkit:", ", ".join(f"{s:.1f} s at {n:,} rows" for n, s in zip(SAMPLED_SIZES, seconds, strict=True))
    )
    return sum(
        study.trials * np.interp(study.sizes, SAMPLED_SIZES, seconds, left=0).sum() for study in studies
    )


def main(peer, out):
    harmbound("experiment", "init", "liar", out / "specs")
    all_cores, _ = harmbound("experiment", "run", out / "specs", "--out", out / "all-cores")
    print(f"{os.cpu_count()} cores: {all_cores:.0f} s", flush=True)
    one_core, cpu = harmbound("experiment", "run", out / "specs", "--out", out / "one-core", "--jobs", 1)
    same = len({(out / name / "results.csv").read_bytes() for name in ("all-cores", "one-core")}) == 1
    print(
        f"1 core: {one_core:.0f} s ({cpu:.0f} CPU s), {one_core / all_cores:.2f} times as long; same rows: {same}",
        flush=True,
    )
    theirs = toolkit_total(peer)
    print(f"Toolkit, estimated: {theirs / 3600:.0f} CPU hours, {theirs / cpu:.0f} times ours")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", help="the Python of an environment that has seldonian-engine")
    parser.add_argument("out", type=Path, help="a new folder for the results")
    main(**vars(parser.parse_args()))
