"""The native code that all programs share, and the pool of threads in it."""

import ctypes
import functools
import os
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from string import Template

from offload.errors import OffloadError
from offload.ir.lock import COMPILING
from offload.targets import interrupts, stacks
from offload.targets.cores import usable_cores
from offload.targets.cpu import toolchain, tuning
from offload.targets.cpu.native import builtin
from offload.targets.cpu.protocol import MOST_THREADS

_LINE = 128
# A worker's `%Worker`, `%Offer` and `%Line`.
_WORKER_BYTES = 24 + 32 + _LINE
# The most stack that a call takes on any thread, so that runaway recursion ends soon.
_STACK_BUDGET = 4 << 20

_PAUSE_X86 = """
declare void @llvm.x86.sse2.pause()
define internal void @pause() {
  call void @llvm.x86.sse2.pause()
  ret void
}"""
_PAUSE_ARM = """
declare void @llvm.aarch64.isb(i32)
define internal void @pause() {
  call void @llvm.aarch64.isb(i32 15)
  ret void
}"""
# `nanoseconds` reads the clock of `time.perf_counter_ns`. `start_thread` sets the size of the stack, which Python's
# own function would take from `threading.stack_size`.
_WINDOWS = """
declare i32 @SwitchToThread()
declare i32 @QueryPerformanceCounter(ptr)
declare i32 @QueryPerformanceFrequency(ptr)
declare ptr @CreateThread(ptr, i64, ptr, ptr, i32, ptr)
define internal void @start_thread(ptr %function, ptr %argument) {
  ; The flag is STACK_SIZE_PARAM_IS_A_RESERVATION.
  call ptr @CreateThread(ptr null, i64 ${worker_stack}, ptr %function, ptr %argument, i32 65536, ptr null)
  ret void
}
define internal void @yield() {
  call i32 @SwitchToThread()
  ret void
}
define internal i64 @nanoseconds() {
  %word = alloca i64
  call i32 @QueryPerformanceFrequency(ptr %word)
  %rate = load i64, ptr %word
  call i32 @QueryPerformanceCounter(ptr %word)
  %ticks = load i64, ptr %word
  %seconds = udiv i64 %ticks, %rate
  %rest = urem i64 %ticks, %rate
  %whole = mul i64 %seconds, 1000000000
  %scaled = mul i64 %rest, 1000000000
  %fraction = udiv i64 %scaled, %rate
  %now = add i64 %whole, %fraction
  ret i64 %now
}"""
_POSIX = """
declare i32 @sched_yield()
declare i32 @clock_gettime(i32, ptr)
declare i32 @pthread_attr_init(ptr)
declare i32 @pthread_attr_setstacksize(ptr, i64)
declare i32 @pthread_attr_destroy(ptr)
declare i32 @pthread_create(ptr, ptr, ptr, ptr)
define internal void @start_thread(ptr %function, ptr %argument) {
  %attributes = alloca [16 x i64]
  %handle = alloca ptr
  call i32 @pthread_attr_init(ptr %attributes)
  call i32 @pthread_attr_setstacksize(ptr %attributes, i64 ${worker_stack})
  call i32 @pthread_create(ptr %handle, ptr %attributes, ptr %function, ptr %argument)
  call i32 @pthread_attr_destroy(ptr %attributes)
  ret void
}
define internal void @yield() {
  call i32 @sched_yield()
  ret void
}
define internal i64 @nanoseconds() {
  %time = alloca { i64, i64 }
  call i32 @clock_gettime(i32 ${clock}, ptr %time)
  %both = load { i64, i64 }, ptr %time
  %seconds = extractvalue { i64, i64 } %both, 0
  %fraction = extractvalue { i64, i64 } %both, 1
  %whole = mul i64 %seconds, 1000000000
  %now = add i64 %whole, %fraction
  ret i64 %now
}"""


