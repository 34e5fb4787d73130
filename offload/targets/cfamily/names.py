"""The user's names and lines as C identifiers and comments."""

import linecache
import os
import re

from offload.errors import Span
from offload.ir.operations import OPERATIONS, spelled
from offload.ir.types import Type

_C_AND_CPP = """
    alignas alignof and and_eq asm assert auto bitand bitor bool break case catch char class compl complex concept const
    const_cast consteval constexpr constinit continue co_await co_return co_yield decltype default delete do double
    dynamic_cast else enum errno explicit export extern false float for friend goto i386 if imaginary inline int linux
    long main mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public register
    reinterpret_cast requires restrict return short signed sizeof static static_assert static_cast struct switch
    template this thread_local throw true try typedef typeid typename typeof union unix unsigned using virtual void
    volatile while xor xor_eq
"""
_RESERVED = frozenset(_C_AND_CPP.split()) | {spelled(row.c, Type.F64) for row in OPERATIONS.values()}
# Macros, vector and short type names, and the toolchains' and the printer's own prefixes.
_RISKY = re.compile(
    r"[A-Z][A-Z0-9_]{2,}|[iuf](8|16|32|64)|(u?(char|short|int|long)|bool|half|float|double)\d*(x\d+)?|\w*_t"
    r"|(ol|cl|as|convert|atomic|atom|get|memory)_\w*|(cuda|CL|FP_|M_)\w*"
)
_LONGEST_COMMENT = 100


class Names:
    """Gives out identifiers that are distinct, and mean nothing to the compiler."""

    def __init__(self, keywords: frozenset[str]) -> None:
        self._keywords = keywords | _RESERVED
        self._taken: set[str] = set()
        self._counts: dict[str, int] = {}

    def fresh(self, wanted: str) -> str:
        stem = "".join(c if c.isascii() else f"u{ord(c):04x}" for c in wanted)
        stem = re.sub(r"[\W_]+", "_", stem).strip("_") or "v"
        if stem[0].isdigit() or stem in self._keywords or _RISKY.fullmatch(stem):
            stem = f"v_{stem}_" if stem.endswith("_t") else f"v_{stem}"
        name = stem
        while name in self._taken:
            self._counts[stem] = self._counts.get(stem, 1) + 1
            name = f"{stem}_{self._counts[stem]}"
        self._taken.add(name)
        return name


def citation(span: Span) -> str:
    """A comment with the user's line. No backslash or trigraph is left in it to splice the next line on."""
    text = f"{os.path.basename(span.file)}:{span.line}: {linecache.getline(span.file, span.line).strip()}"
    return "// " + re.sub(r"[^ -~]|\\|\?", ".", text[:_LONGEST_COMMENT]).rstrip(": ")
