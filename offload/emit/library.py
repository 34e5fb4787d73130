"""A section as a C library: its header, its object code, and the C between them. See `files/offload-library.h`."""

import ctypes
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from string import Formatter
from typing import Any

from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.driver import Compilation
from offload.emit.host import quoted
from offload.emit.signature import Input, braced, c_type, inputs_of, refuse, with_plain_results
from offload.errors import Span
from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.editing import map_program
from offload.ir.expr import Const, Expr
from offload.ir.printer import show
from offload.ir.types import MAX_LENGTH
from offload.rewrite.boundary.layouts import layout
from offload.rewrite.core.strides import Nested
from offload.targets.cfamily.names import citation
from offload.targets.cpu import blocks, native
from offload.targets.cpu.emit.program import emit
from offload.targets.cpu.machine import host_machine
from offload.targets.cpu.native.standalone import object_code
from offload.targets.cpu.protocol import MOST_THREADS, Allocate, Outcome, Reserve
from offload.targets.cpu.schedule import schedule


class BadArgument(Exception):
    """Names the status of a call that the library was not compiled for."""


def _identifier(name: str) -> str:
    return "".join(c if c.isascii() and c.isalnum() else "_" if c.isascii() else f"u{ord(c):04x}" for c in name)


def _without_python(stmt: ir.Stmt) -> ir.Body:
    if isinstance(stmt, ir.Foreign):
        refuse(f"`{stmt.name}` runs code that Python has loaded", stmt.span, "do this step in the caller")
    if not isinstance(stmt, ir.Host):
        return (stmt,)
    if stmt.routine.kind != "notice" and stmt.routine is not ir.KEEP:
        what = f"the {stmt.routine.kind} node `{stmt.routine.name}` calls Python"
        refuse(what, stmt.span, "do this step in the caller, or write it as loops")
    return ()


def _check(condition: Expr, span: Span) -> ir.Check:
    text = re.sub(r"_n(\d+)\b", r".shape[\1]", show(condition)).replace("{", "{{").replace("}", "}}")
    return ir.Check(condition, ir.Fault(BadArgument, f"this library needs `{text}`, as in its sample call", span))


def _field(value: Expr) -> str:
    """Of a `Word`."""
    return "f" if value.type.is_float else "i" if value.type.is_signed else "u"


