"""Pipelines without exits. A failed check raises a sticky flag, and the loop goes on with values that mean nothing.

    check k < n; x = t[k]; a[k] = x      ->      if n <= k: flag; x = t[k if k < n else 0]; if not flagged: a[k] = x

So whatever relied on a check is made safe without it. An access that cannot be proven to stay inside its array is
clamped or skipped, and a loop that might run for longer than the arrays' sizes explain ends at the flag.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass, replace
from functools import partial

from offload.analysis import joins
from offload.analysis.integers import bounds, flow
from offload.analysis.integers.facts import Facts
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import bind, with_assignment, without_assignment
from offload.ir.expr import Const, Expr, Var
from offload.ir.types import MAX_LENGTH, Type
from offload.search import reachable
from offload.targets.fpga import tuning
from offload.targets.fpga.memories import Arrays
from offload.targets.fpga.nodes import Failed, Memory, channels_of, fits_int, is_innermost, is_rolled
from offload.targets.gpu.nodes import Flag


def flag_checks(body: ir.Body, sticky: bool = False) -> Iterator[ir.Stmt]:
    """A check outside pipelines still ends its kernel, unless all are `sticky`, as in a stage that feeds others."""
    for stmt in body:
        if isinstance(stmt, ir.Check) and sticky:
            yield ir.If(ops.not_(stmt.ok), (Flag(stmt.fault, stmt.values),), span=stmt.span)
        else:
            yield walk.map_bodies(stmt, partial(flag_checks, sticky=sticky or is_innermost(stmt)))


def is_bounded(loop: ir.Stmt, facts: Facts, inside: Set[Var]) -> bool:
    """Whether arrays' lengths bound its count, whatever the variables `inside` hold."""
    if not isinstance(loop, ir.For):
        return False
    most = loop.trips
    for _ in range(tuning.MOST_ELIMINATIONS):
        others = {v for v in most.free if v in inside or v.type is not Type.I64 or v.low < 0 or v.high > MAX_LENGTH}
        if most.high <= tuning.HARMLESS_TRIPS or not others:
            return most.high <= tuning.HARMLESS_TRIPS or bool(most.free)
        most = bounds.upper(facts, most, others)
    return False


def with_safe_accesses(body: ir.Body, facts: Facts, memories: Mapping[Expr, Memory], aliasing: Arrays) -> ir.Body:
    """For one kernel or stage, after `flag_checks`."""
    blocks = {stmt.label: stmt.results for stmt in walk.statements(body) if isinstance(stmt, ir.Block)}
    return tuple(_Guard(memories, aliasing, walk.defined_in(body), blocks, _doubtful(body)).body(facts, body))


def _doubtful(body: ir.Body) -> set[Var]:
    """The variables that may lie outside their own bounds once a check has failed."""
    starts, users = list[Var](), defaultdict[Var, list[Var]](list)
    for stmt in walk.statements(body):
        ends = [(stmt.index, end) for end in (stmt.start, stmt.stop)] if isinstance(stmt, ir.For) else []
        for var, value in (*joins.assignments(stmt), *ends):
            for source in value.free:
                users[source].append(var)
            is_sure = var.low <= value.low and value.high <= var.high and bounds.computable(value) is ops.TRUE
            starts += [var] * (isinstance(stmt, ir.Assign) and not is_sure)
    return set(reachable(starts, users.__getitem__))


def _any_value(var: Var) -> Expr:
    return Const(min(max(0, var.low), var.high), var.type)


def _assigning(variables: tuple[Var, ...], body: ir.Body) -> ir.Body:
    """A body that only an error could end now reaches its end, and must give its results some value there."""
    return body if without_assignment(body)[1] else with_assignment(body, variables, map(_any_value, variables))


def _if_failed(then: ir.Body, orelse: ir.Body = (), results: tuple[Var, ...] = ()) -> ir.Body:
    failed = Var("failed", Type.BOOL)
    return Failed(failed), ir.If(failed, then, orelse, results) if then else ir.If(ops.not_(failed), orelse)


def _sides(load: ir.Load) -> tuple[ir.Body, ir.Body]:
    """The branches that make the load, and that skip it."""
    value = load.var.fresh()
    made = replace(load, var=value), ir.Assign((load.var,), (value,))
    return made, (ir.Assign((load.var,), (_any_value(load.var),)),)


