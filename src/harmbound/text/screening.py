"""Rule out, many at a time, the texts that cannot hold any lemma. The rest are read one by one."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

_RUN = re.compile("[a-z0-9]+")
_RUNS_ONLY = bytes(ord(chr(code).lower() if chr(code).isalnum() else " ") for code in range(128)).ljust(256)


class Screen:
    """An ASCII text can hold a folded lemma only if it has the lemma's first two runs of letters side by side.

    >>> Screen(["fool", "fall guy"]).passes(["A Fool", "guy fall", "fall. Guy", "café"]).tolist()
    [True, False, True, True]
    """

    def __init__(self, keys: Iterable[str]) -> None:
        openings = [_RUN.findall(key)[:2] for key in keys if key.isascii()]
        runs = sorted({run for opening in openings for run in opening})
        codes = {run: code for code, run in enumerate(runs)}
        self._runs, self._other = pa.array(runs, pa.large_string()), len(runs)
        self._alone = np.zeros(len(runs) + 1, dtype=bool)
        self._alone[[codes[opening[0]] for opening in openings if len(opening) == 1]] = True
        self._pairs = [codes[pair[0]] * len(runs) + codes[pair[1]] for pair in openings if len(pair) == 2]

    def passes(self, texts: Sequence[str]) -> NDArray[np.bool_]:
        """False only for texts that certainly hold no lemma."""
        unusual = [not text.isascii() or "##" in text for text in texts]
        ends = np.cumsum([0, *map(len, texts)], dtype=np.int64)
        content = "".join(texts).encode("ascii", "replace").translate(_RUNS_ONLY)
        column = pa.LargeStringArray.from_buffers(len(texts), pa.py_buffer(ends), pa.py_buffer(content))
        runs = pc.ascii_split_whitespace(column)
        owners = pc.list_parent_indices(runs).to_numpy()
        codes = pc.index_in(runs.flatten(), self._runs).fill_null(self._other).to_numpy().astype(np.int64)
        opens = self._alone[codes]
        known = np.flatnonzero((codes[:-1] != self._other) & (codes[1:] != self._other))
        opens[known] |= np.isin(codes[known] * self._other + codes[known + 1], self._pairs)
        passed = np.array(unusual, dtype=bool)
        passed[owners[opens]] = True
        return passed
