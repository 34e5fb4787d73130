"""Where the project and its sample programs lie."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
PROGRAMS = ROOT / "tests" / "programs"
# Each has a section `main`, and `inputs(size)`.
SAMPLES = [path for kind in ("applications", "kernels", "workloads") for path in sorted(PROGRAMS.glob(f"{kind}/*.py"))]
