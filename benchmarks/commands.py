"""Running a real `harmbound` command in a child process, and measuring it. Linux only."""

import json
import os
import resource
import subprocess
import sys
import time
from typing import NamedTuple

# The child reports its own peak, since the one in its rusage starts from its parent's.
_CHILD = """
import atexit, json, re, sys, time
from harmbound.cli.main import main, run

def spent():
    peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
    return time.process_time(), int(peak) / 1024

before = 0, 0
if warm_up := json.loads(sys.argv.pop(1)):
    main(warm_up)
    before = spent()
atexit.register(lambda: print(json.dumps([a - b for a, b in zip(spent(), before)]), file=sys.stderr))
run()
"""


class Cost(NamedTuple):
    status: int
    errors: str
    wall: float
    cpu: float
    mebibytes: float


def _run(arguments, cap, warm_up):
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", _CHILD, json.dumps(list(map(str, warm_up))), *map(str, arguments)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"OMP_NUM_THREADS": "1"},
        preexec_fn=cap and (lambda: resource.setrlimit(resource.RLIMIT_AS, (cap, cap))),
    )
    wall = time.perf_counter() - start
    errors, _, figures = done.stderr.rstrip().rpartition("\n")
    if done.returncode not in (0, 1, 2) or "Traceback" in errors:
        sys.exit(f"harmbound {arguments[0]} crashed with status {done.returncode}: {errors[-2000:]}")
    return Cost(done.returncode, errors, wall, *json.loads(figures))


def measure(arguments, repeats, *, cap=None, warm_up=()):
    """The least of each cost over several runs, with the outcome of the last.

    `cap` limits the bytes of address space. CPU time and memory are net of a `warm_up` command in the same process.
    """
    costs = [_run(arguments, cap, warm_up) for _ in range(repeats)]
    return Cost(*costs[-1][:2], *map(min, list(zip(*costs, strict=True))[2:]))
