import os
import signal
import sys
import textwrap
from itertools import filterfalse
from subprocess import PIPE, Popen
from zlib import crc32

import pytest

os.environ["OFFLOAD_VERIFY"] = "1"
os.environ.pop("OFFLOAD_TARGET", None)
# A shell starts background jobs with Ctrl-C ignored, and some tests end by it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def script(tmp_path):
    """Write a file in a fresh folder, and give a function that runs Python there with a cache of its own."""

    def write(text, name="main.py"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())

        def start(*args, **variables):
            environment = {**os.environ, "OFFLOAD_CACHE_DIR": str(tmp_path / "cache"), "PYTHONUTF8": "1", **variables}
            command = [sys.executable, "-B", *(args or [name])]
            return Process(command, cwd=tmp_path, env=environment, stdout=PIPE, stderr=PIPE, encoding="utf-8")

        return start

    return write


class Process(Popen):
    def output(self):
        try:
            out, err = self.communicate(timeout=200)
        finally:
            self.kill()
        assert self.returncode == 0, err
        return out.strip()


def pytest_collection_modifyitems(config, items):
    """Drivers build slowly, so of the tests that also run on `cpu`, a third run on them, unless targets are named."""

    def is_left_out(item):
        targets = map(getattr(getattr(item, "callspec", None), "params", {}).get, ("offload_target", "target"))
        is_on_a_driver = any(target in ("opencl", "fpga") for target in targets if isinstance(target, str))
        return is_on_a_driver and item.path.parent.name in ("programs", "rewrite") and crc32(item.name.encode()) % 3

    if not config.getoption("offload_targets"):
        config.hook.pytest_deselected(items=list(filter(is_left_out, items)))
        items[:] = filterfalse(is_left_out, items)
