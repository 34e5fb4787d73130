"""One call of a section, lowered to a program and the binder that says which calls it serves."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from offload.errors import CompileError, Span
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.expr import Expr, Var
from offload.ir.generated import Generated
from offload.ir.report import Report
from offload.language.marks import Marked
from offload.memory.tensors import note_written
from offload.records import record
from offload.rewrite.boundary import short_axes
from offload.rewrite.boundary.domains import Domain
from offload.rewrite.boundary.inputs import Inputs
from offload.rewrite.boundary.packed_arrays import write_backs
from offload.rewrite.boundary.packed_stores import pack_inputs
from offload.rewrite.calls import reach
from offload.rewrite.calls.dispatch import Lowering
from offload.rewrite.containers.arenas import Arenas
from offload.rewrite.containers.copies import Flow, check
from offload.rewrite.core import registry
from offload.rewrite.core.binding import Binding, Ref
from offload.rewrite.core.builder import resolve
from offload.rewrite.core.emitter import DynamicScope, Unreachable
from offload.rewrite.core.retry import Knowledge, LowerAgain
from offload.rewrite.core.values import Function, Value
from offload.rewrite.objects.exports import Exporter, each_export, end_call, merged
from offload.rewrite.packages import progress  # noqa: F401
from offload.rewrite.source.scopes import parameter_names
from offload.rewrite.syntax.names import ANONYMOUS
from offload.rewrite.syntax.regions import region


@record
class Lowered:
    """`guards` and `results` are those of the `Artifact`."""

    program: ir.Program
    target: str
    # Whether any array of the call lives on a device.
    on_devices: bool
    guards: Generated
    results: Sequence[Generated]
    # The integers, shapes and strides of the call that was lowered.
    sample: dict[Var, int]
    binding: Binding


def lower(
    marked: Marked,
    arguments: Sequence[Any],
    target: str | None,
    report: Report,
    settled: dict[str, Any] | None = None,
    *,
    standalone: bool = False,
) -> Lowered:
    """`arguments` has one entry for each parameter. With no `target`, hints and the arguments choose it."""
    registry.load_common()
    knowledge = Knowledge(settled={} if settled is None else settled)
    hint = None if marked.options.target == "auto" else marked.options.target
    chosen = target or hint or "cpu"
    while True:
        inputs = Inputs(Binding(arguments), knowledge, chosen == "fpga")
        scope = DynamicScope(chosen, target is None, marked.options.fastmath, marked.calls_sums, standalone)
        cx = Lowering(inputs, report, scope)
        inputs.span = lambda cx=cx: cx.span  # type: ignore[misc]
        try:
            _lower_body(cx, marked)
            chain = pack_inputs(inputs)
        except LowerAgain:
            continue
        except CompileError as error:
            knowledge.retreat(error)
            continue
        home = target or hint or min(inputs.devices, default="cpu")
        if knowledge.lineage.learn(partial(_body_of, cx)) & inputs.learn_sharing() and home == chosen:
            with suppress(LowerAgain):
                return _assemble(cx, marked, chain)
        chosen = home


def _lower_body(cx: Lowering, marked: Marked) -> None:
    inputs, options = cx.inputs, marked.options
    function = inputs.fixed(marked.function)
    assert isinstance(function, Function)
    source = function.source
    cx.span = replace(source.span(source.node), end_column=None)
    cx.frame = None  # type: ignore[assignment]
    inputs.domain = None if options.domain is None else Domain(options.domain)
    names = parameter_names(source.node.args)
    arguments = {name: _argument(inputs, function, ref, name) for name, ref in zip(names, cx.binding.arguments)}
    declares = options.ins is not None or options.outs is not None
    wrap = partial(region, cx, replace(options, name=options.name or source.name), hinted=False) if declares else None
    try:
        cx.inline(function, arguments, wrap, partial(_leave, cx))
    except Unreachable:
        cx.outlining.finish(partial(_body_of, cx))
    except RecursionError:
        raise CompileError("this code nests too deeply to compile", cx.span, "split it into shorter steps") from None


def _argument(inputs: Inputs, function: Function, ref: Ref, name: str) -> Value:
    """One that only host nodes get need not have a type that compiles."""
    try:
        return inputs.indirect(ref, name)
    except CompileError:
        if not reach.is_only_for_hosts(function.live.value, name):
            raise
        return inputs.as_object(ref)


def _leave(cx: Lowering, value: Value) -> None:
    def leave(result: Value) -> None:
        exporter = Exporter(cx)
        end_call(exporter, exporter(merged(cx, result)))

    each_export(cx, value, leave)


def _assemble(cx: Lowering, marked: Marked, chain: Expr) -> Lowered:
    inputs, binding = cx.inputs, cx.binding
    copies = _table_write_backs(cx)
    results = [binding.generate([*copies, *lines]) for lines in cx.finishes]
    short_axes.guard(binding)
    body, functions = _body_of(cx)
    _note_tensor_writes(cx, (*body, *(stmt for function in functions for stmt in function.body)))
    if inputs.heap.by_site:
        if inputs.heap.arrays:
            check(inputs.heap, Flow(body, functions), inputs.knowledge, inputs.parameters)
        cx.report.note(cx.span, "mapping", "runs on the CPU, which alone has containers that grow")
        body, functions = Arenas(inputs.heap, body, functions).placed(chain)
    assumptions = (walk.substitute(fact, inputs.constants) for fact in cx.assumptions)
    if inputs.constants:
        body = walk.substitute_body(body, inputs.constants)
        functions = tuple(replace(f, body=walk.substitute_body(f.body, inputs.constants)) for f in functions)
    code = marked.function.__code__
    program = ir.Program(
        marked.options.name or code.co_name,
        tuple(binding.scalars),
        tuple(inputs.arrays),
        body,
        tuple(fact for fact in assumptions if fact is not ops.TRUE),
        functions,
        tuple(inputs.globals),
        Span(code.co_filename, code.co_firstlineno),
    )
    if cx.scope.target == "fpga":
        from offload.rewrite.boundary.roms import with_contents

        program = with_contents(program, inputs)
    cx.report.record("lower", program)
    guards, sample = binding.binder(), binding.integers()
    binding.release()
    return Lowered(program, cx.scope.target, bool(inputs.devices), guards, results, sample, binding)


def _note_tensor_writes(cx: Lowering, body: ir.Body) -> None:
    """The binder tells autograd of the tensors on the host that the call may write."""
    if not cx.inputs.host_tensors:
        return
    stores = {stmt.array.buffer for stmt in walk.statements(body) if isinstance(stmt, ir.Store)}
    for ref, view in cx.inputs.host_tensors:
        if view.base.buffer in stores or stores - cx.allocated - cx.inputs.parameters:
            cx.binding.read("{}({})", note_written, ref)


def _body_of(cx: Lowering) -> tuple[ir.Body, tuple[ir.Function, ...]]:
    return cx.recursion.finish(walk.rewrite(resolve(cx.body), _named))


def _named(stmt: ir.Stmt) -> ir.Stmt:
    """An array is made before it is assigned, so only its buffer has the user's name."""
    if isinstance(stmt, ir.Alloc | ir.Load | ir.Store) and stmt.array.name in ANONYMOUS:
        return replace(stmt, array=replace(stmt.array, name=getattr(stmt.array.buffer, "name", stmt.array.name)))
    return stmt


def _table_write_backs(cx: Lowering) -> list[str]:
    tables = cx.inputs.tables
    refs = [ref for table in tables for ref in table.write_backs()]
    if refs:
        _keep_routes_apart(cx)
    if cx.inputs.packed_lists:
        refs += write_backs(cx.inputs.packed_lists, cx.inputs.users_arrays, cx.span)
    return [f"{Exporter(cx).live(ref)}()" for ref in refs]


def _keep_routes_apart(cx: Lowering) -> None:
    singles = cx.binding.read_all(instance.ref for instance in cx.inputs.objects.values())
    lists = cx.binding.read_all(table.ref for table in cx.inputs.tables)
    cx.binding.read("{}({}, {}, *{})", _check_apart, cx.span, singles, lists)


def _check_apart(span: Span, *groups: Sequence[object]) -> None:
    """Objects in lists are packed by value, so a change made by one route would not show by another."""
    identities = [{id(item) for item in group} for group in groups]
    if len(set().union(*identities)) < sum(map(len, identities)):
        cause = "an object that this section changes is reached both through a list and in another way"
        raise CompileError(cause, span, "reach it through one list only, by its index")
