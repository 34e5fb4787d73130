"""What differs between the languages of the C family. Texts with `{}` fields are templates for `str.format`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from offload.ir.types import Type
from offload.targets.cfamily.nodes import Coordinate, Scope, Space


@dataclass(frozen=True)
class Phases:
    """A form for kernels with barriers, in which control jumps out of the body at each, and back in afterwards.

    Variables are then declared ahead of the body, so that they keep their values.
    """

    opening: tuple[str, ...]
    barrier: str
    leave: str
    closing: tuple[str, ...]


@dataclass(frozen=True)
class Dialect:
    suffix: str
    prelude: str
    # What the short type names (`i8`, `u64`, ...) stand for, and anything that must come before a type's first use.
    types: Mapping[Type, str]
    enables: Mapping[Type, str]
    long_suffix: str
    kernel: str  # {name}, {threads}
    function: str
    restrict: str
    pointers: Mapping[Space, str]
    declarations: Mapping[Space, str]
    # Whether a buffer arrives as a memory object and a byte offset, rather than as an address.
    buffer_offsets: bool
    coordinates: Mapping[Coordinate, str]
    barriers: Mapping[Scope, str]
    # The function that gives the upper half of a product of two i64.
    mul_high: str
    # From source and result type. Truncation goes from each float to i32, i64 and u64, and is defined for any value.
    bitcast: Callable[[Type, Type], str]
    truncation: Callable[[Type, Type], str]
    # On u32 and u64: (pointer, expected, new) gives the old value.
    compare_and_swap: Mapping[Type, str]
    # Updates that need no compare-and-swap loop: a statement in `p` and `v`. It may go on to that loop or `return`.
    atomics: Mapping[tuple[str, Type], str]
    votes: Mapping[Scope, str] = field(default_factory=dict)
    shuffle: str = ""
    # What stands before a function that must not be inlined.
    rare_function: str = "static"
    # What stands before an array of a maths function's doubles, if reading them beats spelling them out.
    constant_array: str = ""
    # Bodies in `a` and `b` for operations that would branch. They clear `*usual` unless their result is the exact one.
    branchless: Mapping[tuple[str, Type], str] = field(default_factory=dict)
    # For native functions of one real number, by name, an expression in `x` that calls the toolchain's own.
    library: Mapping[str, str] = field(default_factory=dict)
    # Whether the toolchain supplies maths functions in place of ours.
    vendor_maths: bool = False
    # Whether `floor` and its kin may be given a NaN that the compiler can see.
    rounds_nan: bool = True
    phases: Phases | None = None
    keywords: frozenset[str] = field(default_factory=frozenset)