class Library:
    def __init__(self, call: Compilation, function: Any, arguments: Sequence[Any]) -> None:
        self.name, self.inputs = _identifier(function.__name__), inputs_of(call.lowered, function, arguments)
        program = map_program(call.optimise(), lambda body: walk.rewrite(body, _without_python))
        program, self.results = with_plain_results(program, call.lowered.results)
        self.fields = [f"value{k}" if len(self.results) > 1 else "value" for k in range(len(self.results))]
        self.named = [each for each in self.inputs if each.name]
        written = Aliasing(program).roots_of(effects(program.body).writes)
        self.written = [each for each in self.inputs if getattr(each.part, "buffer", None) in written]
        for each in (each for each in self.written if not each.name):
            refuse(f"this writes the global `{each.part.name}`", program.span, "pass it as an argument")

        # The passes take these for granted, and would remove the checks.
        checks = [_check(condition, program.span) for condition in dict.fromkeys(call.lowered.binding.assumed)]
        program = schedule(program, host_machine(), call.report)
        self._program = program = replace(program, body=(*checks, *program.body))
        self._emitted = emit(program, host_machine())
        self._raised = {s.site: s.fault for s in walk.statements(program.body) if isinstance(s, ir.Return) and s.fault}
        kinds: list[type] = [BadArgument, MemoryError, *(f.kind for f in map(self._fault, self._emitted.outcomes) if f)]
        self.statuses = [f"{self.name}_ok", *dict.fromkeys(map(self.status, kinds))]

    def status(self, kind: type) -> str:
        return f"{self.name}_{_identifier(kind.__name__)}"

    def _fault(self, outcome: Outcome) -> ir.Fault | None:
        return self._raised.get(outcome.cause) if isinstance(outcome.cause, int) else outcome.cause

    def files(self) -> dict[str, str | bytes]:
        return {
            f"{self.name}.h": "\n".join(self._header()),
            f"{self.name}.o": object_code(self._emitted.source, f"{self.name}_own_"),
            f"{self.name}-entry.c": "\n".join(self._entry()),
        }

    def _heading(self, names: Sequence[str | None]) -> str:
        parameters = [f"{c_type(each.part)} {name}" for each, name in zip(self.named, names)]
        return f"int {self.name}_run({', '.join([*parameters, f'{self.name}_result *result'])})"

    def _header(self) -> Iterator[str]:
        name, parts = self.name, (*(each.part for each in self.inputs), *self.results)
        yield f"// Written by offload, from\n{citation(self._program.span)}\n#pragma once\n"
        yield '#include <stdbool.h>\n#include <stdint.h>\n\n#ifdef __cplusplus\nextern "C" {\n#endif\n'
        yield "// Strides are in bytes. A complex element is two floats."
        for type, array in {c_type(part): part for part in parts if isinstance(part, ir.Array)}.items():
            element, rank = c_type(Const(0, array.type)), max(array.rank, 1)
            yield f"#ifndef {type}_defined\n#define {type}_defined"
            yield f"typedef struct {{ {element} *data; int64_t shape[{rank}], strides[{rank}]; }} {type};\n#endif"
        fields = "".join(f"    {c_type(part)} {field};\n" for part, field in zip(self.results, self.fields))
        yield f"\ntypedef struct {{\n{fields}    void *memory;\n}} {name}_result;\n\nenum {braced(self.statuses)};\n"
        yield "// Gives one of the statuses above. `result` may be null."
        yield from (f"// It writes to `{each.name}`, which must overlap no other array." for each in self.written)
        yield f"{self._heading([each.name for each in self.named])};"
        yield f"// Frees the arrays that a call made for its result.\nvoid {name}_free({name}_result *result);"
        yield f"// Why this thread's last call failed.\nconst char *{name}_message(void);"
        yield "\n#ifdef __cplusplus\n}\n#endif\n"

    def _entry(self) -> Iterator[str]:
        name, names = self.name, {each.part: f"a{k}" for k, each in enumerate(self.inputs)}
        sizes = {"DATA_FIELD": blocks.DATA_FIELD, "MAX_LENGTH": MAX_LENGTH, "POOL_BYTES": ctypes.sizeof(native.Pool)}
        macros = {"OWN(x)": f"{name}_own_##x", "BAD_ARGUMENT": self.status(BadArgument), "MOST_THREADS": MOST_THREADS}
        yield f'// The entry points, written by offload.\n#define _GNU_SOURCE\n#include "{name}.h"'
        yield from (f"#define {macro} {value}" for macro, value in (sizes | macros).items())
        yield '#include "offload-library.h"\n'
        yield from (each.definition(names[each.part]) for each in self.inputs if not each.name)
        yield "int OWN(serve)(State *state, Word *w) {\n    (void)state;\n    switch (w[0].i) {"
        yield from (f"    case {k}: {self._service(each)}" for k, each in enumerate(self._emitted.services))
        yield "    }\n    return 0;\n}\n\nvoid OWN(ended)(State *state, Word *w) {"
        yield f"    {name}_result *result = state->result;\n    switch (w[0].i) {{"
        yield from (f"    case {k}: {self._ending(each)} break;" for k, each in enumerate(self._emitted.outcomes, 1))
        yield f'    default: state->status = fail({self.status(MemoryError)}, "there is no memory for an array");'
        yield "    }\n    if (state->status) drop(&state->blocks, NULL, 0, false, false);"
        yield "    result->memory = state->blocks;\n}\n"
        yield f"{self._heading(list(names.values()))} {{"
        yield f"    {name}_result unused;\n    State state = {{NULL, result ? result : &unused, 0}};"
        yield "    memset(state.result, 0, sizeof unused);"
        yield from self._guards({each: names[each.part] for each in self.inputs if isinstance(each.part, ir.Array)})
        words = [f"{{.{_field(var)} = {names[var]}}}" for var in self._program.scalars]
        words += (f"{{.p = (char *)&{names[array]}_array}}" for array in self._program.arrays)
        yield f"    int status = run((Word[]){braced(words or ['{0}'])}, &state);"
        yield f"    if (!result) {name}_free(&unused);\n    return status;\n}}\n"
        yield f"void {name}_free({name}_result *result) {{\n    Block *blocks = result->memory;"
        yield "    drop(&blocks, NULL, 0, false, false);\n    memset(result, 0, sizeof *result);\n}\n"
        yield f"const char *{name}_message(void) {{ return message; }}\n"

    def _guards(self, arrays: dict[Input, str]) -> Iterator[str]:
        for each, a in arrays.items():
            array = each.part
            assert isinstance(array, ir.Array)
            dense = [int(not isinstance(stride, Nested)) for stride in array.strides]
            axes = [braced([k, array.shape[k].low, dense[k]]) for k in reversed(layout(each.value).axes)] or ["{0}"]
            yield f"    Array {a}_array = {{{{0}}, {a}.data, {array.rank}, {a}.shape, {a}.strides}};"
            given = quoted(array.name), f"&{a}_array", array.dtype.itemsize, array.unit, f"(Axis[]){braced(axes)}"
            yield f"    uintptr_t {a}_span[2];"
            yield f"    if (check({', '.join(map(str, given))}, {a}_span)) return BAD_ARGUMENT;"
        for (x, a), (y, b) in combinations(arrays.items(), 2):
            if x in self.written or y in self.written:
                text = quoted(f"`{x.part.name}` and `{y.part.name}` must not overlap")
                yield f'    if (overlap({a}_span, {b}_span)) return fail(BAD_ARGUMENT, "%s", {text});'

    def _service(self, service: object) -> str:
        if not isinstance(service, Allocate | Reserve):
            refuse("this section keeps Python's containers or text", self._program.span, "use arrays")
        rank, live = service.array.rank, getattr(service, "live", None)
        if isinstance(service, Reserve):
            freed = f"drop(&state->blocks, w + {1 + rank}, 1, true, false);"
            return f"{freed} return allocate(state, w, w + {2 + rank}, 1, 1, false);"
        freed = "" if live is None else f"drop(&state->blocks, w + {1 + rank}, {live}, false, true); "
        return f"{freed}return allocate(state, w, w + 1, {rank}, {service.array.dtype.itemsize}, true);"

    def _ending(self, outcome: Outcome) -> str:
        if fault := self._fault(outcome):
            return f"state->status = fail({self.status(fault.kind)}, {_message(fault, outcome)});"
        lines, kept, at = [], [], 1
        for field, part in zip(self.fields, outcome.values):
            if isinstance(part, ir.Array):
                shape = [f"w[{at + 2 + k}].i" for k in range(part.rank)]
                strides = [f"w[{at + 2 + len(part.shape) + k}].i * {part.unit}" for k in range(part.rank)]
                data = f"(void *)(w[{at}].p + w[{at + 1}].i * {part.unit})"
                lines.append(f"result->{field} = ({c_type(part)}){braced([data, braced(shape), braced(strides)])};")
                kept.append(f"w[{at}]")
            else:
                lines.append(f"result->{field} = w[{at}].{_field(part)};")
            at += len(list(walk.parts(part)))
        return " ".join(
            [*lines, f"drop(&state->blocks, (Word[]){braced(kept or ['{0}'])}, {len(kept)}, false, false);"]
        )


def _message(fault: ir.Fault, outcome: Outcome) -> str:
    """The arguments of a `printf`. Where only Python could make the text from its values, the user's line stands in."""
    text, values, words = "", list(walk.parts(outcome.values)), list[str]()
    if fault.build:
        text = citation(fault.span).partition(": ")[2].replace("%", "%%")
        with suppress(Exception):
            constants = [walk.evaluate(value, {}) for value in values]
            text = str(fault.build(*constants)).partition("\n")[0].replace("%", "%%")
    for literal, field, _, _ in () if fault.build else Formatter().parse(fault.text):
        text += literal.replace("%", "%%")
        if field is not None:
            place = int(field) if field.isdigit() else len(words)
            code, cast = {"f": ("%g", ""), "i": ("%lld", "(long long)"), "u": ("%llu", "(unsigned long long)")}[
                _field(values[place])
            ]
            text += code
            words.append(f"{cast}w[{place + 1}].{_field(values[place])}")
    where = f"{fault.kind.__name__} at {os.path.basename(fault.span.file)}:{fault.span.line}: "
    return ", ".join([quoted(where.replace("%", "%%") + text), *words])
