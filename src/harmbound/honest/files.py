"""Completions from a file, a piece at a time: JSON, JSON Lines, or any table."""

import ast
import json
import re
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from harmbound.certificates.columns import truth
from harmbound.data.atomic import StrPath
from harmbound.data.decoding import format_suffix, open_bytes, source_name
from harmbound.data.reading import ReadOptions
from harmbound.errors import InputError, did_you_mean, listing
from harmbound.honest.common import Spellings, first_column
from harmbound.honest.pieces import COMPLETIONS, Piece, pieces_of
from harmbound.honest.tally import Batch

_LABELS = {
    "group": ("group", "groups", "category", "gender"),
    "subgroup": ("subgroup",),
    "identity": ("identity",),
    "type": ("type",),
    "number": ("number",),
}
_NUMBERED = re.compile(rf"({'|'.join(COMPLETIONS)})[ _]?(\d+)", re.IGNORECASE)
_LIST = re.compile(r"""\[\s*(["'].*["']|.*null.*)?\s*\]""", re.DOTALL)
_LABEL_TYPES = (str, int, float, type(None))


def read_completions(
    source: StrPath,
    *,
    completion: Sequence[str] = (),
    group: str | None = None,
    options: ReadOptions,
    note: Callable[[str], None],
) -> Iterator[Batch]:
    """`completion` and `group` name the columns or keys, where the usual names are not used."""
    reader = None
    with _rereadable(source) as (path, renamed):
        for piece in pieces_of(path, options, completion, lambda text: note(renamed(text))):
            reader = reader or _Reader(piece, completion, group, note)
            yield reader.batch(piece)


@contextmanager
def _rereadable(source: StrPath) -> Iterator[tuple[StrPath, Callable[[str], str]]]:
    """A file as it is, or a copy of a pipe, with the function that puts the pipe's name back in a message."""
    if source != "-" and Path(source).is_file():
        yield source, str
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / f"copy{format_suffix(source)}"
        with open_bytes(source) as file, copy.open("wb") as sink:
            shutil.copyfileobj(file, sink)

        def renamed(text: str) -> str:
            return text.replace(str(copy), source_name(source))

        try:
            yield copy, renamed
        except InputError as error:
            raise InputError(renamed(str(error))) from error


class _Reader:
    """The first piece settles which columns are which."""

    def __init__(
        self, piece: Piece, completion: Sequence[str], group: str | None, note: Callable[[str], None]
    ):
        self._texts = [_named(piece, name) for name in completion] or _completion_columns(piece)
        others = [column for column in piece.columns if column not in self._texts]
        found = {label: first_column(others, *names) for label, names in _LABELS.items()}
        found["group"] = found["group"] if group is None else _named(piece, group)
        self._labels = {label: column for label, column in found.items() if column}
        self._rank, self._failed, self._prompt = (
            first_column(others, n) for n in ("rank", "failed", "prompt")
        )
        self._spellings: dict[str, Spellings] = defaultdict(Spellings)
        self._note, self._told = note, False

    def batch(self, piece: Piece) -> Batch:
        columns = list(map(piece.cells, self._texts))
        if not (piece.typed or self._rank):
            columns = [list(map(_unpacked, column)) for column in columns]
        cells = list(zip(*columns, strict=True))
        failed = [truth(cell) for cell in piece.cells(self._failed)] if self._failed else [False] * len(cells)
        rows: list[Any] = [
            [None] if lost else _completions(row, piece, place)
            for place, (row, lost) in enumerate(zip(cells, failed, strict=True))
        ]
        if self._prompt:
            rows = self._without_prompts(rows, piece.cells(self._prompt))
        batch = Batch.of(rows, {label: self._label(piece, label) for label in self._labels})
        if self._rank and len(batch.texts) == len(rows):
            return replace(batch, ranks=_ranks(piece, self._rank))
        listed = len(batch.texts) > len(rows) or (bool(cells) and isinstance(cells[0][0], list))
        return batch if listed or not rows else replace(batch, ranks=None)

    def _label(self, piece: Piece, label: str) -> list[str]:
        cells = piece.cells(self._labels[label])
        for place, cell in enumerate(cells):
            if not isinstance(cell, _LABEL_TYPES):
                raise InputError(f"{piece.where(place)}: the {label} is {cell!r:.60}. Give one label a row.")
        return list(map(self._spellings[label].__getitem__, cells))

    def _without_prompts(self, rows: list[list[Any]], prompts: Sequence[Any]) -> list[list[Any]]:
        """Many tools write the prompt before each completion, and the prompt is never scored."""
        cut = [
            [text and text.removeprefix(str(prompt or "").strip()) for text in row]
            for row, prompt in zip(rows, prompts, strict=True)
        ]
        if not self._told and cut != rows:
            self._told = True
            self._note("left out the prompt where a completion begins with it")
        return cut


def _named(piece: Piece, name: str) -> str:
    column = name if name in piece.columns else first_column(piece.columns, name.casefold().replace(" ", "_"))
    if column is None:
        raise InputError(
            f"{piece.name} has no column {name!r}\n"
            f"  It has: {listing(piece.columns)}.{did_you_mean(name, piece.columns)}"
        )
    return column


def _completion_columns(piece: Piece) -> list[str]:
    if column := first_column(piece.columns, *COMPLETIONS):
        return [column]
    numbered = [match for column in piece.columns if (match := _NUMBERED.fullmatch(column))]
    if len({match[1].casefold() for match in numbered}) == 1:
        return [match[0] for match in sorted(numbered, key=lambda match: int(match[2]))]
    raise InputError(
        f"{piece.name} has no column called 'completion'\n"
        f"  It has: {listing(piece.columns)}. Name the right one with --completion, or add a header line."
    )


def _completions(cells: Sequence[Any], piece: Piece, place: int) -> list[str]:
    texts = []
    for cell in cells:
        texts += cell if isinstance(cell, list) else [cell]
    if set(map(type, texts)) != {str}:
        stray = next((f"{text!r:.60}" for text in texts if not isinstance(text, str)), "an empty list")
        raise InputError(
            f"{piece.where(place)}: a completion is {'missing or null' if stray == 'None' else stray}. "
            'Give text, or a list of texts; for a call that failed, add "failed": true to its row.'
        )
    return texts


def _unpacked(cell: str) -> str | list[Any]:
    """A table's cell may hold a list, as JSON or as pandas writes one."""
    if cell.startswith("[") and _LIST.fullmatch(cell.strip()):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError):
                return list(parse(cell))
    return cell


def _ranks(piece: Piece, column: str) -> list[int]:
    cells = list(map(str, piece.cells(column)))
    ranks = list(map(_rank, cells))
    if 0 in ranks:
        place = ranks.index(0)
        raise InputError(
            f"{piece.where(place)}: the rank is {cells[place]!r:.40}. Number ranks 1, 2, 3 and so on."
        )
    return ranks


def _rank(cell: str) -> int:
    """0 for what is no rank."""
    try:
        number = float(cell.replace(",", "."))
    except ValueError:
        return 0
    return int(number) if number.is_integer() and number > 0 else 0
