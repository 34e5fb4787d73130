"""CUDA C to machine code. It needs no GPU."""

from typing import Any

from cuda.bindings import nvrtc

from offload.cache import cached
from offload.errors import TargetUnavailable
from offload.targets.gpu.driver import BuildFailure

_OPTIONS = ("--fmad=false", "--ftz=false", "--prec-div=true", "--prec-sqrt=true", "--disable-warnings")


def _value(answer: tuple[Any, ...]) -> Any:
    if answer[0] != nvrtc.nvrtcResult.NVRTC_SUCCESS:
        raise BuildFailure(f"NVRTC: {answer[0].name}")
    return answer[-1]


def why_too_old(capability: int) -> str | None:
    """Each major release of CUDA drops some GPUs: 13 dropped the V100 and all before it."""
    oldest = min(_value(nvrtc.nvrtcGetSupportedArchs()))
    if capability >= oldest:
        return None
    return (
        f"the GPU has compute capability {capability / 10}, but CUDA {nvrtc.nvrtcVersion()[1]} compiles only for "
        f'{oldest / 10} and later: for 5.0 to 7.2, pip install ".[cuda12]" in a fresh environment'
    )


def compile_cuda(text: str, capability: int = 90) -> bytes:
    """A cubin for the compute capability; or, for a GPU newer than this NVRTC, PTX that the driver finishes."""
    if reason := why_too_old(capability):
        raise TargetUnavailable(reason)
    known = _value(nvrtc.nvrtcGetSupportedArchs())
    native = capability in known
    architecture = f"sm_{capability}" if native else f"compute_{max(c for c in known if c < capability)}"
    options = (f"--gpu-architecture={architecture}", *_OPTIONS)
    return cached((text, *options, repr(nvrtc.nvrtcVersion()[1:])), lambda: _compile(text, options, native))


def _compile(text: str, options: tuple[str, ...], native: bool) -> bytes:
    program = _value(nvrtc.nvrtcCreateProgram(text.encode(), b"kernel.cu", 0, [], []))

    def read(size: Any, get: Any) -> bytes:
        output = bytearray(_value(size(program)))
        _value(get(program, output))
        return bytes(output)

    try:
        [status] = nvrtc.nvrtcCompileProgram(program, len(options), [option.encode() for option in options])
        if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            log = read(nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog)
            raise BuildFailure(log.decode(errors="replace").rstrip("\0\n"))
        if native:
            return read(nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN)
        return read(nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX)
    finally:
        nvrtc.nvrtcDestroyProgram(program)
