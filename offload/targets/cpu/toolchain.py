"""All contact with numba, whose code generator turns LLVM's text into machine code."""

import functools
import hashlib
import marshal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import llvmlite
import numba
from llvmlite import binding as llvm
from numba.core.codegen import JITCodeLibrary, JITCPUCodegen
from numba.core.compiler_lock import global_compiler_lock

from offload import cache

# Stands in a source for a name that no other source in the process has.
UNIQUE = "offload.unique"

# Held for all use of LLVM. It is re-entrant.
lock = global_compiler_lock

_addresses: dict[tuple[str, str], int] = {}


class _Library(JITCodeLibrary):  # type: ignore[misc]
    """Runs one pipeline in place of numba's three. The code arrives vectorised and unrolled."""

    def _optimize_functions(self, module: Any) -> None:
        pass

    def _optimize_final_module(self) -> None:
        options = llvm.create_pipeline_tuning_options(speed_level=2)
        options.loop_vectorization = options.slp_vectorization = False
        options.loop_unrolling = options.loop_interleaving = False
        builder = llvm.create_pass_builder(self._codegen._tm, options)
        builder.getModulePassManager().run(self._final_module, builder)


class _Codegen(JITCPUCodegen):  # type: ignore[misc]
    _library_class = _Library


@functools.cache
def _codegen() -> Any:
    return _Codegen("offload")


def processor() -> tuple[str, frozenset[str]]:
    """The target triple, and the features that code may use."""
    with lock:
        triple, _, features = _codegen().magic_tuple()
    return triple, frozenset(feature[1:] for feature in features.split(",") if feature.startswith("+"))


def load(source: str, function: str) -> int:
    """The address of one of the source's functions. It stays loaded, and later sources may call into it."""
    name = "offload." + hashlib.sha256(source.encode()).hexdigest()[:32]
    with lock:
        if (name, function) not in _addresses:
            library = _cached(source.replace(UNIQUE, name), name)
            _addresses[name, function] = library.get_pointer_to_function(function.replace(UNIQUE, name))
        return _addresses[name, function]


def assembly(source: str) -> str:
    """The machine code of a source, for people."""
    with lock:
        library = _unoptimised(source, "assembly")
        library._optimize_final_module()
        with _without_guessed_branches():
            return str(library.get_asm_str())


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


def _unoptimised(source: str, name: str) -> Any:
    library = _codegen().create_library(name)
    module = llvm.parse_assembly(str(library.create_ir_module(name)) + source)
    module.verify()
    library.add_llvm_module(module)
    return library


def _cached(source: str, name: str) -> Any:
    library = None

    def build() -> bytes:
        nonlocal library
        library = _unoptimised(source, name)
        library.enable_object_caching()
        with _without_guessed_branches():
            library.finalize()
        return marshal.dumps(library.serialize_using_object_code())

    versions = numba.__version__, llvmlite.__version__, str(numba.config.OPT)
    stored = cache.cached((source, *versions, *_codegen().magic_tuple()), build)
    return library or _codegen().unserialize_library(marshal.loads(stored))
