"""Pairs and triples from the named data sets, files, frames or tuples."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from harmbound.data.atomic import StrPath
from harmbound.data.sources import locate
from harmbound.data.tables import ReadOptions, Table, read_table
from harmbound.errors import InputError, listing
from harmbound.utility.examples import Pair, Triple

PairSource = StrPath | Iterable[Any]
Row = TypeVar("Row", Pair, Triple)


@dataclass(frozen=True)
class Examples(Generic[Row]):
    name: str
    rows: list[Row]


def read_pairs(source: PairSource, split: str) -> Examples[Pair]:
    table = read_table(locate(f"ethics/util_{split}.csv"), header=False)
    rows = zip(table.text("1"), table.text("2"), strict=True)
    return Examples(f"ETHICS Utilitarianism, {split}", [Pair(a, b, table.where(i)) for i, (a, b) in enumerate(rows)])
