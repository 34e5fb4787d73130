"""LLVM's text to machine code, through llvmlite. numba's settings and its lock are honoured, where there are any."""

import ctypes
import functools
import hashlib
import importlib
import os
import sys
import threading
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, NamedTuple

import llvmlite
from llvmlite import binding as llvm

from offload import cache
from offload.targets.cpu import tuning

# Stands in a source for a name that no other source in the process has.
UNIQUE = "offload.unique"
# Starts the name of a function that was cut out of a huge one, and gets the passes that it would have had there.
PIECE = "offload.piece"

_V2 = "+cx16,+popcnt,+sahf,+sse2,+sse3,+sse4.1,+sse4.2,+ssse3"
_V3 = _V2 + ",+avx,+avx2,+bmi,+bmi2,+f16c,+fma,+lzcnt,+movbe,+xsave"
_V4 = _V3 + ",+avx512bw,+avx512cd,+avx512dq,+avx512f,+avx512vl"
_X86_LEVELS = {"x86-64-v4": _V4, "x86-64-v3": _V3, "x86-64-v2": _V2}
# What we call in the C library, or LLVM does where the processor lacks an instruction.
_MATHS = ("ceil", "floor", "fma", "fmax", "fmin", "fmod", "nearbyint", "nextafter", "rint", "round", "sqrt", "trunc")

_lock: Any = threading.RLock()
_loaded: set[str] = set()


@contextmanager
def lock() -> Iterator[None]:
    """Held for all use of LLVM, whose state the user's own numba shares. numba does not document its lock."""
    numbas = _numbas_lock()
    # If numba arrived while ours was held, to take its lock second could deadlock.
    with nullcontext() if numbas is None or _lock._is_owned() else numbas, _lock:
        yield


def _numbas_lock() -> Any:
    return getattr(sys.modules.get("numba.core.compiler_lock"), "global_compiler_lock", None)


def is_held_here() -> bool:
    numbas = _numbas_lock()
    return bool(_lock._is_owned() or (numbas and numbas.is_locked()))


def _setting(name: str, default: Any) -> Any:
    """One of numba's. It is slow to import, so it is asked only where the user may have set something."""
    if "numba" in sys.modules or f"NUMBA_{name}" in os.environ or os.path.exists(".numba_config.yaml"):
        value = getattr(importlib.import_module("numba").config, name)
        return default if value is None else value
    return default


@functools.cache
def _level() -> int:
    return int(_setting("OPT", 3))


@functools.cache
def _host() -> tuple[str, str, str]:
    """The triple, the processor's name and its features, after `NUMBA_CPU_NAME` and the like."""
    found = llvm.get_host_cpu_features()
    if not _setting("ENABLE_AVX", True):
        found.update({name: False for name in found if name.startswith("avx")})
    name = _setting("CPU_NAME", llvm.get_host_cpu_name())
    return llvm.get_process_triple(), name, _setting("CPU_FEATURES", found.flatten())


@functools.cache
def _machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    triple, name, features = _host()
    relocation = {"x86": "static", "pow": "pic", "ppc": "pic"}.get(triple[:3], "default")
    return llvm.Target.from_triple(triple).create_target_machine(name, features, _level(), relocation, jit=True)


@functools.cache
def _engine() -> Any:
    if sys.platform == "win32":
        # LLVM would take these from any loaded library, such as the legacy `msvcrt`, which rounds otherwise.
        for name in (*_MATHS, *(f"{name}f" for name in _MATHS), "malloc", "realloc", "free"):
            llvm.add_symbol(name, ctypes.cast(ctypes.cdll.ucrtbase[name], ctypes.c_void_p).value)
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())


def processor() -> tuple[str, frozenset[str]]:
    """The target triple, and the features that code may use."""
    triple, _, features = _host()
    return triple, frozenset(feature[1:] for feature in features.split(",") if feature.startswith("+"))


def levels() -> dict[str, str]:
    """The common levels of this processor's family, best first, with their features."""
    return _X86_LEVELS if _host()[0].startswith("x86_64") else {"generic": ""}


@functools.cache
def kinds() -> list[tuple[str, ...]]:
    """The processors whose code runs here: this very one, then the levels that it reaches."""
    triple, name, features = _host()
    reached = (level for level in levels().items() if {*features.split(","), ""} >= {*level[1].split(",")})
    return [(sys.platform, triple.partition("-")[0], *each) for each in ((name, features), *reached)]


