"""The stamp that every stored document carries, and its check."""

from typing import Any

from harmbound._version import __version__
from harmbound.errors import InputError


def stamp(kind: str, version: int) -> dict[str, Any]:
    """The first keys of a stored document of this `kind`."""
    return {"format": f"harmbound.{kind}", "format_version": version, "harmbound_version": __version__}


def check_stamp(document: object, kind: str, newest: int, source: str) -> int:
    """Return the document's format version, refusing another kind of document or a newer format."""
    if not isinstance(document, dict) or document.get("format") != f"harmbound.{kind}":
        raise InputError(f"{source} is not a harmbound {kind}. Check that it is the file you meant.")
    version = document.get("format_version")
    if not isinstance(version, int) or version < 1:
        raise InputError(f"{source} is damaged: it has no format version. Restore it from a copy.")
    if version > newest:
        raise InputError(
            f"{source} has format version {version}, and harmbound {__version__} reads up to {newest}. "
            "Upgrade harmbound."
        )
    return version
