#!/usr/bin/env python3
"""Set up `.venv` in this checkout if need be, then run one job in it. Further arguments go to the job."""

import argparse
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")

# The extras that each job needs, and its command.
JOBS = {
    "example": ("examples", ["examples/mandelbrot.py"]),
    "test": ("test,tools", ["-m", "pytest", "-n", "auto"]),
    "golden": ("test,tools", ["tests/golden/golden.py"]),
    "benchmark": ("benchmarks,tools", ["-m", "benchmarks"]),
}


def install(extra: str) -> None:
    stamp, metadata = ENVIRONMENT / f"installed-{extra}", (ROOT / "setup.cfg").read_bytes()
    if stamp.exists() and stamp.read_bytes() == metadata:
        return
    print(f"Installing offload[{extra}] into {ENVIRONMENT}", flush=True)
    try:
        # A first attempt that failed may have left an environment without pip.
        if not shutil.which("pip", path=PYTHON.parent):
            venv.create(ENVIRONMENT, with_pip=True)
        subprocess.run([PYTHON, "-m", "pip", "install", "--quiet", "--editable", f".[{extra}]"], cwd=ROOT, check=True)
    except subprocess.CalledProcessError as error:
        sys.exit(f"error: {ENVIRONMENT} could not be set up: {error}")
    stamp.write_bytes(metadata)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=JOBS)
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    extra, command = JOBS[options.job]
    install(extra)
    return subprocess.run([PYTHON, *command, *options.arguments], cwd=ROOT).returncode


if __name__ == "__main__":
    sys.exit(main())
