"""`python -m offload`: what runs on this machine, and what to install for the rest."""

import argparse
import platform
from collections.abc import Iterator, Sequence
from importlib.metadata import version

from offload import __version__, cache
from offload.language.marks import TARGETS
from offload.runtime.calls.selection import ambient_target
from offload.targets import fpga, why_missing
from offload.targets.cpu import native
from offload.targets.cpu.machine import host_machine
from offload.tooling.command import UsageError, short_errors


def _device(target: str) -> str:
    """Of a target that runs here."""
    if target == "cpu":
        return f"{platform.machine()}, {8 * host_machine().register_bytes}-bit SIMD"
    if target == "cuda":
        from cupy.cuda import runtime

        return ", ".join(runtime.getDeviceProperties(k)["name"].decode() for k in range(runtime.getDeviceCount()))
    if target == "opencl":
        from offload.targets.opencl.runtime import usual_device

        device = usual_device()
        return f"{device.name.strip()} ({device.platform.name}){'' if device.double_fp_config else ', no float64'}"
    return "the undecorated function" if target == "python" else fpga.runs_on()


def _report() -> Iterator[str]:
    packages = ", ".join(f"{name} {version(name)}" for name in ("numpy", "numba"))
    yield f"offload {__version__} on Python {platform.python_version()}, with {packages}"
    yield "\ntargets"
    for target in TARGETS:
        reason = why_missing(target)
        yield f"  {target:<8}{f'missing    {reason}' if reason else f'available  {_device(target)}'}"
    yield f"\ndefault   {ambient_target() or 'auto: hints, else where the arguments live, else cpu'} (OFFLOAD_TARGET)"
    yield f"threads   {native.pool().threads} (OFFLOAD_NUM_THREADS caps them)"
    yield f"cache     {cache.folder()}, {cache.size() / 2**20:.1f} of {cache.SIZE_LIMIT >> 20} MiB (OFFLOAD_CACHE_DIR)"


def _clear_cache() -> None:
    try:
        cache.clear()
    except OSError as error:
        raise UsageError(f"cannot clear the cache in {cache.folder()}: {error}") from error


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m offload", description="Report the targets, threads and cache here.")
    parser.add_argument("--clear-cache", action="store_true", help="remove all compiled code from the disk cache")
    options = parser.parse_args(argv)
    with short_errors():
        if options.clear_cache:
            _clear_cache()
        print(f"cleared {cache.folder()}" if options.clear_cache else "\n".join(_report()))


if __name__ == "__main__":
    main()
