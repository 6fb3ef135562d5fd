"""What the readers of all formats share: the user's overrides, and the pieces that they yield."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from harmbound.errors import InputError

if TYPE_CHECKING:
    import numpy as np
    import pyarrow as pa
    from numpy.typing import NDArray

_NAMED_MARKS = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "pipe": "|", "space": " "}
_DECIMAL_MARKS = {"point": ".", ".": ".", "comma": ",", ",": ","}


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Overrides for what the reader would otherwise work out. None means "work it out"."""

    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    quotes: Literal["csv", "plain"] | None = None
    sheet: str | None = None
    skip_rows: int | None = None

    def __post_init__(self) -> None:
        if self.delimiter is not None:
            mark = _NAMED_MARKS.get(self.delimiter.lower(), self.delimiter)
            if len(mark) != 1 or mark in '"\r\n':
                raise InputError(
                    f"--delimiter cannot be {mark!r}. Give one character, or comma, semicolon, tab or pipe."
                )
            object.__setattr__(self, "delimiter", mark)
        if self.decimal is not None:
            if self.decimal.lower() not in _DECIMAL_MARKS:
                raise InputError(f"--decimal cannot be {self.decimal!r}. Give point or comma.")
            object.__setattr__(self, "decimal", _DECIMAL_MARKS[self.decimal.lower()])
        if self.quotes not in (None, "csv", "plain"):
            raise InputError(f"--quotes cannot be {self.quotes!r}. Give csv or plain.")
        if self.skip_rows is not None and self.skip_rows < 0:
            raise InputError(f"--skip-rows cannot be {self.skip_rows}. Give 0 or more.")


@dataclass
class Origin:
    """One file being read: what was asked for, and what its reader has found out so far."""

    name: str
    header: bool = True
    options: ReadOptions = field(default_factory=ReadOptions)
    unit: str = "line"
    delimiter: str | None = None  # None for formats whose cells have types
    marks: dict[str, str] = field(default_factory=dict)  # by column, so that all pieces read numbers alike
    notes: list[str] = field(default_factory=list)

    def at(self, place: int) -> str:
        """A place in the file, for a message."""
        return f"{self.name}, {self.unit} {place}"

    def note(self, text: str) -> None:
        """Record a guess."""
        self.notes.append(f"{self.name}: {text}")


@dataclass(frozen=True)
class Piece:
    """Consecutive rows as columns of text, with each row's place in the file."""

    cells: pa.Table
    places: NDArray[np.int64]
