"""The C library that `python -m offload.emit --target cpu` writes."""

import math
import shutil
import subprocess
import sys

import numpy as np
import pytest

from offload import CompileError, host, parallel_loop, section
from offload.emit import project, write
from offload.emit.__main__ import main

pytestmark = pytest.mark.skipif(sys.platform == "win32" or not shutil.which("cc"), reason="needs a POSIX C compiler")
WEIGHTS = np.array([0.25, 0.5, 0.25])


def run(*command, folder):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=60, check=False)
    assert done.returncode == 0 and not done.stderr, done.stdout + done.stderr
    return done.stdout


def built(function, arguments, folder):
    write(project(function, arguments, "cpu"), folder)
    run("env", "CFLAGS=-Wall", "./build.sh", folder=folder)
    assert run("./example", folder=folder).endswith("PASS\n")


@section(example=lambda: (np.zeros(50_000), np.linspace(0, 1, 50_000), 3))
def smooth(out, signal, int):
    for i in parallel_loop(1, len(signal) - 1):
        for k in range(3):
            out[i] += WEIGHTS[k] * math.exp(signal[i + k - 1])
    if int < 0:
        raise ValueError('100% "negative" */ \\ é')
    return out + signal, signal[int]


CALLER = r"""
#include <stdio.h>
#include "smooth.h"
static double x[8] = {0, 1, 2, 3, 4, 5, 6, 7}, y[8];
static void call(double *out, int64_t length, int64_t stride, int64_t k) {
    smooth_result r;
    int status = smooth_run((offload_float64_1d){out, {length}, {stride}}, (offload_float64_1d){x, {4}, {8}}, k, &r);
    if (status == smooth_ok) printf("%d %g %g\n", (int)r.value0.shape[0], r.value0.data[3], r.value1);
    else printf("%d %s\n", status == smooth_BadArgument, smooth_message());
    smooth_free(&r);
}
int main(void) {
    call(y, 4, 8, 2), call(y, 5, 8, 2), call(y, 4, 16, 2), call(x + 3, 4, 8, 2), call(NULL, 4, 8, 2);
    call(y, 4, 8, 9), call(y, 4, 8, -1);
}
"""


def test_the_example_builds_and_other_calls_are_checked(tmp_path, capsys):
    main([f"{__file__}:smooth", "--target", "cpu", "-o", str(tmp_path)])
    run("./build.sh", folder=tmp_path)
    assert run("./example", folder=tmp_path) == "PASS\n"
    assert b"pthread_create" in (code := (tmp_path / "smooth.o").read_bytes()) and b"\0Py" not in code
    (tmp_path / "caller.c").write_text(CALLER)
    run("cc", "caller.c", "libsmooth.a", "-pthread", "-lm", "-o", "caller", folder=tmp_path)
    good, shape, layout, overlap, null, index, raised = run("./caller", folder=tmp_path).splitlines()
    assert good == "4 3 2"
    assert shape.startswith("1 ") and "out.shape[0]" in shape
    assert layout == "1 `out.strides[0]` must be exactly 8 bytes"
    assert overlap == "1 `out` and `signal` must not overlap" and null.startswith("1 the data of `out`")
    assert index.startswith("0 IndexError at test_library.py:") and "index 9" in index
    assert raised.startswith("0 ValueError") and raised.endswith('100% "negative" */ \\ é')


def test_the_example_notices_a_wrong_result(tmp_path):
    @section
    def free(a, z):
        total = 0
        for x in a[0]:
            total += x
        return total, a[::-1].T * z, z * z

    built(free, (np.arange(24, dtype=np.float32).reshape(4, 6)[:, ::-2], 1 + 2j), tmp_path)
    source = tmp_path / "example.c"
    source.write_text(source.read_text().replace("0x1.0000000000000p+1", "3.0"))
    run("./build.sh", folder=tmp_path)
    assert subprocess.run(["./example"], cwd=tmp_path, capture_output=True, check=False).returncode == 1


def test_a_matrix_product_runs_in_tiles(tmp_path):
    @section
    def power(a, steps):
        for _ in range(steps):
            a = a @ a.T / 100
        return a

    built(power, (np.random.default_rng(0).random((100, 100)), 3), tmp_path)
    assert "tiles" in (tmp_path / "report.txt").read_text()


def test_what_needs_python_is_refused_by_name():
    @host
    def log(x):
        print(x)

    @section
    def logged(a):
        log(a[0])

    @section
    def spectrum(a):
        return np.fft.fft(a)

    @section
    def text(a):
        return f"{a[0]}"

    for function, cause in (logged, "host node `.*log`"), (spectrum, "library node `.*fft`"), (text, "returns more"):
        with pytest.raises(CompileError, match=cause):
            project(function, (np.ones(4),), "cpu")
