"""Sharing a GPU with CuPy, PyTorch, JAX and other producers of arrays: their streams, flags and counters."""

import gc
import importlib
import sys
import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest

from offload import CompileError, TargetUnavailable, host, launch, parallel_loop, section, to_host
from offload.memory import dlpack
from offload.memory.resident import resident
from offload.targets import load

on_cuda = pytest.mark.skipif(bool(load("cuda").missing()), reason="no cuda device")
# About half a second of a GPU's clock.
CYCLES = 10**9


def library(name):
    if load("cuda").missing():
        pytest.skip("no cuda device")
    return pytest.importorskip(name)


@pytest.fixture
def cupy():
    return library("cupy")


@pytest.fixture
def torch():
    module = library("torch")
    return module if module.cuda.is_available() else pytest.skip("PyTorch has no GPU")


@pytest.fixture
def jnp(monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    if library("jax").default_backend() != "gpu":
        pytest.skip("JAX has no GPU")
    return importlib.import_module("jax.numpy")


class OnlyDLPack:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


@section
def total(x):
    return x.sum()


@section
def plus_one(x):
    return x + 1.0


@section
def double(x, really=True):
    if really:
        for i in parallel_loop(len(x)):
            x[i] *= 2


def keep_busy(cupy):
    code = f'extern "C" __global__ void spin() {{ long long t = clock64(); while (clock64() - t < {CYCLES}LL); }}'
    cupy.RawKernel(code, "spin")((1,), (1,), ())


def test_dlpack_says_whether_an_array_is_writable():
    class Unversioned(OnlyDLPack):
        def __dlpack__(self, **options):
            return self.array.__dlpack__()

    class Old(OnlyDLPack):
        def __dlpack__(self, stream=None):
            return self.array.__dlpack__()

    class Copying(OnlyDLPack):
        def __dlpack__(self, **options):
            return self.array.__dlpack__(copy=True, **options)

    a = np.ones(3)
    references = sys.getrefcount(a)
    allowed = dlpack.allows_writes(OnlyDLPack(a))
    assert allowed and sys.getrefcount(a) == references
    others = OnlyDLPack(np.broadcast_to(a, 3)), Unversioned(a), Old(a), Copying(a)
    assert not any(map(dlpack.allows_writes, others))


class MockTensor:
    """What offload asks of a tensor on a GPU."""

    is_cuda, is_nested, layout, dtype, shape, requires_grad = True, False, "strided", "torch.float32", (2, 3), True
    is_cpu = False

    def data_ptr(self):
        return 4096

    def stride(self):
        return 1, 2

    def is_neg(self):
        return False

    is_conj = is_neg

    @property
    def __cuda_array_interface__(self):
        raise RuntimeError("requires grad")


@pytest.fixture
def mock_torch(monkeypatch):
    module = SimpleNamespace(Tensor=MockTensor, strided="strided", is_grad_enabled=lambda: True)
    module.get_default_dtype = lambda: "torch.float32"
    monkeypatch.setitem(sys.modules, "torch", module)
    return module


def test_model_with_gradients_can_be_scanned(mock_torch):
    model = SimpleNamespace(weight=MockTensor(), features=2)

    @host
    def features() -> int:
        return model.features

    assert resident(model.weight).strides == (4, 8)
    assert launch(features).wait() == 2


@pytest.mark.parametrize(
    ("state", "fix"), [("requires_grad", "detach"), ("is_neg", "resolve_neg"), ("is_conj", "resolve")]
)
def test_tensor_whose_state_compiled_code_would_lose_is_refused(mock_torch, state, fix):
    x = MockTensor()
    x.requires_grad = False
    setattr(x, state, lambda: True)
    with pytest.raises(CompileError, match=f"(?s)`x`.*def total.*{fix}"):
        total.on("cpu")(x)


def test_gpu_that_nvrtc_has_dropped(monkeypatch):
    nvrtc = pytest.importorskip("offload.targets.cuda.nvrtc")
    with pytest.raises(TargetUnavailable, match=r"capability 3\.0.*cuda12"):
        nvrtc.compile_cuda('extern "C" __global__ void nothing() {}', 30)


@on_cuda
def test_old_gpu_makes_the_target_unavailable(monkeypatch):
    from offload.targets.cuda import runtime

    monkeypatch.setattr(runtime, "_capability", lambda device: 30)
    assert "cuda12" in runtime.why_no_device()


def test_negated_and_conjugated_tensors(torch):
    z = torch.tensor([1 + 2j, 3 + 4j], device="cuda")
    assert (total(z.imag), total(z)) == (6, 4 + 6j)
    for lazy in (z.conj().imag, z.conj()):
        with pytest.raises(CompileError, match="resolve_conj"):
            total(lazy)
        assert to_host(lazy).tolist() == lazy.tolist()


def test_tensor_that_requires_a_gradient(torch):
    w = torch.nn.Parameter(torch.ones(3, device="cuda"))
    with torch.no_grad():
        double(w)
        launch(double, w).wait()
    assert to_host(w).tolist() == [4, 4, 4]
    with pytest.raises(CompileError, match="detach"):
        double(w)


@pytest.mark.parametrize("run", [double, double.on("cpu"), lambda *args: launch(double, *args).wait()])
def test_autograd_notices_writes_and_only_those(torch, run):
    w, x = torch.ones(3, device="cuda", requires_grad=True), torch.ones(3, device="cuda")
    y = (w * x).sum()
    total.on("cpu")(x), total(x), double(x, False)
    y.backward(retain_graph=True)
    run(x[1:], True)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.backward()


def test_view_of_a_tensor_outlives_it(torch):
    view = section(lambda x: x[1:, ::2])(torch.arange(12.0, device="cuda").reshape(3, 4)[:, 1:])
    gc.collect(), torch.zeros(12, device="cuda")
    assert view.tolist() == [[5, 7], [9, 11]]


def test_inference_tensors_have_no_version(torch):
    with torch.inference_mode():
        x = torch.ones(3, device="cuda")
        double(x)
    assert x.tolist() == [2, 2, 2]


def test_calls_and_jobs_follow_the_callers_pytorch_stream(torch):
    @host
    def in_python(x):
        return x.sum().item()

    x = torch.zeros(1000, device="cuda")
    for run in (total, lambda x: launch(total, x).wait(), lambda x: launch(in_python, x).wait()):
        x.fill_(0), run(x), torch.cuda._sleep(1), torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(CYCLES)
            x.fill_(1)
            assert run(x) == 1000
        torch.cuda.synchronize()


def test_job_follows_what_a_host_job_queued(cupy):
    @host
    def fill(x):
        keep_busy(cupy)
        x.fill(1)

    x = cupy.zeros(1000)
    launch(fill, x), launch(total, x).wait(), x.fill(0)
    launch(fill, x)
    assert launch(total, x).wait() == 1000


def test_host_code_may_hold_any_tensors(torch):
    model = torch.nn.Linear(2, 2).cuda()
    eye = torch.eye(2, device="cuda")
    model.others = [eye.to_sparse(), eye.bfloat16(), eye.to(torch.float8_e4m3fn), eye.to("meta"), eye.cpu()]

    @host
    def features() -> int:
        return model.in_features

    def run(x):
        x += 1.0
        return x.sum() + features()

    assert section(run).on("cuda")(np.zeros(100_000)) == 100_002
    assert launch(features).wait() == launch(host(lambda model: model.in_features), model).wait() == 2


def test_tensors_keep_their_own_meaning(torch, jnp):
    def run(x, k):
        return x.std(), (k / 3).sum(), x[1] * k[2]

    x, k = np.arange(4, dtype="f4"), np.arange(4, dtype="i4")
    for put in (lambda a: torch.tensor(a, device="cuda"), jnp.asarray):
        for ours, theirs in zip(section(run)(put(x), put(k)), run(put(x), put(k))):
            np.testing.assert_allclose(ours, to_host(theirs), rtol=1e-6, strict=True)


@pytest.mark.parametrize("own_stream", [False, True])
def test_result_of_a_job_is_not_reused_while_it_is_read(cupy, own_stream):
    dropped = threading.Event()

    @host
    def two() -> float:
        dropped.wait(60)
        return 2.0

    @section
    def plus_two_later(x):
        return x + two()

    with cupy.cuda.Stream(non_blocking=True) if own_stream else cupy.cuda.Stream.null:
        a, copy = cupy.zeros((2, 1 << 20))
        dropped.set(), keep_busy(cupy), cupy.add(a, 0.0, out=copy), launch(plus_two_later, a).wait(), dropped.clear()
        gc.collect(), cupy.get_default_memory_pool().free_all_blocks()
        first, job = launch(plus_one, a).wait(), launch(plus_two_later, a)
        keep_busy(cupy)
        cupy.add(first, 0.0, out=copy)
        del first
        gc.collect(), dropped.set()
        assert (float(job.wait()[-1]), float(copy[-1])) == (2.0, 1.0)


def test_jobs_give_their_memory_back(cupy):
    a, pool = cupy.zeros(1 << 20), cupy.get_default_memory_pool()
    launch(plus_one, a).wait(), gc.collect()
    before = pool.used_bytes()
    for _ in range(20):
        launch(plus_one, a).wait()
    gc.collect()
    assert pool.used_bytes() <= before + a.nbytes


def test_graphs_beside_a_thread_that_synchronises(cupy, monkeypatch):
    from offload.targets.cuda.graphs import Graph

    @section
    def steps(a, b, n):
        for _ in range(n):
            for i in parallel_loop(1, len(a) - 1):
                b[i] = a[i - 1] + 1
            for i in parallel_loop(1, len(a) - 1):
                a[i] = b[i + 1] + 1

    replays, errors, stop, replay = [], [], threading.Event(), Graph.launch
    monkeypatch.setattr("offload.targets.gpu.tuning.MANY_STEPS", 1000)  # or one persistent kernel would run them all
    monkeypatch.setattr("offload.targets.gpu.tuning.MANY_TILED_STEPS", 1000)
    monkeypatch.setattr(Graph, "launch", lambda *args: replays.append(replay(*args)))

    def synchronise():
        while not stop.is_set():
            try:
                cupy.cuda.Device(0).synchronize()
            except Exception as error:
                errors.append(error)
            time.sleep(0)

    thread = threading.Thread(target=synchronise)
    thread.start()
    try:
        for n in range(200_000, 200_200):
            a, b = cupy.zeros((2, n))
            steps(a, b, 200)
            assert float(a[n // 2]) == 400
    finally:
        stop.set(), thread.join()
    assert replays and not errors


@pytest.mark.parametrize("target", ["cuda", "cpu"])
def test_immutable_arrays_are_not_written(jnp, target):
    x = jnp.ones(4) + 0
    with pytest.raises(TypeError, match="immutable"):
        double.on(target)(x)
    with pytest.raises(ValueError, match="read-only"):
        double.on(target)(OnlyDLPack(x))
    assert total.on(target)(x) == total.on(target)(OnlyDLPack(x)) == launch(total, x).wait() == x.sum() == 4


def test_writable_dlpack_arrays_are_written(cupy):
    x = cupy.ones(4)
    double(OnlyDLPack(x))
    assert x.tolist() == [2] * 4


def test_strides_and_other_producers(cupy):
    assert plus_one(cupy.arange(6.0)[::-2]).tolist() == [6, 4, 2]
    theirs = pytest.importorskip("numba.cuda").to_device(np.arange(6.0))[1::2]
    assert total(theirs) == launch(total, theirs).wait() == 9


@on_cuda
def test_ptx_for_a_gpu_that_nvrtc_does_not_know(monkeypatch):
    from offload.targets.cuda import nvrtc, runtime

    def run(a, b):
        return a * b + a / b

    monkeypatch.setattr(runtime, "compile_cuda", lambda text, _: nvrtc.compile_cuda(text, 76))
    a, b = np.random.default_rng(0).random((2, 100_000))
    np.testing.assert_array_equal(section(run).on("cuda")(a, b), run(a, b))
