"""Trials on this machine's cores."""

from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor

from joblib import Parallel, delayed, parallel_config
from threadpoolctl import threadpool_limits

from harmbound.errors import SetupError
from harmbound.experiments.trial import Row, Shared, Trial, run_trial


def on_cores(shared: Shared, trials: Sequence[Trial], jobs: int) -> Iterator[list[Row]]:
    """Every process gets one BLAS thread: more would oversubscribe the cores, and change the last digits."""
    with threadpool_limits(1), parallel_config(backend="loky", inner_max_num_threads=1):
        pool = Parallel(
            min(jobs, len(trials)), return_as="generator_unordered", batch_size=1, max_nbytes="64K"
        )
        try:
            yield from pool(delayed(run_trial)(shared, trial) for trial in trials)
        except BrokenExecutor as error:
            raise SetupError(
                "a worker process died, most often for lack of memory. Finished trials are saved.\n"
                "  Run the same command again to resume, perhaps with fewer --jobs."
            ) from error
