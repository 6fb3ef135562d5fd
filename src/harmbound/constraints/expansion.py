"""Sums of terms, and how many comparisons one expands into, counted without building them."""

import math

from harmbound.constraints.tree import Node, Number, Operation
from harmbound.errors import InputError

MAX_PIECES = 5_000
KINKS = ("min", "max", "abs")
ONE = Number(1.0)
Sum = dict[Node, float]
"""Weights of the terms that are not themselves sums. The constant is the weight of `ONE`."""


def add(total: Sum, node: Node, weight: float) -> Sum:
    """Add `weight * node` to `total`, opening up sums and constant factors."""
    match node:
        case Number(value):
            total[ONE] = total.get(ONE, 0.0) + weight * value
        case Operation("+" | "-" as name, (left, right)):
            add(add(total, left, weight), right, weight if name == "+" else -weight)
        case Operation("neg", (operand,)):
            add(total, operand, -weight)
        case Operation("*", (Number(factor), operand) | (operand, Number(factor))):
            add(total, operand, weight * factor)
        case Operation("/", (operand, Number(divisor))) if divisor:
            add(total, operand, weight / divisor)
        case _:
            total[node] = total.get(node, 0.0) + weight
    return total


def count_pieces(expression: Node) -> int:
    """The comparisons that bounding `expression` takes, before any that cancel or repeat are dropped.

    >>> from harmbound.constraints.parser import parse
    >>> count_pieces(parse("abs(a - b) + max(a, b, c) <= 1").quantity)
    6
    """
    terms = [node for node, weight in add({}, expression, 1.0).items() if weight and node != ONE]
    kinks = [node for node in terms if isinstance(node, Operation) and node.name in KINKS]
    ratios = [node.operands for node in terms if isinstance(node, Operation) and node.name == "/"]
    factors = [sum(map(count_pieces, kink.operands)) * (2 if kink.name == "abs" else 1) for kink in kinks]
    denominators = {denominator for _, denominator in ratios}
    if len(denominators) == 1 and len(kinks) + len(ratios) == len(terms):  # so that it can be cleared
        factors += map(count_pieces, (*denominators, *(numerator for numerator, _ in ratios)))
    return math.prod(factors)


def check_pieces(count: int) -> None:
    """Refuse a constraint with too many comparisons."""
    if count > MAX_PIECES:
        raise InputError(
            f"the constraint expands into more than {MAX_PIECES:,} comparisons. "
            "Use fewer groups, or fewer abs, min and max in one sum."
        )
