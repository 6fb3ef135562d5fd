"""How the time and memory of a default fit grow from 100,000 to 1,000,000 resampled rows of LIAR."""

import time
import tracemalloc
from statistics import median

from liar import fit, population, resample
from threadpoolctl import threadpool_limits


def measure(sample):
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


if __name__ == "__main__":
    data, times = population(), []
    with threadpool_limits(1):
        for rows in (100_000, 1_000_000):
            seconds, memory = measure(resample(data, rows, 0))
            times.append(seconds)
            print(f"{rows:>9,} rows: {seconds:.2f} s, peak memory {memory:.2f} times the matrix")
    print(f"time grows {times[1] / times[0]:.1f}-fold")
