"""The patterns of a `match` statement, as tests that bind the names in them."""

import ast
import operator
from collections.abc import Callable, Sequence
from functools import partial

from offload.ir import ops
from offload.ir.expr import Expr
from offload.rewrite.context import Context
from offload.rewrite.core.conversions import to_index
from offload.rewrite.core.values import Choice, Opaque, Slice, Value, constant, python, type_of
from offload.rewrite.objects import attributes, operators
from offload.rewrite.syntax.expressions import evaluate, locate
from offload.rewrite.syntax.names import write_name


def matches(cx: Context, subject: Value, pattern: ast.pattern) -> Expr:
    def each(tests: Sequence[Callable[[], Expr]], every: bool) -> Expr:
        if not tests:
            return operators.boolean(every)
        first, rest = tests[0](), lambda: python(each(tests[1:], every))
        return operators.truth(cx, cx.branch(first if every else ops.not_(first), rest, lambda: constant(not every)))

    locate(cx, pattern)
    if isinstance(subject, Opaque) and isinstance(pattern, ast.MatchSequence):
        cx.refuse("this pattern cannot be compiled for a value from Python", "test `len` and `isinstance`")
    subject = cx.inputs.current(cx.state, subject)
    match pattern:
        case ast.MatchValue(value):
            return operators.truth(cx, operators.binary(cx, operators.OPERATORS["Eq"], subject, evaluate(cx, value)))
        case ast.MatchSingleton(singleton):
            return operators.identical(cx, subject, constant(singleton))
        case ast.MatchOr(patterns):
            return each([partial(matches, cx, subject, option) for option in patterns], False)
        case ast.MatchAs(inner, name):
            fits = matches(cx, subject, inner) if inner else ops.TRUE
            cx.branch(fits, lambda: write_name(cx, name, subject) if name else None)
            return fits
        case ast.MatchSequence() if type(subject) is Choice:
            return operators.truth(cx, cx.each(subject, lambda option: python(matches(cx, option, pattern))))
        case ast.MatchSequence(patterns):
            if not issubclass(kind := type_of(subject), Sequence) or issubclass(kind, str | bytes | bytearray):
                return ops.FALSE
            star = next((k for k, part in enumerate(patterns) if isinstance(part, ast.MatchStar)), len(patterns))
            length, count = to_index(cx, cx.run(len, subject)), len(patterns)

            def item_fits(k: int, part: ast.pattern) -> Expr:
                if not isinstance(part, ast.MatchStar):
                    return matches(cx, cx.run(operator.getitem, subject, k if k < star else k - count), part)
                if part.name:
                    rest = Slice(python(k), python(ops.add(length, k + 1 - count)))
                    write_name(cx, part.name, cx.run(operator.getitem, cx.run(list, subject), rest))
                return ops.TRUE

            has_room = ops.ge(length, count - 1) if star < count else ops.eq(length, count)
            return each([lambda: has_room, *(partial(item_fits, *pair) for pair in enumerate(patterns))], True)
        case ast.MatchClass(cls, positional, keys, patterns):
            found = evaluate(cx, cls)
            names = getattr(cx.static(found, "the class"), "__match_args__", None) if positional else ()

            def field_fits(name: str | None, part: ast.pattern) -> Expr:
                return matches(cx, attributes.get_attribute(cx, subject, name) if name else subject, part)

            parts = zip((*(names or [None])[: len(positional)], *keys), (*positional, *patterns))
            is_one = lambda: operators.truth(cx, cx.run(isinstance, subject, found))  # noqa: E731
            return each([is_one, *(partial(field_fits, *part) for part in parts)], True)
    cx.refuse("this pattern cannot be compiled", "match on values, or use `if`")
