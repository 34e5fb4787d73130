"""The programs under test, and the least work that each must do."""

import sys
from pathlib import Path
from types import ModuleType

TESTS = Path(__file__).parent.parent / "tests"
sys.path.append(str(TESTS / "support"))

import kit  # noqa: E402
import plain  # noqa: E402

FOLDERS = {
    "programs": TESTS / "programs" / "applications",
    "cliffs": TESTS / "programs" / "cliffs",
    "kernels": TESTS / "programs" / "kernels",
    "workloads": TESTS / "programs" / "workloads",
    **{folder.name: folder for folder in sorted(Path(__file__).parent.glob("first_sight/batch?"))},
}


def load(path: Path, compiled: bool = False) -> ModuleType:
    module: ModuleType = kit.load(path, None if compiled else plain)
    return module


def find(folder: str, style: str | None, pattern: str) -> list[Path]:
    paths = [path for path in sorted(FOLDERS[folder].glob("*.py")) if any(p in path.stem for p in pattern.split(","))]
    return [path for path in paths if style in (None, getattr(load(path), "STYLE", None))]


# For arguments as `inputs` gives them: how many times the arrays must pass through memory unless steps are
# blocked together, and the adds and multiplies. A program not listed moves its arguments and results once.
SWEEPS = {
    "heat2d": lambda plate, *rest: 3 * plate.nbytes * rest[-1],
    "all_pairs_paths": lambda lengths: 4 * lengths.nbytes * len(lengths),
    "conjugate_gradient": lambda rhs, absorption, iterations: 10 * rhs.nbytes * iterations,
    "shallow_water": lambda h, hu, hv, dx, steps: 6 * h.nbytes * steps,
    "wave3d": lambda velocity, wavelet, *rest: 4 * velocity.nbytes * len(wavelet),
}
OPERATIONS = {
    "matmul": lambda a, b, out: (2 * a.size * b.shape[1], "float32"),
    "convolve2d": lambda image, kernel: (2 * image.size * kernel.size, "float32"),
    "kmeans_assign": lambda points, centres, labels: (3 * points.size * len(centres), "float64"),
    "nbody": lambda pos, *rest: (20 * len(pos) ** 2 * (rest[-1] + 1), "float64"),
    "layer_norm_mlp": lambda x, gain, bias, w1, *rest: (4 * x.size * w1.shape[1], "float32"),
}
