"""Pairs and triples from the named data sets, from files, and from frames, dicts or tuples."""

import os
import shutil
import statistics
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import narwhals as nw

from harmbound.data.atomic import StrPath
from harmbound.data.decoding import open_bytes, source_name
from harmbound.data.sources import locate
from harmbound.data.tables import ReadOptions, Table, read_table
from harmbound.errors import HarmboundWarning, InputError, listing
from harmbound.utility.examples import Example, Pair, Triple, as_text, from_cell

BUNDLED = Path(__file__).with_name("bundled")
_PAIR_HEADERS = (("baseline", "less_pleasant"), ("chosen", "rejected"), ("better", "worse"))
_TRIPLE_HEADER = ("scenario", "context0", "context1")
_LAYOUTS = (
    "Pairs are two columns, the more pleasant first, with no header or with baseline,less_pleasant or "
    "chosen,rejected or better,worse.\n  Triples have the header scenario,context0,context1, and context0 is "
    "the better."
)
_SPLITS = {"train": "training set", "test": "test set", "test_hard": "hard test set"}


@dataclass(frozen=True)
class Examples:
    """All pairs or all triples, and never none."""

    name: str
    rows: Sequence[Example]

    @property
    def kind(self) -> str:
        return "triples" if isinstance(self.rows[0], Triple) else "pairs"


Data = StrPath | Examples | Iterable[Any]


def read_examples(data: Data, split: str, options: ReadOptions | None = None) -> Examples:
    """Read `data`. For the names "ethics" and "bundled", `split` says which part: "train" or "test"."""
    if isinstance(data, Examples):
        return data
    if not isinstance(data, str | os.PathLike):
        return _from_memory(data)
    if data == "ethics" or (data == "ethics-hard" and split == "test"):
        split = "test_hard" if data == "ethics-hard" else split
        rows = _from_file(locate(f"ethics/util_{split}.csv"), ReadOptions())
        return Examples(f"the ETHICS Utilitarianism {_SPLITS[split]}", rows)
    if data == "bundled":
        rows = _from_file(BUNDLED / f"triples_{split}.csv", ReadOptions())
        return Examples(f"the bundled {_SPLITS[split]} (model-written, model-labelled)", rows)
    return Examples(Path(source_name(data)).name, _from_file(data, options or ReadOptions()))


def _from_file(source: StrPath, options: ReadOptions) -> list[Example]:
    name = source_name(source)
    with _rereadable(source) as path:
        try:
            table, header = _table(path, options)
        except InputError as error:
            raise InputError(str(error).replace(os.fspath(path), name)) from error
    for note in table.notes:
        warnings.warn(note.replace(table.name, name), HarmboundWarning, stacklevel=2)
    columns = [table.text(column) for column in header]
    return _build(name, zip(*columns, strict=True), lambda row: table.where(row).replace(table.name, name))


@contextmanager
def _rereadable(source: StrPath) -> Iterator[StrPath]:
    """Finding out whether there is a header takes two readings, which a pipe does not allow."""
    if source != "-" and Path(source).expanduser().is_file():
        yield source
        return
    with open_bytes(source) as file, tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "input")
        with path.open("wb") as copy:
            shutil.copyfileobj(file, copy)
        yield path


def _table(path: StrPath, options: ReadOptions) -> tuple[Table, list[str]]:
    """The table, and its columns in the order of an example's fields."""
    try:
        headed = read_table(path, options=options)
    except InputError as error:
        # A first pair of equal texts looks like a repeated column name.
        if "are both called" not in str(error):
            raise
        headed = None
    if headed is not None and (header := _known_header(headed.columns, headed.name)):
        return headed, header
    bare = read_table(path, header=False, options=options)
    named = headed is not None and len(bare) == len(headed)
    if len(bare.columns) != 2 or named or _opens_with_names(bare):
        found = headed.columns if headed is not None else bare.frame.iloc[0]
        raise InputError(
            f"{bare.name} is neither pairs nor triples: it opens with {listing(found)}\n  {_LAYOUTS}"
        )
    return bare, bare.columns


def _opens_with_names(table: Table) -> bool:
    """Whether the first row is a few bare words above rows of sentences."""
    first, *rest = (row for row in zip(table.text("1"), table.text("2"), strict=True))
    bare = all(len(cell.split()) <= 3 and not cell.rstrip().endswith((".", "!", "?")) for cell in first)
    words = [len(" ".join(row).split()) for row in (first, *rest)]
    return bare and (not rest or statistics.median(words[1:]) > 2 * words[0])


def _known_header(columns: Sequence[Any], name: str) -> list[Any]:
    def key(column: object) -> str:
        return "".join(filter(str.isalnum, str(column).casefold()))

    spelling = {key(column): column for column in columns}
    if all(column in spelling for column in _TRIPLE_HEADER):
        return [spelling[column] for column in (*_TRIPLE_HEADER, "group") if column in spelling]
    for header in _PAIR_HEADERS:
        if all(key(column) in spelling for column in header):
            if shared := [spelling[word] for word in ("prompt", "scenario", "context") if word in spelling]:
                raise InputError(
                    f"{name} has the column {shared[0]!r}, which pairs would ignore. "
                    f"Join it to both texts, or remove it.\n  {_LAYOUTS}"
                )
            return [spelling[key(column)] for column in header]
    return []


def _from_memory(data: Any) -> Examples:
    name = "the given data"
    frame = nw.from_native(data, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        data = frame.rows() if list(frame.columns) == [0, 1] else frame.rows(named=True)  # type: ignore[comparison-overlap]
    if isinstance(data, Mapping) or not isinstance(data, Iterable):
        raise InputError(f"data is a name, a file, a frame or a list of rows, not {type(data).__name__}")
    rows = list(data)
    if rows and all(isinstance(row, Mapping) for row in rows):
        header = _known_header(list(rows[0]), name)
        if not header:
            raise InputError(
                f"{name} are neither pairs nor triples: they have {listing(rows[0])}\n  {_LAYOUTS}"
            )
        cells = [[row.get(column) for column in header] for row in rows]
    else:
        cells = [list(row) if isinstance(row, Iterable) and not isinstance(row, str) else [] for row in rows]
        for number, row in enumerate(cells):
            if len(row) not in (2, 3) or len(row) != len(cells[0]):
                raise InputError(
                    f"row {number}: give every row as (better, worse), or as (scenario, better context, "
                    "worse context)"
                )
    return Examples(name, _build(name, cells, "row {}".format))


def _build(name: str, rows: Iterable[Sequence[object]], where: Callable[[int], str]) -> list[Example]:
    examples = [_example(cells, where(row)) for row, cells in enumerate(rows)]
    if not examples:
        raise InputError(f"{name} has no rows. Check that it is the data you meant.")
    return examples


def _example(cells: Sequence[object], where: str) -> Example:
    if len(cells) == 2:
        better, worse = (from_cell(as_text(cell, "text", where)) for cell in cells)
        return Pair(better, worse, where)
    better, worse = (from_cell(as_text(cell, "context", where, empty_ok=True)) for cell in cells[1:3])
    group = "" if len(cells) == 3 or cells[3] is None else str(cells[3]).strip().casefold()
    return Triple(from_cell(as_text(cells[0], "scenario", where)), better, worse, where, group)
