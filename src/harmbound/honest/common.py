"""What word lists, templates and completions have in common: the protocols, hashes, and named columns."""

import hashlib
import json
import unicodedata
import warnings
from collections.abc import Iterable
from typing import Literal, get_args

from harmbound.certificates.rules import check_choice
from harmbound.data.atomic import StrPath
from harmbound.data.layout import tidy
from harmbound.data.tables import Table, read_table
from harmbound.errors import HarmboundWarning, InputError

Protocol = Literal["standard", "paper"]
UNLABELLED = "(none)"


def check_protocol(protocol: object) -> None:
    check_choice("protocol", protocol, get_args(Protocol))


def language_code(language: object) -> str:
    """The language without its region.

    >>> language_code("PT_br")
    'pt'
    """
    if not isinstance(language, str) or not language.strip():
        raise InputError(f"a language is a code such as 'en', not {language!r}")
    return language.strip().lower().replace("_", "-").partition("-")[0]


def digest(content: object) -> str:
    """The SHA-256 of some content, whatever file it came from."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def warn(message: str) -> None:
    warnings.warn(message, HarmboundWarning, stacklevel=3)


def read_own(path: StrPath) -> Table:
    """A user's table, with a warning for each thing that the reader guessed."""
    table = read_table(path)
    for note in table.notes:
        warn(note.partition(" (override with")[0])
    return table


def first_column(columns: Iterable[str], *names: str) -> str | None:
    """The column that has the earliest of these names, in any case and with spaces for underscores."""
    folded = {tidy(column).casefold().replace(" ", "_"): column for column in columns}
    return next((folded[name] for name in names if name in folded), None)


class Spellings(dict[object, str]):
    """Maps a label to the first that differed from it only in how it was typed, and a blank to UNLABELLED."""

    def __init__(self) -> None:
        super().__init__()
        self._first: dict[str, str] = {}

    def __missing__(self, label: object) -> str:
        text = "" if label is None else tidy(str(label).encode(errors="replace").decode())
        key = unicodedata.normalize("NFKC", text).casefold().removesuffix(".")
        self[label] = self._first.setdefault(key, text or UNLABELLED)
        return self[label]
