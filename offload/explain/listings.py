"""Generated code, with the user's lines that each of its lines comes from."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import takewhile

from offload.errors import Span
from offload.explain.compilation import Compilation
from offload.explain.formats.page import Line, Listing
from offload.ir import nodes as ir
from offload.ir.graph import Lines
from offload.ir.printer import Printer


def joined(sources: Mapping[str, str]) -> str:
    """All files as one text, each under its name if there are several."""
    if len(sources) == 1:
        return "".join(sources.values())
    return "\n".join(f"// ---- {name} ----\n{text}" for name, text in sources.items())


def of_outline(functions: Iterable[tuple[Lines, str]]) -> Listing:
    lines = [
        Line(text, (Span(origin.file, origin.first),))
        for origin, function in functions
        for text in f"{function}\n\n".splitlines()
    ]
    return Listing("rewritten Python", lines)


def of_compilation(compilation: Compilation) -> list[Listing]:
    *_, last = takewhile(lambda name: name != "host_program", compilation.stages)
    scheduled = compilation.stages[last]
    printer = _TracingPrinter()
    program = Listing("scheduled IR", [Line(text, printer.enclosing) for text in printer.program(scheduled)])
    kernels, whole = compilation.kernels, compilation.program.span
    listings = [program]
    for name, text in compilation.sources.items():
        origin = next((span for kernel, span in kernels.items() if name.startswith(f"{kernel}_kernel")), whole)
        listings.append(Listing(name, [Line(line, (origin,)) for line in text.splitlines()]))
    return listings


class _TracingPrinter(Printer):
    """While it gives a line, `enclosing` has the spans of that statement and of those round it."""

    enclosing: tuple[Span, ...] = ()

    def lines(self, body: Iterable[ir.Stmt], indent: str = "") -> Iterator[str]:
        outer = self.enclosing
        for stmt in body:
            self.enclosing = (*outer, stmt.span)
            yield from super().lines([stmt], indent)
        self.enclosing = outer
