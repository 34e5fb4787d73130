"""The C program that makes a library's sample call, and compares what it gives with plain Python's results."""

from collections.abc import Callable, Iterator
from typing import Any

from offload.emit.host import quoted
from offload.emit.library import Library
from offload.emit.signature import braced, stored
from offload.emit.vectors import leaves
from offload.ir import nodes as ir


def example(library: Library, plain_call: Callable[[], Any], tolerance: float) -> Iterator[str]:
    name, names = library.name, {each: f"a{k}" for k, each in enumerate(library.named)}
    yield f'// Makes the sample call, and compares with plain Python.\n#include "{name}.h"'
    yield '#include "offload-example.h"\n'
    yield from (each.definition(a) for each, a in names.items())
    status, pairs = f"{name}_ok", []
    try:
        result = plain_call()
    except Exception as error:
        # Compiled code may raise a base class of NumPy's own errors.
        status = next((s for s in map(library.status, type(error).__mro__) if s in library.statuses), "-1")
    else:
        parts = zip(library.fields, library.results, leaves(result), strict=True)
        pairs = [(f"result.{field}", f"result.{field}", part, value) for field, part, value in parts]
        pairs += [(each.part.name, names[each], each.part, each.value) for each in library.written]
    tests = []
    for k, (label, got, part, value) in enumerate(pairs):
        is_array = isinstance(part, ir.Array)
        value = value.astype(part.dtype if isinstance(part, ir.Array) else part.type.dtype)
        yield stored(f"expected{k}", value.tobytes())
        given = f"{got}.data, {value.ndim}, {got}.shape, {got}.strides" if is_array else f"&{got}, 0, NULL, NULL"
        wanted = f"expected{k}, (int64_t[]){braced(value.shape)}, {value.itemsize}"
        tests.append(f"same({quoted(label)}, {given}, {wanted}, {part.type.size * part.type.is_float}, {tolerance!r})")
    yield f"\nint main(void) {{\n    {name}_result result;"
    yield f"    int status = {name}_run({', '.join([*names.values(), '&result'])});"
    yield f"    if (status != {name}_ok) puts({name}_message());"
    yield "    bool agrees = " + "\n        && ".join([f"status == {status}", *tests]) + ";"
    yield f'    {name}_free(&result);\n    puts(agrees ? "PASS" : "FAIL");\n    return !agrees;\n}}\n'
