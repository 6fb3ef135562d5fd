"""Results to standard output; progress, notes and errors to standard error."""

import json
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def _inert(text: str) -> str:
    """Spell out control characters, so that text from a file or a model cannot restyle the terminal."""
    return _CONTROL.sub(lambda match: f"\\x{ord(match.group()):02x}", text)


def show(text: object = "") -> None:
    """Print a result."""
    print(_inert(str(text)))


def show_json(document: object) -> None:
    """Print a result as strict JSON."""
    print(json.dumps(document, indent=2, allow_nan=False))


def tell(text: str) -> None:
    """Print a note, warning or error, which is no part of the result."""
    print(_inert(text), file=sys.stderr)


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a `progress(done, total)` callback that draws a bar on a terminal."""
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(
        *columns, console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task(escape(_inert(label)), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
