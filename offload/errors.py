"""Places in the user's source, and the errors that point at them."""

import linecache
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Span:
    """A stretch of one source line. Columns count UTF-8 bytes, as `ast` does.

    In a helper that is inlined, `callers` are the calls that led there, outermost first.
    """

    file: str
    line: int
    column: int = 0
    end_column: int | None = None
    callers: tuple["Span", ...] = field(default=(), compare=False, repr=False)

    @property
    def chain(self) -> tuple["Span", ...]:
        return *self.callers, self

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"

    def excerpt(self) -> str:
        """`file:line`, the line, and carets under the stretch."""
        source = linecache.getline(self.file, self.line).rstrip().encode()
        if not source:
            return f"  {self}"
        before = source[: self.column].decode(errors="ignore").lstrip()
        marked = source[self.column : self.end_column].decode(errors="ignore")
        carets = " " * _width(before) + "^" * max(_width(marked), 1)
        return f"  {self}\n    {source.decode().lstrip().replace(chr(9), ' ')}\n    {carets}"


NOWHERE = Span("<offload>", 0)


def _width(text: str) -> int:
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


class OffloadError(Exception):
    """The base of every error that offload itself raises.

    Example:
        try:
            section(lambda x: eval(x))("1")
        except OffloadError as error:
            print(error)
    """


class CompileError(OffloadError):
    """The code cannot be compiled to do what plain Python does. The message has your line, and a way out.

    Example:
        @section
        def read(path):
            return open(path).read()      # move this step into a `@host` function
    """

    def __init__(self, cause: str, span: Span | tuple[Span, ...] = (), fix: str = "") -> None:
        super().__init__(cause, span, fix)
        self.cause, self.fix = cause, fix
        self.spans = (span,) if isinstance(span, Span) else span

    def __str__(self) -> str:
        places = [span.excerpt() for span in self.spans]
        return "\n".join([self.cause, *places, *([f"  fix: {self.fix}"] if self.fix else [])])


@contextmanager
def refusing_deep_code(span: Span) -> Iterator[None]:
    """Goes round a stage of the compiler, as they all recurse."""
    try:
        yield
    except RecursionError:
        raise CompileError("this code nests too deeply to compile", span, "split it into shorter steps") from None


class RaceError(CompileError):
    """Two iterations of a `parallel_loop` touch one element, and one of them writes it.

        for i in parallel_loop(1, len(a)):
            a[i] = a[i - 1] + 1

    Write to a second array, or use `range` to keep the order.
    """


class UnsetError(RaceError, UnboundLocalError):
    """An iteration of a `parallel_loop` read a variable of the body that it had not set.

        for i in parallel_loop(len(a)):
            if a[i] > 0:
                last = a[i]
            out[i] = last

    Plain Python gives it an earlier iteration's value, or raises `UnboundLocalError`. Set the variable on every path.
    """


class DeclarationError(CompileError):
    """A task or loop touches an array that its `ins` and `outs` leave out.

        @task(ins=["a", "b"], outs=["a"])
        def clear(a, b):
            b[:] = 0

    Add the array to the list, or drop both lists and let them be inferred.
    """


class DomainError(OffloadError):
    """An indirect call reached a function that `domain=` does not list. Add the function to the list.

    Example:
        @section(domain=[math.sin])
        def apply(functions, k, x):
            return functions[k](x)      # raises if that is `math.cos`
    """


class TargetUnavailable(OffloadError):
    """The target is not installed, has no device, or its device lacks something that the program needs.

    Example:
        try:
            a = to_device(np.ones(8), "cuda")
        except TargetUnavailable:
            a = np.ones(8)
    """


class OrderMatters(OverflowError):
    """The terms of one of NumPy's sums are so large that their grouping may decide whether it overflows.

    A call that can safely start again does so, with NumPy doing the sums.
    """


class InternalError(OffloadError):
    """A fault in offload itself, never in the user's code."""


class MissingExtra(OffloadError, ImportError):
    """A tool needs a package that only the `tools` extra installs."""


@contextmanager
def from_tools_extra(purpose: str) -> Iterator[None]:
    """Goes round the imports of such packages."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtra(f'{purpose} needs {error.name}: in offload\'s checkout, pip install ".[tools]"') from error


class PerformanceWarning(UserWarning):
    """The result is right, but a `parallel_loop` had to run in order, or a section keeps being compiled again.

    Example:
        warnings.simplefilter("error", PerformanceWarning)      # in a test suite
    """


class WraparoundWarning(UserWarning):
    """A running sum is 8 or 16 bits wide, so it wraps as it does in NumPy.

    Example:
        @section
        def brightness(pixels):
            total = 0      # start from `np.int64(0)` instead
            for pixel in pixels:
                total += pixel
            return total
    """
