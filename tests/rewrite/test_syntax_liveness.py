"""Live variables of Python syntax, which lowering, `launch` blocks and `discover` share."""

import ast

import pytest

from offload.rewrite.source.liveness import Liveness


@pytest.mark.parametrize(
    "text, exposed, assigned",
    [
        ("x = a\ny = x", "a", "x y"),
        ("x += a", "x a", "x"),
        ("if a: x = y = 1\nelse: x = 2\nb[y] = x", "a b y", "x"),
        ("for x in a: y = x\nb(y)", "a b y", ""),
        ("while a:\n if b: break\n x = 1\nelse: x = y", "a b y", ""),
        ("if (x := a) and (y := x): b(y)", "a b y", "x"),
        ("y = [x for x in x if a]", "x a", "y"),
        ("y = lambda x=x, b=1: x + a + b", "x a", "y"),
        ("try:\n x = a()\nexcept b as y:\n y(x)", "a b x", ""),
        ("try:\n x = a()\nexcept b:\n x = 1\nfinally:\n y = 2", "a b", "x y"),
        ("try:\n x = a()\n return\nfinally:\n b(x)", "a b x", "x"),
        ("match a:\n case [x]: y = x\n case _: y = b", "a b", "y"),
        ("if a: raise b\nelse: x = 1", "a b", "x"),
        ("if a: continue\nx = 1", "a", ""),
    ],
)
def test_what_statements_need_and_are_sure_to_assign(text, exposed, assigned):
    found = Liveness(ast.parse(text).body, at_end="xy")
    assert (list(found.exposed), sorted(found.assigned)) == (exposed.split(), assigned.split())


def test_a_loop_keeps_only_what_a_later_trip_or_its_sequel_reads():
    body = ast.parse("for i in a:\n t = i + s\n s = t\n last = t\n unused = t\nreturn last").body
    found = Liveness(body)
    assert set(found.head[body[0]]) == {"s", "last"}
    assert set(found.after[body[0].body[0]]) == {"t"}
