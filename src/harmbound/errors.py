"""The errors and the warning that a user can cause. Each says what went wrong, where, and what to do."""

import difflib
import importlib.util
from collections.abc import Iterable

_MOST_LISTED = 12
_LONGEST = 200


class HarmboundError(Exception):
    """The base of every error that a user can cause."""


class InputError(HarmboundError, ValueError):
    """A value, file or option is wrong."""


class SetupError(HarmboundError):
    """The machine lacks something: a data set, a model, an extra, or room on the disk."""


class NoSolutionFound(HarmboundError):
    """Training found no model that passed the safety test, so there is nothing to predict with."""


class HarmboundWarning(UserWarning):
    """The result stands, but it may not be what the user meant."""


def listing(names: Iterable[object]) -> str:
    """Join names for a message, cutting a long list or a long name short.

    >>> len(listing(["x" * 10_000]))
    203
    """
    texts = [str(name) for name in names]
    shown = (text if len(text) <= _LONGEST else f"{text[:_LONGEST]}..." for text in texts[:_MOST_LISTED])
    rest = len(texts) - _MOST_LISTED
    return ", ".join(shown) + (f" and {rest:,} more" if rest > 0 else "")


def did_you_mean(name: str, choices: Iterable[object]) -> str:
    """A sentence, with its leading space, that offers the nearest choice; empty if none is near."""
    by_folded = {str(choice).casefold(): str(choice) for choice in choices}
    near = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[near[0]]!r}?" if near else ""


def require_extra(extra: str, *modules: str) -> None:
    """Raise with the install command unless all of an extra's `modules` are installed."""
    missing = [module for module in modules if importlib.util.find_spec(module) is None]
    if missing:
        raise SetupError(
            f"this needs {listing(missing)}, from harmbound's '{extra}' extra\n"
            f'  In a clone of harmbound, run: pip install ".[{extra}]"'
        )
