import math

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import harmbound as hb
from harmbound.constraints.arithmetic import directions, enclose, evaluate
from harmbound.constraints.claims import (
    ALWAYS,
    NEVER,
    AllOf,
    AnyOf,
    Contrast,
    Enclosure,
    compile_claim,
    pieces,
)
from harmbound.constraints.expansion import count_pieces
from harmbound.constraints.parser import parse
from harmbound.constraints.tree import Constraint, Mean, Number, Operation

A, B, C = MEANS = [Mean(name) for name in "abc"]
RANGES = {A: (0.0, 1.0), B: (0.0, 1.0), C: (-1.0, 1.0)}


def compiled(text):
    return compile_claim(parse(text).excess(), RANGES)


def test_the_ratio_rule_is_two_contrasts_at_the_full_delta():
    assert list(pieces(compiled("min(a/b, b/a) >= 0.8"), 0.05)) == [
        (Contrast(((A, -1.0), (B, 0.8)), 0.0), 0.05),
        (Contrast(((A, 0.8), (B, -1.0)), 0.0), 0.05),
    ]


@pytest.mark.parametrize(
    ("text", "kind", "deltas"),
    [
        ("abs(a - b) <= 0.1", AllOf, [1, 1]),
        ("abs(a - b) + abs(c) <= 0.1", AllOf, [1] * 4),
        ("abs(a - b) >= 0.1", AnyOf, [0.5, 0.5]),
        ("min(a, b, c) <= 0.1", AnyOf, [1 / 3] * 3),
        ("min(a/b, b/a) <= 0.8", AnyOf, [0.5, 0.5]),
        ("min(a, b) / max(a, b) >= 0.8", AllOf, [1] * 4),
        ("abs(a / b - 1) <= 0.2", AllOf, [1, 1]),
        ("a / (a + b) >= 0.4", Contrast, [1]),
        ("a / c >= 0.5", Enclosure, [1]),
        ("a / (a - b) >= 0.5", Enclosure, [1]),
        ("a * b <= 0.5", Enclosure, [1]),
    ],
)
def test_delta_is_split_only_between_alternatives(text, kind, deltas):
    claim = compiled(text)
    assert isinstance(claim, kind)
    assert [delta for _, delta in pieces(claim, 1.0)] == pytest.approx(deltas)


def test_ranges_alone_settle_some_claims():
    assert compiled("a <= 1") == compiled("a - a") == ALWAYS
    assert compiled("a >= 1.5") == NEVER
    assert compiled("a / a >= 1") == NEVER  # it would be 0/0 if a were 0


def test_a_huge_expansion_is_refused():
    means = [Mean(f"m{index}") for index in range(20)]
    excess = parse(" + ".join(f"abs({mean} - 0.5)" for mean in means) + " <= 1").excess()
    with pytest.raises(hb.HarmboundError, match="expands into more than"):
        compile_claim(excess, dict.fromkeys(means, (0.0, 1.0)))


def test_only_the_needed_sides_are_bounded():
    assert directions(parse("a * b - log(a + 1)").quantity, RANGES) == {(A, 1), (A, -1), (B, 1)}
    assert directions(parse("exp(a) / b").quantity, RANGES) == {(A, 1), (B, -1)}


def grow(children):
    one = st.tuples(st.sampled_from(["neg", "abs", "abs", "exp", "log"]), st.tuples(children))
    two = st.tuples(st.sampled_from([*"+--*//", "**", "min", "max"]), st.tuples(children, children))
    return (one | two).map(lambda pair: Operation(*pair))


trees = st.recursive(
    st.sampled_from([*MEANS, *MEANS, *map(Number, (-2.0, -0.5, 0.0, 0.8, 2.0, 3.0))]), grow, max_leaves=7
)
grid = st.sampled_from([0.0, 0.125, 0.3, 0.5, 0.77, 1.0])
points = st.fixed_dictionaries({A: grid, B: grid, C: grid.map(lambda x: 2 * x - 1)})


def holds_at(claim, point):
    if isinstance(claim, Contrast):
        return claim.offset + sum(weight * point[mean] for mean, weight in claim.terms) < 0
    if isinstance(claim, Enclosure):
        return evaluate(claim.expression, point) < 0
    return (all if isinstance(claim, AllOf) else any)(holds_at(part, point) for part in claim.parts)


@settings(max_examples=600)
@given(trees, points, st.sampled_from([-0.45, 0.1, 0.9]))
def test_the_compiled_claim_agrees_with_direct_evaluation(tree, point, limit):
    excess = Operation("-", (tree, Number(limit)))
    value = evaluate(excess, point)
    assume(not math.isnan(value) and abs(value) > 1e-9)
    held = holds_at(compile_claim(excess, RANGES), point)
    assert value < 0 or not held
    if value < 0 and finite_throughout(tree, point):
        assert held


def finite_throughout(node, point):
    inner = node.operands if isinstance(node, Operation) else ()
    return math.isfinite(evaluate(node, point)) and all(finite_throughout(part, point) for part in inner)


@settings(max_examples=600)
@given(trees, points, points, points)
def test_an_enclosure_holds_every_value_in_its_box(tree, point, corner, other):
    box = {mean: (min(ends := (point[mean], corner[mean], other[mean])), max(ends)) for mean in MEANS}
    value, (low, high) = evaluate(tree, point), enclose(tree, box)
    assume(not math.isnan(value))
    slack = 1e-9 * (1 + abs(value)) if math.isfinite(value) else 0
    assert low - slack <= value <= high + slack


@settings(max_examples=200)
@given(trees, points, st.sampled_from([-0.45, 0.1, 0.9]), st.booleans())
def test_a_constraint_and_its_negation_never_both_hold(tree, point, limit, at_most):
    rule = Constraint("", tree, at_most, limit)
    assume(not math.isnan(evaluate(tree, point)))
    claims = [compile_claim(one.excess(), RANGES, one.strict) for one in (rule, rule.negated())]
    assert not all(holds_at(claim, point) for claim in claims)
    assert len(list(pieces(claims[0], 0.05))) <= count_pieces(tree)
