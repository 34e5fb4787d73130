"""Compile the CUDA of acceptance files with NVRTC, on any machine: python tests/compile_cuda.py FILE...

Each case runs on the CPU, and every version of every kernel of the sections that it calls is built on the way.
"""

import contextlib
import sys
import warnings
from pathlib import Path
from unittest import mock

sys.path.insert(0, str(Path(__file__).parent / "acceptance"))

import check
import kit

import offload
from offload.ir.report import Report
from offload.runtime import compile
from offload.targets import device
from offload.targets.cuda.nvrtc import compile_cuda


def programs(path):
    """The name of each case, with each program that it compiles."""
    for name, case in check.cases(kit.load(path)).items():
        spy = mock.patch.object(compile, "build", wraps=compile.build)
        # Many cases end in an error on purpose; `check.py` judges those.
        with spy as build, offload.use("cpu"), contextlib.suppress(Exception):
            case()
        yield from ((name, call.args[0]) for call in build.call_args_list)


def main(paths):
    kernels = failures = 0
    for path in paths:
        for name, program in programs(path):
            try:
                if not program.functions:
                    kernels += len([compile_cuda(text) for text in device.sources(program, Report(), "cuda").values()])
            except Exception as error:
                failures += 1
                print(f"FAIL {Path(path).stem}:{name}: {error!r}", flush=True)
    print(f"{kernels} kernels compiled, {failures} programs failed")
    return failures or not kernels


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    sys.exit(bool(main(sys.argv[1:])))
