"""Register promotion: the one way in which array elements become variables. Its callers choose the elements.

    for k in range(n):                  t = first = out[i] if it exists else 0
        if p(k): out[i] += a[k]   ->    for k in range(n): t = t + a[k] if p(k) else t
                                        if t differs from first: out[i] = t

Legal when nothing in the loop reaches the element by another name. A loop that stores nothing must still store
nothing, because the element may then be another thread's.
"""

from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import replace

from offload.analysis.memory.effects import effects, variables_of
from offload.analysis.memory.elements import Element, differ
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import as_body, without_assignment
from offload.ir.expr import Const, Expr, Var
from offload.ir.types import Type

Values = dict[Element, Expr]
Groups = dict[Element, list[ir.Access]]
_Joined = dict[Element, Var]


def variable(name: str, type: Type) -> Element:
    """An element without memory. Code can load and store it like a mutable variable, and then `promote` it."""
    return ir.Array.fresh(name, type.dtype, []), ()


def promote(body: Iterable[ir.Stmt], values: Values, joins: Mapping[ir.Label, _Joined] | None = None) -> ir.Body:
    """Turn the accesses of some elements into SSA values. `values` holds each one's value, before and after.

    `joins` has the results that were added to each enclosing block.
    """
    result: list[ir.Stmt] = []
    for stmt in body:
        if isinstance(stmt, ir.Access) and (stmt.array, stmt.index) in values:
            result.append(_as_let(stmt, values))
        elif isinstance(stmt, ir.Exit) and joins and stmt.label in joins:
            result = [*_assigning(tuple(result), joins[stmt.label], values), stmt]
        else:
            result.append(_through(stmt, values, joins or {}) if stmt.BODIES else stmt)
    return tuple(result)


def _through(stmt: ir.Stmt, values: Values, joins: Mapping[ir.Label, _Joined]) -> ir.Stmt:
    """Each element that the bodies store becomes a result or a carried variable."""
    is_stored = not {array for array, _ in values}.isdisjoint(effects(stmt).writes)
    stores = (s for s in walk.statements([stmt] * is_stored) if isinstance(s, ir.Store | ir.Update))
    stored = dict.fromkeys(element for s in stores if (element := (s.array, s.index)) in values)
    joined = {element: Var(element[0].name, element[0].type) for element in stored}
    if isinstance(stmt, ir.Block):
        joins = {**joins, stmt.label: joined}
    if isinstance(stmt, ir.For | ir.Loop) and joined:
        initial = (*stmt.initial, *(values[element] for element in joined))
        stmt = replace(stmt, carried=(*stmt.carried, *joined.values()), initial=initial)
        values.update(joined)
    elif joined:
        assert isinstance(stmt, ir.If | ir.Block | ir.Task)
        stmt = replace(stmt, results=(*stmt.results, *joined.values()))

    def promote_body(body: ir.Body) -> ir.Body:
        inner = dict(values)
        body = promote(body, inner, joins)
        return _assigning(body, joined, inner) if walk.falls_through(body) else body

    stmt = walk.map_bodies(stmt, promote_body)
    values.update(joined)
    return stmt


def _as_let(access: ir.Access, values: Values) -> ir.Let:
    element = access.array, access.index
    if isinstance(access, ir.Load):
        return ir.Let(access.var, values[element], span=access.span)
    value = access.value if isinstance(access, ir.Store) else ops.apply(access.op, values[element], access.value)
    values[element] = var = Var(access.array.name, value.type, value.low, value.high)
    return ir.Let(var, value, span=access.span)


def _assigning(body: ir.Body, joined: _Joined, values: Values) -> ir.Body:
    """The body, with these variables set as well at its end."""
    if not joined:
        return body
    rest, assigned = without_assignment(body)
    variables = body[-1].vars if body and isinstance(body[-1], ir.Assign) else ()
    return (*rest, ir.Assign((*variables, *joined.values()), (*assigned, *(values[element] for element in joined))))


def invariant_elements(loop: ir.Stmt, statements: Iterable[ir.Stmt]) -> Groups:
    """Those of the accesses that name the same element in every iteration, by element."""
    groups: Groups = {}
    for stmt in statements:
        if isinstance(stmt, ir.Access):
            groups.setdefault((stmt.array, stmt.index), []).append(stmt)
    inner = variables_of(loop)
    return {e: group for e, group in groups.items() if all(part.free.isdisjoint(inner) for part in walk.parts(e))}


def update_of(group: list[ir.Access]) -> str | None:
    """The operation, if all the accesses are `Update`s by it."""
    names = {access.op if isinstance(access, ir.Update) else None for access in group}
    return names.pop() if len(names) == 1 else None


def hold(
    loop: walk.S, groups: Groups, guard: Callable[[Element], Expr], always_stored: Container[Element] = ()
) -> tuple[ir.Body, walk.S, ir.Body]:
    """The loads, the loop with the elements in variables, and the stores. Each is made only under its `guard`."""
    first: Values = {}
    loads: dict[Expr, list[ir.Load]] = {ops.TRUE: []}
    for element, group in groups.items():
        array, op = element[0], update_of(group)
        var = Var(array.name, array.type)
        first[element] = ops.identity(op, array.type) if op else var
        if not op:
            loads.setdefault(guard(element), []).append(ir.Load(var, *element, span=group[0].span))
    # An element that the loop never reads may be uninitialised, which C and LLVM take for anything in a comparison.
    unread = (e for e, group in groups.items() if e not in always_stored and not effects(group).reads)
    flags = {element: variable("stored", Type.BOOL) for element in unread}

    def flagged(stmt: ir.Stmt) -> ir.Body:
        flag = flags.get((stmt.array, stmt.index)) if isinstance(stmt, ir.Store) else None
        return (stmt, ir.Store(*flag, ops.TRUE, span=stmt.span)) if flag else (stmt,)

    last = first | dict.fromkeys(flags.values(), ops.FALSE)
    (held,) = promote(walk.rewrite([loop], flagged) if flags else [loop], last)
    assert isinstance(held, type(loop))
    stores: list[ir.Stmt] = []
    for element, group in groups.items():
        if effects(group).writes:
            op, value, span = update_of(group), last[element], group[-1].span
            store = ir.Update(*element, op, value, span=span) if op else ir.Store(*element, value, span=span)
            changed = ops.and_(
                guard(element), last[flags[element]] if element in flags else differ(first[element], value)
            )
            stores.append(store if element in always_stored else ir.If(changed, (store,), span=span))
    return tuple(stmt for test, some in loads.items() for stmt in loads_if(test, some)), held, tuple(stores)


def loads_if(condition: Expr, loads: list[ir.Load]) -> ir.Body:
    """The loads, made only under the condition. Their variables are zero otherwise."""
    if condition is ops.TRUE:
        return tuple(loads)
    results = tuple(load.var for load in loads)
    zeros = ir.Assign(results, tuple(Const(0, var.type) for var in results))
    return (ir.If(condition, as_body(tuple(loads), results), (zeros,), results),)