class Pool(ctypes.Structure):
    """`%Pool` of `threads.ll`. Workers start when they are first needed."""

    _fields_ = (
        ("threads", ctypes.c_int64),
        ("main_thread", ctypes.c_uint64),
        ("stack_key", ctypes.c_void_p),
        ("held_lock", ctypes.c_void_p),
        ("hook", ctypes.c_void_p),
        ("find_stack_end", ctypes.c_void_p),
        ("rest", ctypes.c_char * (_LINE - 48 + _WORKER_BYTES * MOST_THREADS)),
    )

    def reset(self) -> None:
        """Forget all workers, as the child of a fork must."""
        ctypes.memset(ctypes.addressof(self), 0, ctypes.sizeof(self))
        self.threads = _thread_count()
        self.main_thread = threading.main_thread().ident
        self.stack_key = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThread_tss_alloc", ctypes.pythonapi))()
        ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p)(("PyThread_tss_create", ctypes.pythonapi))(self.stack_key)
        self.find_stack_end = id(_stack_end)
        self.hook = ctypes.addressof(interrupts.HOOK)
        self.held_lock = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThread_allocate_lock", ctypes.pythonapi))()
        acquire = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int)
        acquire(("PyThread_acquire_lock", ctypes.pythonapi))(self.held_lock, 1)


def _thread_count() -> int:
    cores = usable_cores()
    cap = os.environ.get("OFFLOAD_NUM_THREADS", "").strip() or str(cores)
    if not cap.isdecimal() or int(cap) == 0:
        raise OffloadError(f"OFFLOAD_NUM_THREADS must be a positive integer, not {cap!r}")
    return min(cores, int(cap), MOST_THREADS)


def _stack_end() -> int:
    """Never 0, which stands for "not asked yet"."""
    return stacks.bounds().start or 1


def source() -> str:
    triple, _ = toolchain.processor()
    texts = (Path(__file__).with_name(name).read_text() for name in ("calls.ll", "threads.ll", "pacing.ll"))
    lines = "".join(texts).splitlines(keepends=True)
    # LLVM wants a type before its first use.
    lines.sort(key=lambda line: " = type " not in line)
    lines.append(_PAUSE_X86 if triple.startswith("x86_64") else _PAUSE_ARM)
    lines.append(_WINDOWS if sys.platform == "win32" else _POSIX)
    return Template("".join(lines)).substitute(
        clock=getattr(time, "CLOCK_UPTIME_RAW", getattr(time, "CLOCK_MONOTONIC", 0)),
        stack_budget=_STACK_BUDGET,
        worker_stack=2 * _STACK_BUDGET,
        fuel=tuning.FUEL,
        small_block=tuning.SMALL_BLOCK_BYTES,
        signal_interval=tuning.SIGNAL_INTERVAL_MS * 10**6,
        alternate=int(tuning.ALTERNATE_DIRECTION),
        most_threads=MOST_THREADS,
        spins=tuning.WORKER_SPINS,
        join_spins=tuning.JOIN_SPINS,
        nap=tuning.JOIN_NAP_US,
        yield_spins=tuning.YIELD_SPINS,
        first_grain=float(tuning.SEAT_WORK),
        least_grain=float(tuning.LEAST_SEAT_WORK),
        like_work=float(tuning.LIKE_WORK),
        spell_forks=float(tuning.SPELL_FORKS),
        spell_time=tuning.SPELL_US * 1000.0,
        trial_loss=tuning.TRIAL_LOSS_US * 1000.0,
        longest_trial=tuning.LONGEST_TRIAL_US * 1000.0,
        margin=tuning.TRIAL_MARGIN,
        rest=float(tuning.REST_FOR_LOSS),
    )


def pool() -> Pool:
    """Load the shared code, which must come before any program."""
    with toolchain.lock():
        return _start()


def load_ahead(program: str = "") -> None:
    """Another thread compiles the shared code, and the source of a `program`. Whoever needs them waits for its lock."""

    def load() -> None:
        # Whoever needs the code will meet any error again.
        with suppress(Exception), toolchain.lock():
            _start()
            builtin.definition()
            if program:
                toolchain.load(program, toolchain.UNIQUE)

    if (program or not _start.cache_info().currsize) and not toolchain.is_held_here():
        with COMPILING, suppress(RuntimeError):  # No thread can be started.
            COMPILING.helpers = [*filter(threading.Thread.is_alive, COMPILING.helpers), stacks.start_with_room(load)]


@functools.cache
def _start() -> Pool:
    address = ctypes.CFUNCTYPE(ctypes.c_void_p)(toolchain.load(source(), "offload.pool"))()
    started = Pool.from_address(address)
    started.reset()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=started.reset)
    return started
