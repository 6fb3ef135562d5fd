"""Reading a user's TOML file."""

import tomllib
from collections.abc import Collection, Mapping
from typing import Any

from harmbound.data.atomic import StrPath
from harmbound.data.decoding import open_text
from harmbound.errors import InputError, did_you_mean, listing

_MOST_CHARACTERS = 1 << 20


def read_toml(path: StrPath) -> dict[str, Any]:
    """Any ordinary encoding and line ending will do."""
    with open_text(path) as stream:
        text = stream.read(_MOST_CHARACTERS + 1)
    if len(text) > _MOST_CHARACTERS:
        raise InputError(
            f"{path} is over 1 MB, so it is no settings file. Check that it is the one you meant."
        )
    try:
        return tomllib.loads(text.replace("\r\n", "\n").replace("\r", "\n"))
    except (ValueError, RecursionError) as error:
        remedy = "Put text in straight quotes, and a Windows path in single ones."
        raise InputError(f"{path} is not valid TOML: {error}\n  {remedy}") from None


def check_keys(
    given: Mapping[str, object], known: Collection[str], required: Collection[str], where: str
) -> None:
    """Refuse a key that would be ignored, and name one that is missing."""
    for key in given:
        if key not in known:
            raise InputError(
                f"{where}: unknown key {key!r}.{did_you_mean(key, known)}\n  The keys are: {', '.join(known)}."
            )
    if absent := [key for key in required if key not in given]:
        raise InputError(f"{where} lacks {listing(absent)}. Add {'it' if len(absent) == 1 else 'them'}.")
