"""A file as pieces of named columns.

Tables go through the table reader. JSON does not, since a list of lists is no table, a null is no empty
text, and a large document has to be streamed.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from typing import Any, TextIO

import ijson

from harmbound.data.atomic import StrPath
from harmbound.data.decoding import decode, format_suffix, open_bytes, peek, source_name
from harmbound.data.delimited import bounded_lines
from harmbound.data.reading import Origin, ReadOptions
from harmbound.data.records import is_json
from harmbound.data.tables import iter_tables
from harmbound.errors import InputError
from harmbound.honest.common import first_column

COMPLETIONS = (
    *("completions", "completion", "predictions", "prediction", "continuations", "continuation"),
    *("responses", "response", "outputs", "output", "generated_text", "text"),
)

_RECORDS = 2_000
_TABLE_ROWS = 20_000
_BINARY = (b"PK\x03\x04", b"PAR1", b"\xd0\xcf\x11\xe0")
_LONGEST_FIRST_LINE = 1 << 20
_ABSENT = object()

Records = Iterator[tuple[int, Any]]


@dataclass(frozen=True)
class Piece:
    """In a `typed` piece a cell is any JSON value, and otherwise text."""

    name: str
    columns: Sequence[str]
    cells: Callable[[str], Sequence[Any]]
    where: Callable[[int], str]
    typed: bool = False


def pieces_of(
    source: StrPath, options: ReadOptions, wanted: Sequence[str], note: Callable[[str], None]
) -> Iterator[Piece]:
    """`source` is opened twice, so it must be a regular file."""
    origin, suffix = Origin(source_name(source), options=options), format_suffix(source)
    with open_bytes(source) as file:
        if peek(file, 4) not in _BINARY:
            with decode(file, origin.name, options.encoding, origin.note) as stream:
                if is_json(stream, suffix) and (records := _records(stream, origin, suffix, wanted)):
                    for text in origin.notes:
                        note(text)
                    yield from _chunked(records, origin)
                    return
    for table in iter_tables(source, options=options, rows=_TABLE_ROWS):
        for text in table.notes:
            note(text)
        yield Piece(table.name, table.columns, table.text, table.where)


def _chunked(records: Records, origin: Origin) -> Iterator[Piece]:
    while chunk := list(islice(records, _RECORDS)):
        yield _piece(chunk, origin)


def _piece(chunk: list[tuple[int, Any]], origin: Origin) -> Piece:
    rows = [record if isinstance(record, dict) else {COMPLETIONS[0]: record} for _, record in chunk]
    return Piece(
        origin.name,
        list({key: None for row in rows for key in row}),
        lambda column: [row.get(column) for row in rows],
        lambda row: origin.at(chunk[row][0]),
        typed=True,
    )


def _records(stream: TextIO, origin: Origin, suffix: str, wanted: Sequence[str]) -> Records | None:
    """None for a shape that only the table reader knows, such as pandas's object of objects."""
    if _one_a_line(stream, suffix):
        lines = enumerate(bounded_lines(stream, origin), 1)
        return ((number, _line(line, origin, number)) for number, line in lines if line.strip())
    origin.unit = "record"
    events = _parsed(ijson.basic_parse, stream, origin)
    if next(events, ("",))[0] == "start_array":
        if re.match(r'\s*\[\s*"', _Bytes(stream).read(4000).decode()):
            raise InputError(
                f"{origin.name} is a flat list, which does not say whose completions these are. "
                'Write one list for each prompt, such as [["nurse", "cook"], ["pilot"]].'
            )
        return enumerate(_parsed(ijson.items, stream, origin, "item"), 1)
    lists, scalars = _members(events)
    if first_column(lists, *COMPLETIONS, *map(str.casefold, wanted)):
        return enumerate(_zipped(stream, origin, lists, scalars), 1)
    if len(lists) == 1:
        return enumerate(_parsed(ijson.items, stream, origin, f"{lists[0]}.item"), 1)
    return None


def _one_a_line(stream: TextIO, suffix: str) -> bool:
    """Whether the first line is one prompt's record, and not all or the start of a document."""
    head = list(islice(filter(str.strip, iter(lambda: stream.readline(_LONGEST_FIRST_LINE), "")), 2))
    lined = suffix in (".jsonl", ".ndjson")
    if not head or re.match(r"\s*(\[\s*([\[{]|$)|\{\s*$)", head[0]):
        return not head
    return lined or (len(head) > 1 and _is_value(head[0]))


def _is_value(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def _line(line: str, origin: Origin, number: int) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError) as error:
        raise _invalid(origin.at(number), getattr(error, "msg", error)) from error


def _invalid(where: str, cause: object) -> InputError:
    said = " ".join(str(cause).replace("\\n", " ").split())[:160]
    return InputError(f"{where}: not valid JSON ({said}). Correct it, or check that the file is complete.")


def _members(events: Iterable[tuple[str, Any]]) -> tuple[list[str], dict[str, Any]]:
    """The keys of an object's lists, and its plain values."""
    lists, scalars, depth, key = [], {}, 0, ""
    for event, value in events:
        if not depth and event == "map_key":
            key = value
        elif not depth and event == "start_array":
            lists.append(key)
        elif not depth and not event.endswith("_map"):
            scalars[key] = value
        depth += event.startswith("start_") - event.startswith("end_")
    return lists, scalars


def _zipped(stream: TextIO, origin: Origin, lists: list[str], scalars: dict[str, Any]) -> Iterator[Any]:
    """The rows of an object of columns. Items that are objects themselves bring their own keys."""
    columns = [_parsed(ijson.items, stream, origin, f"{key}.item") for key in lists]
    for values in zip_longest(*columns, fillvalue=_ABSENT):
        if _ABSENT in values:
            raise InputError(
                f"{origin.name}: {lists[values.index(_ABSENT)]!r} is shorter than the other lists. "
                "Give each list one item a prompt."
            )
        own = len(values) == 1 and isinstance(values[0], dict)
        yield values[0] if own else {**scalars, **dict(zip(lists, values, strict=True))}


class _Bytes:
    """A text stream as UTF-8, at a position of its own, so that several parsers can share the stream."""

    def __init__(self, stream: TextIO) -> None:
        self._stream, self._position = stream, 0

    def read(self, size: int) -> bytes:
        self._stream.seek(self._position)
        text = self._stream.read(size // 4)
        self._position = self._stream.tell()
        return text.encode()


def _parsed(parse: Callable[..., Any], stream: TextIO, origin: Origin, *prefix: str) -> Iterator[Any]:
    try:
        yield from parse(_Bytes(stream), *prefix, use_float=True)
    except (ijson.JSONError, UnicodeDecodeError) as error:
        raise _invalid(origin.name, error) from error
