"""What the runs of the script hand back. Loops, functions and blocks are known by the `Span` of their header."""

from collections import Counter
from dataclasses import dataclass, field

from offload.errors import Span
from offload.ir.graph import Hazard

READ, WRITE = "read", "write"
# The mode of a site such as `a[k] /= v`: a write that is no reduction, and that changes an array where it is.
REWRITE = "rewrite"
# What a library call touches goes by the name of the callee, with this after it.
CALLED = "(...)"


@dataclass(frozen=True)
class Site:
    """One access in the source. `mode` is `READ`, `WRITE`, or the operator of an update such as `h[k] += 1`."""

    span: Span
    variable: str
    mode: str = READ


@dataclass(frozen=True)
class Dependence:
    """`second` has to follow `first`."""

    hazard: Hazard
    variable: str
    first: Span
    second: Span


@dataclass
class LoopTrace:
    """`longest` is the most iterations that were watched in one run of the loop. `work` counts their accesses."""

    runs: int = 0
    iterations: int = 0
    longest: int = 0
    work: int = 0
    sampled: bool = False
    obstacle: str = ""
    dependences: dict[Dependence, None] = field(default_factory=dict)
    reductions: dict[str, str] = field(default_factory=dict)


@dataclass
class BlockTrace:
    """Dependences between statements, by position: in one pass through the block, and from one pass to a later one."""

    passes: int = 0
    within: dict[tuple[int, int], Dependence] = field(default_factory=dict)
    carried: dict[tuple[int, int], Dependence] = field(default_factory=dict)
    work: Counter[int] = field(default_factory=Counter)


@dataclass
class Trace:
    """`calls` pairs each line that called a function of the user's with that function's first line.

    `not_numbers` has the accumulators that held a string, a list or the like, for which order matters.
    """

    loops: dict[Span, LoopTrace] = field(default_factory=dict)
    blocks: dict[Span, BlockTrace] = field(default_factory=dict)
    calls: set[tuple[Span, Span]] = field(default_factory=set)
    not_numbers: set[tuple[Span, str]] = field(default_factory=set)
    files: list[str] = field(default_factory=list)


# Seconds by stack. A stack is the user's lines that were running, outermost first.
Timing = dict[tuple[Span, ...], float]


@dataclass(frozen=True)
class Annotation:
    """`@section` on a function, `parallel_loop` on some of its loops, and `with task` round runs of its statements.

    A task is its name, and its first and last line.
    """

    function: Span
    loops: tuple[Span, ...] = ()
    tasks: tuple[tuple[str, int, int], ...] = ()


@dataclass(frozen=True)
class Candidate:
    """A function to compile, known by the first line of its code. All its `annotations` are tried."""

    code: Span
    annotations: tuple[Annotation, ...] = ()


@dataclass
class Replay:
    """What became of a candidate. `remarks` has the compiler's topic and text for each loop, by file and line.

    Unless it `is_exact`, the annotated function rounds differently, or gives a number in another type.
    """

    remarks: dict[Span, list[tuple[str, str]]] = field(default_factory=dict)
    refusal: str = ""
    annotation: Annotation | None = None
    rejections: list[str] = field(default_factory=list)
    calls: int = 0
    plain_seconds: float = 0.0
    compiled_seconds: float = 0.0
    is_exact: bool = True