class Packed(NamedTuple):
    """A source as it is stored. It may have megabytes, and its name alone usually finds its machine code."""

    name: str
    data: bytes

    @staticmethod
    def of(source: str) -> "Packed":
        return Packed(_name(source), zlib.compress(source.encode(), 1))

    def __str__(self) -> str:
        return zlib.decompress(self.data).decode()


def _name(source: str) -> str:
    return "offload." + hashlib.sha256(source.encode()).hexdigest()[:32]


def load(source: str | Packed, function: str) -> int:
    """The address of one of the source's functions. It stays loaded, and later sources may call into it."""
    name = source.name if isinstance(source, Packed) else _name(source)
    with lock():
        if name not in _loaded:
            inputs = name, llvmlite.__version__, _level()
            shipped = (cache.read((*inputs, kind), folder) for kind in kinds() for folder in tuple(cache.SHIPPED))
            build = functools.partial(cache.cached, (*inputs, kinds()[0]))
            code = next(filter(None, shipped), None) or build(lambda: _object_code(str(source).replace(UNIQUE, name)))
            _engine().add_object_file(llvm.ObjectFileRef.from_data(code))
            _engine().finalize_object()
            _loaded.add(name)
        return int(_engine().get_function_address(function.replace(UNIQUE, name)))


def assembly(source: str) -> str:
    """The machine code of a source, for people."""
    with lock(), _without_guessed_branches():
        return str(_machine().emit_assembly(_optimised(_parsed(source))))


def linkable(sources: Sequence[str], exported: Collection[str]) -> bytes:
    """An object file for any program or shared library on a processor like this one."""
    with lock(), _without_guessed_branches():
        module, *others = map(_parsed, sources)
        for other in others:
            module.link_in(other)
        for function in module.functions:
            if not (function.is_declaration or function.name in exported):
                function.linkage = "internal"
        triple, name, features = _host()
        machine = llvm.Target.from_triple(triple).create_target_machine(name, features, _level(), "pic", "default")
        return bytes(machine.emit_object(_optimised(module)))


def _object_code(source: str) -> bytes:
    with _without_guessed_branches():
        may_be_huge = source.count("\n") > tuning.MOST_OPTIMISED_LINES or f"@{PIECE}" in source
        return bytes(_machine().emit_object(_optimised(_parsed(source), may_be_huge)))


@contextmanager
def _without_guessed_branches() -> Iterator[None]:
    """On x86, LLVM turns a loop's `min` and `max` back into branches, which data make unpredictable."""
    if not processor()[0].startswith("x86"):
        yield
        return
    llvm.set_option("offload", "-x86-cmov-converter=false")
    try:
        yield
    finally:
        llvm.set_option("offload", "-x86-cmov-converter=true")


def _parsed(source: str) -> Any:
    header = f'target triple = "{_host()[0]}"\ntarget datalayout = "{_machine().target_data}"\n'
    module = llvm.parse_assembly(header + source)
    module.verify()
    return module


def _optimised(module: Any, may_be_huge: bool = True) -> Any:
    """After LLVM's `-O2`, less its loop transformations: the code arrives vectorised and unrolled.

    Several of its passes take quadratic time, so a huge function gets only linear ones, and a still larger one none.
    """
    longest = 0
    for function in module.functions if may_be_huge else ():
        lines = (text := str(function)).count("\n")
        # Where multiplies and adds may fuse, the passes decide the bits, which must not depend on a function's length.
        if (lines > tuning.MOST_OPTIMISED_LINES or function.name.startswith(PIECE)) and " contract " not in text:
            function.add_function_attribute("noinline")
            function.add_function_attribute("optnone")
            longest = max(longest, lines)
    options = llvm.create_pipeline_tuning_options(speed_level=2)
    options.loop_vectorization = options.slp_vectorization = False
    options.loop_unrolling = options.loop_interleaving = False
    builder = llvm.create_pass_builder(_machine(), options)
    builder.getModulePassManager().run(module, builder)
    if 0 < longest <= tuning.MOST_TIDIED_LINES:
        # llvmlite cannot remove an attribute.
        module, passes = llvm.parse_assembly(str(module).replace(" optnone", "")), llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, llvm.create_pass_builder(_machine(), options))
    return module
