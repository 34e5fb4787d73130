"""The table of operations, and the names that the rest of the compiler uses for its rows."""

import ast
import itertools
from pathlib import Path

import pytest
from operations_kit import NUMBERS, samples

import offload
from offload.ir import ops
from offload.ir.expr import Const, Op, Var
from offload.ir.operations import OPERATIONS
from offload.ir.types import Type


def is_op(node):
    return isinstance(node, ast.Attribute) and node.attr == "op"


def places_for_names(node):
    match node:
        case ast.MatchClass(ast.Name("Op"), [first, *_]) | ast.Call(ast.Name("Op"), [first, *_]):
            return [first]
        case ast.Call(ast.Attribute(ast.Name("ops"), "apply" | "identity"), [first, *_]):
            return [first]
        case ast.Compare(left, _, others) if is_op(left):
            return others
        case ast.Match(subject, cases) if is_op(subject):
            return [case.pattern for case in cases]
    return []


def literals(node):
    if isinstance(node, ast.Constant):
        return [node.value] if isinstance(node.value, str) else []
    holds_names = isinstance(node, ast.pattern | ast.Tuple | ast.Set | ast.IfExp)
    return [name for part in ast.iter_child_nodes(node) for name in literals(part)] if holds_names else []


def names_in(source):
    places = (place for node in ast.walk(ast.parse(source)) for place in places_for_names(node))
    return {name for place in places for name in literals(place)}


def test_patterns_name_only_operations_that_exist():
    assert names_in('match e:\n case Op("a" | "b" as op): e.op in ("c",)') == {"a", "b", "c"}
    sources = {path: path.read_text("utf-8") for path in Path(offload.__file__).parent.rglob("*.py")}
    unknown = {path: names_in(text) - set(OPERATIONS) for path, text in sources.items() if "offload.ir" in text}
    assert not {path: names for path, names in unknown.items() if names}


def test_an_unknown_name_or_wrong_operands_fail_at_once():
    n = Var("n", Type.I64)
    with pytest.raises(KeyError):
        ops.apply("flordiv", n, 2)
    with pytest.raises(KeyError):
        Op("flordiv", (n, n), Type.I64)
    with pytest.raises(AssertionError):
        ops.apply("sqrt", n)
    with pytest.raises(AssertionError):
        ops.apply("div", Var("x", Type.F64))


@pytest.mark.parametrize("name", [name for name, row in OPERATIONS.items() if row.identity is not None])
def test_an_identity_changes_nothing(name):
    for type in NUMBERS:
        for value in samples(type) if type.dtype.kind in OPERATIONS[name].kinds else ():
            x, identity = Const(value, type), ops.identity(name, type)
            assert ops.apply(name, x, identity) is x
            assert not OPERATIONS[name].reduces or ops.apply(name, identity, x) is x


@pytest.mark.parametrize("name", [name for name, row in OPERATIONS.items() if row.bounds or row.is_monotone])
def test_bounds_hold_every_result(name):
    row = OPERATIONS[name]
    ranges = [(-128, -126), (-3, 2), (0, 0), (0, 5), (2, 7), (125, 127)]
    for chosen in itertools.product(ranges, repeat=row.arity):
        result = ops.apply(name, *(Var("x", Type.I8, *bounds) for bounds in chosen))
        for values in itertools.product(*(range(low, high + 1) for low, high in chosen)):
            assert result.low <= ops.apply(name, *(Const(value, Type.I8) for value in values)).value <= result.high
