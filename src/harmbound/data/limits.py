"""Limits that stop a damaged file from filling the memory or the disk. All are far above real use."""

from harmbound.errors import InputError

CELL_CHARACTERS = 10_000_000
COLUMNS = 100_000
FREE_EXPANSION_BYTES = 128 << 20
EXPANSION_RATIO = 250


def check_expansion(name: str, packed: int, unpacked: int) -> None:
    """Refuse compressed data that is both large and out of all proportion to its packed size."""
    if unpacked > max(FREE_EXPANSION_BYTES, EXPANSION_RATIO * packed):
        raise InputError(
            f"{name} unpacks to over {FREE_EXPANSION_BYTES >> 20} MiB and over {EXPANSION_RATIO} times its "
            "size, which is the limit. If it is sound, save it as an uncompressed CSV file."
        )


def check_width(name: str, columns: int) -> None:
    """Refuse a table with too many columns."""
    if columns > COLUMNS:
        raise InputError(
            f"{name} has {columns:,} columns, and the limit is {COLUMNS:,}. "
            "Check that each row is on a line of its own."
        )


def too_long(where: str) -> InputError:
    """The error for a cell or a line past the limit."""
    return InputError(
        f"{where}: a cell or line is longer than the limit of {CELL_CHARACTERS:,} characters. "
        "Look for a quote that is never closed, or shorten the text."
    )
