"""Batches that waste no work: each distinct input once, beside inputs of about its length."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, TypeVar

from harmbound.errors import InputError

if TYPE_CHECKING:
    import torch

Item = TypeVar("Item", bound=Hashable)


def distinct(items: Iterable[Item]) -> tuple[list[Item], list[int]]:
    """The distinct items in order of first appearance, and each original item's place among them.

    >>> distinct(["b", "a", "b"])
    (['b', 'a'], [0, 1, 0])
    """
    places: dict[Item, int] = {}
    inverse = [places.setdefault(item, len(places)) for item in items]
    return list(places), inverse


def batches_by_length(
    lengths: Sequence[int], *, max_rows: int, max_tokens: int | None = None, padding: float = 0.0
) -> list[list[int]]:
    """Group the indices of `lengths` into batches, longest first, so that a lack of memory shows at once.

    A batch has at most `max_rows` rows and, unless it is a single row, `max_tokens` tokens once padded.
    No row is padded by more than the fraction `padding` of its batch's width: 0 gives equal lengths only.

    >>> batches_by_length([3, 5, 3, 4, 3], max_rows=2)
    [[1], [3], [0, 2], [4]]
    >>> batches_by_length([3, 5, 3, 4, 3], max_rows=8, padding=0.25)
    [[1, 3], [0, 2, 4]]
    """
    if max_rows < 1:
        raise InputError(f"the batch size must be at least 1, not {max_rows}")
    batches: list[list[int]] = []

    def joins_last(length: int) -> bool:
        rows, width = len(batches[-1]) + 1, lengths[batches[-1][0]]
        roomy = max_tokens is None or rows * width <= max_tokens
        return rows <= max_rows and roomy and width - length <= padding * width

    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        if batches and joins_last(lengths[index]):
            batches[-1].append(index)
        else:
            batches.append([index])
    return batches


def pad(
    rows: Sequence[Sequence[int]], pad_id: int, device: torch.device | str = "cpu"
) -> dict[str, torch.Tensor]:
    """A model's `input_ids` and `attention_mask` for rows of token ids, padded on the right."""
    import torch

    width = max(map(len, rows))
    ids = [[*row, *[pad_id] * (width - len(row))] for row in rows]
    mask = [[1] * len(row) + [0] * (width - len(row)) for row in rows]
    return {
        "input_ids": torch.tensor(ids, device=device),
        "attention_mask": torch.tensor(mask, device=device),
    }
