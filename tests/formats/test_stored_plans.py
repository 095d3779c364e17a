"""A second process reads a model's plan and kernels, and no state of the cache changes a result."""

import gc
import os
import pickle
import sys
import tracemalloc

import numpy as np
import pytest

import paddle
from oarlock.compiler import stored
from oarlock.cpu import cache, elf, runtime
from oarlock.formats import interpreter
from paddle import inference, nn
from paddle.static import InputSpec

pytestmark = pytest.mark.skipif(not runtime.is_available(), reason="nothing is generated")
X = np.random.default_rng(0).standard_normal((2, 8, 9, 11)).astype("float32")


class Net(nn.Layer):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2D(8, 64, 3, padding=1), nn.BatchNorm2D(64), nn.GELU())
        self.head = nn.Linear(64, 70)

    def forward(self, x):
        y = nn.functional.interpolate(self.stem(x), scale_factor=2).flatten(2).transpose([0, 2, 1])
        return paddle.round(self.head(y).mean(1) * x.shape[2], 4) + paddle.full([3, 1, 70], -0.0)


def saved(path, seed=0, shape=(None, 8, None, None)):
    paddle.seed(seed)
    with paddle.utils.unique_name.guard():
        (net := Net()).eval()
    paddle.jit.save(net, path / "net", [InputSpec(shape)])
    return net


def served(path):
    return inference.create_predictor(inference.Config(path))


def run(predictor, x=X):
    return predictor.run([paddle.to_tensor(x)])[0].numpy()


@pytest.fixture
def traces(monkeypatch, tmp_path):
    """The models that are traced from now on, with an empty cache."""
    monkeypatch.setenv("OARLOCK_CACHE_DIR", str(tmp_path / "cache"))
    found, trace = [], interpreter.trace
    monkeypatch.setattr(interpreter, "trace", lambda *args: found.append(1) or trace(*args))
    return found


def test_a_plan_is_found_by_the_contents_of_its_files(tmp_path, traces):
    net = saved(tmp_path / "a")
    first = run(served(tmp_path / "a"))
    np.testing.assert_allclose(first, net(paddle.to_tensor(X)), atol=3e-4)
    os.rename(tmp_path / "a", tmp_path / "b")
    assert run(served(tmp_path / "b")).tobytes() == first.tobytes() and len(traces) == 1
    other = saved(tmp_path / "b", seed=1)
    np.testing.assert_allclose(run(served(tmp_path / "b")), other(paddle.to_tensor(X)), atol=3e-4)
    assert len(traces) == 2


def test_a_plan_with_a_loop_and_a_branch_is_kept(tmp_path, traces):
    class Halving(nn.Linear):
        def forward(self, x):
            while x.abs().max() > 0.1:
                x = x * self.bias if x.sum() > 0 else -x
            return x

    net = Halving(1, 11, bias_attr=nn.initializer.Constant(0.5))
    paddle.jit.save(net, tmp_path / "net", [InputSpec([None, None, None, 11])])
    for _ in range(2):
        np.testing.assert_array_equal(run(served(tmp_path)), net(paddle.to_tensor(X)))
    assert len(traces) == 1


def test_another_engine_traces_again(tmp_path, traces, monkeypatch):
    saved(tmp_path)
    served(tmp_path)
    monkeypatch.setattr(cache, "fingerprint", lambda: "another")
    served(tmp_path)
    assert len(traces) == 2


def test_a_damaged_plan_costs_only_time(tmp_path, traces):
    saved(tmp_path)
    first = run(served(tmp_path))
    (path,) = tmp_path.glob("cache/*.plan")
    whole = path.read_bytes()
    flips = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in (0, 7, 9, 99, -9999)]
    for count, data in enumerate([b"", whole[:5], whole[:500], whole[:-1], *flips], 2):
        path.write_bytes(data)
        assert run(served(tmp_path)).tobytes() == first.tobytes() and len(traces) == count


@pytest.mark.parametrize("record", [["op", "os", "system"], ["op", "oarlock.cpu.cache", "os"]])
def test_a_plan_can_name_only_ops(record):
    with pytest.raises(TypeError, match="is no op"):
        stored.from_records([record], [])


def test_the_files_may_go_once_the_predictor_is_made(tmp_path, traces):
    paddle.jit.save(net := nn.Conv2D(8, 64, 3), tmp_path / "net", [InputSpec(X.shape)])
    served(tmp_path)
    predictor = served(tmp_path)
    saved(tmp_path)
    for copy in (predictor, pickle.loads(pickle.dumps(predictor))):
        np.testing.assert_allclose(run(copy, X[:1]), net(paddle.to_tensor(X[:1])), atol=3e-4)