@dataclass
class _Guard:
    memories: Mapping[Expr, Memory]
    aliasing: Arrays
    inside: Set[Var]
    blocks: Mapping[ir.Label, tuple[Var, ...]]
    doubtful: Set[Var]
    # Whether a flag may be up by now.
    exposed: bool = False

    def body(self, facts: Facts, body: ir.Body) -> Iterator[ir.Stmt]:
        clamped: dict[tuple[Expr, Expr], Expr] = {}
        for stmt in body:
            if not self.exposed and (isinstance(stmt, ir.For | ir.Loop) or not stmt.BODIES):
                self.exposed = any(isinstance(inner, Flag) for inner in walk.statements([stmt]))
            stmt = walk.map_bodies(flow.map_bodies(facts, stmt, self.body), partial(_assigning, walk.joined(stmt)))
            for safe in self._safe(stmt, facts, clamped) if self.exposed else (stmt,):
                yield safe
                facts = flow.after(facts, safe)

    def _safe(self, stmt: ir.Stmt, facts: Facts, clamped: dict[tuple[Expr, Expr], Expr]) -> ir.Body:
        if isinstance(stmt, ir.Access):
            return self._access(stmt, facts.reconsidered(), clamped)
        if isinstance(stmt, ir.Let) and stmt.var.type.is_int:
            return (self._within_bounds(stmt),)
        if isinstance(stmt, ir.For | ir.Loop) and is_rolled(stmt) and not channels_of([stmt]):
            return (stmt if is_bounded(stmt, facts, self.inside) else self._ending_at_flag(stmt),)
        return (stmt,)

    def _within_bounds(self, let: ir.Let) -> ir.Let:
        """A check may have been the reason for bounds that the value itself does not have."""
        var, value = let.var, let.value
        low, high = max(var.low, value.low), min(var.high, value.high)
        return replace(let, value=ops.minimum(ops.maximum(value, low), high))

    def _access(self, access: ir.Access, facts: Facts, clamped: dict[tuple[Expr, Expr], Expr]) -> ir.Body:
        array, code = access.array, list[ir.Stmt]()
        memory = self.memories.get(array.buffer)
        if memory:
            # Any element of the memory will do, so its size is all that matters.
            corner = array.position([Var("at", Type.I64, 0, max(n.high - 1, 0)) for n in array.shape])
            is_plain = corner.low >= 0 and corner.high < memory.array.size.low and not array.packed
            shape: tuple[Expr, ...] = tuple(Const(n.high) for n in array.shape)
            is_plain &= self.doubtful.isdisjoint(walk.variables(array.strides))
        else:
            is_plain = self.inside.isdisjoint(walk.variables(array.exprs)) and self.aliasing.is_whole(array)
            shape = array.shape
        unsure = [
            k
            for k, (at, length) in enumerate(zip(access.index, shape))
            if not (self.doubtful.isdisjoint(at.free) and facts.proves(ops.and_(ops.le(0, at), ops.lt(at, length))))
        ]
        if is_plain and not unsure:
            return (access,)
        if not isinstance(access, ir.Load):
            return _if_failed((), (access,))
        made, skipped = _sides(access)
        if not is_plain:
            return _if_failed(skipped, made, (access.var,))
        # The flag is not consulted, as each load would then wait for the checks on the one before.
        index, tests = list(access.index), []
        for k in unsure:
            if memory and (index[k], shape[k]) in clamped:
                index[k] = clamped[index[k], shape[k]]
                continue
            raw = Var("unchecked", Type.I64, *((Type.I32.low + 1, Type.I32.high) if fits_int(index[k]) else ()))
            code.append(ir.Let(raw, index[k]))
            tests.append(ops.and_(ops.le(0, raw), ops.lt(raw, shape[k])))
            if memory:
                within = bind(code, "clamped", ops.select(tests[-1], raw, 0), 0, shape[k].high - 1)
                index[k] = clamped[access.index[k], shape[k]] = within
        if memory:
            return *code, replace(access, index=tuple(index))
        return *code, ir.If(ops.and_(*tests), made, skipped, (access.var,), span=access.span)

    def _ending_at_flag(self, loop: ir.For | ir.Loop) -> ir.Stmt:
        if isinstance(loop, ir.Loop) and (labels := effects(loop).exits):
            label = next(label for label in self.blocks if label in labels)
            leaving = (*with_assignment((), self.blocks[label], map(_any_value, self.blocks[label])), ir.Exit(label))
            return replace(loop, body=(*_if_failed(leaving), *loop.body))
        label, results = ir.Label("loop"), loop.carried if isinstance(loop, ir.For) else ()
        [inner] = walk.substitute_body([loop], {var: var.fresh() for var in results})
        assert isinstance(inner, ir.For | ir.Loop)
        loop = inner
        leaving = (*with_assignment((), results, loop.carried), ir.Exit(label))
        loop = replace(loop, body=(*_if_failed(leaving), *loop.body))
        return ir.Block(label, with_assignment([loop], results, loop.carried), results)
