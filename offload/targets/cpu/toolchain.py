"""LLVM's text to machine code, through llvmlite. numba's settings choose the processor, and its lock guards LLVM."""

import functools
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import llvmlite
from llvmlite import binding as llvm
from numba import config
from numba.core.compiler_lock import global_compiler_lock

from offload import cache

# Stands in a source for a name that no other source in the process has.
UNIQUE = "offload.unique"

# Held for all use of LLVM, whose state the user's own numba shares. It is re-entrant, and numba does not document it.
lock = global_compiler_lock

_loaded: set[str] = set()


@functools.cache
def _host() -> tuple[str, str, str]:
    """The triple, the processor's name and its features, after `NUMBA_CPU_NAME` and the like."""
    found = llvm.get_host_cpu_features()
    found.update({name: False for name in found if name.startswith("avx") and not config.ENABLE_AVX})
    name = llvm.get_host_cpu_name() if config.CPU_NAME is None else config.CPU_NAME
    return llvm.get_process_triple(), name, found.flatten() if config.CPU_FEATURES is None else config.CPU_FEATURES


@functools.cache
def _machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    triple, name, features = _host()
    relocation = {"x86": "static", "pow": "pic", "ppc": "pic"}.get(triple[:3], "default")
    return llvm.Target.from_triple(triple).create_target_machine(name, features, config.OPT, relocation, jit=True)


@functools.cache
def _engine() -> Any:
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())


def processor() -> tuple[str, frozenset[str]]:
    """The target triple, and the features that code may use."""
    triple, _, features = _host()
    return triple, frozenset(feature[1:] for feature in features.split(",") if feature.startswith("+"))


def load(source: str, function: str) -> int:
    """The address of one of the source's functions. It stays loaded, and later sources may call into it."""
    name = "offload." + hashlib.sha256(source.encode()).hexdigest()[:32]
    with lock:
        if name not in _loaded:
            inputs = source, llvmlite.__version__, str(config.OPT), *_host()
            code = cache.cached(inputs, lambda: _object_code(source.replace(UNIQUE, name)))
            _engine().add_object_file(llvm.ObjectFileRef.from_data(code))
            _engine().finalize_object()
            _loaded.add(name)
        return int(_engine().get_function_address(function.replace(UNIQUE, name)))


def assembly(source: str) -> str:
    """The machine code of a source, for people."""
    with lock, _without_guessed_branches():
        return str(_machine().emit_assembly(_optimised(source)))


def _object_code(source: str) -> bytes:
    with _without_guessed_branches():
        return bytes(_machine().emit_object(_optimised(source)))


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


def _optimised(source: str) -> Any:
    """After LLVM's `-O2`, less its loop transformations: the code arrives vectorised and unrolled."""
    header = f'target triple = "{_host()[0]}"\ntarget datalayout = "{_machine().target_data}"\n'
    module = llvm.parse_assembly(header + source)
    module.verify()
    options = llvm.create_pipeline_tuning_options(speed_level=2)
    options.loop_vectorization = options.slp_vectorization = False
    options.loop_unrolling = options.loop_interleaving = False
    builder = llvm.create_pass_builder(_machine(), options)
    builder.getModulePassManager().run(module, builder)
    return module