@pytest.mark.skipif(os.name == "nt", reason="there the weights stay in memory")
def test_weights_that_were_written_over_are_never_used(tmp_path, traces):
    saved(tmp_path, shape=(2, 8, 9, 11))
    first = run(predictor := served(tmp_path))
    with open(tmp_path / "net.pdiparams", "r+b") as file:
        file.seek(-4, os.SEEK_END), file.write(b"else")
    os.utime(tmp_path / "net.pdiparams", (0, 0))
    assert run(predictor).tobytes() == first.tobytes()
    with pytest.raises(ValueError, match="written over"):
        pickle.dumps(predictor)


@pytest.mark.skipif(os.name == "nt", reason="there the weights stay in memory")
def test_a_predictor_holds_each_weight_once(tmp_path, traces):
    layers = nn.Conv2D(8, 512, 1), nn.BatchNorm2D(512), nn.ReLU(), nn.Conv2D(512, 2048, 1)
    net = nn.Sequential(*layers, nn.BatchNorm2D(2048), nn.Flatten(), nn.Linear(2048, 512))
    paddle.jit.save(net, tmp_path / "net", [InputSpec([None, 8, 1, 1])])
    run(served(tmp_path), x := X[:, :, :1, :1])  # so that modules and kernels are loaded
    for is_stored in (True, False):
        tracemalloc.start()
        try:
            run(predictor := served(tmp_path), x)
            gc.collect()
            held, peak = (n / (8 << 20) for n in tracemalloc.get_traced_memory())
        finally:
            tracemalloc.stop()
        assert 1 < held < 1.2 and (peak < 1.2 or not is_stored), (held, peak, predictor)
        for path in tmp_path.glob("cache/*.plan"):
            path.unlink()


def test_the_cache_drops_what_was_used_longest_ago(tmp_path, monkeypatch):
    monkeypatch.setenv("OARLOCK_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(cache, "MAX_BYTES", 3500)
    (tmp_path / "mine.plan").write_bytes(bytes(9999))
    for age, name in enumerate("abc"):
        cache.write(name, bytes(1000))
        os.utime(cache.path_of(name, cache.KERNEL), (age, age))
    cache.read("a")
    cache.write("d", bytes(1000))
    assert [name for name in "abcd" if cache.read(name)] == ["a", "c", "d"]
    assert (tmp_path / "mine.plan").exists()


SERVE = """
    import sys, numpy as np
    from paddle import inference
    predictor = inference.create_predictor(inference.Config("."))
    predictor.get_input_handle("x").copy_from_cpu(np.ones((2, 8, 9, 11), "float32"))
    predictor.run()
    y = predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu()
    print(y.tobytes().hex(), "llvmlite.binding" in sys.modules)
"""


def test_a_shipped_cache_needs_no_compiling(tmp_path, in_child):
    from oarlock.cpu import target

    net, level = saved(tmp_path), [*target.levels()][-1]
    said = in_child(f"""
        from paddle._command import main
        assert not main("compile net --shapes 2x8x9x11 --cache shipped --level {level}".split())
    """)
    assert f"OARLOCK_CPU={level}" in said
    before = sorted(tmp_path.glob("shipped/*"))
    y, has_llvm = in_child(SERVE, OARLOCK_CACHE_DIR="shipped", OARLOCK_CPU=level).split()
    got = np.frombuffer(bytes.fromhex(y), "float32").reshape(3, 2, 70)
    np.testing.assert_allclose(got, net(paddle.ones(X.shape)), atol=3e-4)
    assert sorted(tmp_path.glob("shipped/*")) == before
    assert has_llvm == str(not elf.IS_USABLE)


@pytest.mark.skipif(not elf.IS_USABLE, reason="only x86-64 Linux links without LLVM")
def test_linking_without_llvm():
    import ctypes

    from oarlock.codegen.language import F64, call, define
    from oarlock.cpu import compiler
    from oarlock.cpu.llvm import Module

    machine = compiler._tools()[1]
    inner = define("inner", [F64], F64, lambda x: call("cbrt", F64, x) * 1.25)
    outer = define("outer", [F64], F64, lambda x: call("inner", F64, x) % 1.5)  # this calls fmod
    code = compiler.object_code(Module([inner, outer], machine.triple).text, machine)
    function = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)
    assert function(elf.link(code, compiler._address_of)["outer"])(64.0) == 0.5
    assert elf.link(code, lambda name: None) is None and sys.platform == "linux"
