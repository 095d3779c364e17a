"""Systems that limit the cores, cannot run generated code, or are not this one."""

import platform
import sys
import textwrap
from types import SimpleNamespace

import mach_o
import pytest

from oarlock.codegen.language import F32, Span, call, define, pointer, select
from oarlock.cpu import binding, broadcasting, dispatch, memory, replay, resources, runtime, threads
from oarlock.cpu.llvm import Module

needs_llvm = pytest.mark.skipif(not runtime.is_available(), reason="kernels are not generated")


@pytest.mark.parametrize(
    "memberships, files, want",
    [
        ("0::/", {"cpu.max": "150000 100000"}, [2]),
        ("0::/", {"cpu.max": "max 100000"}, []),
        ("0::/a/b:c", {"a/cpu.max": "300000 100000", "a/b:c/cpu.max": "max 100000"}, [3]),
        ("0::/a/b", {"a/cpu.max": "300 100", "a/b/cpu.max": "400 100", "c/cpu.max": "1 1"}, [4, 3]),
        (
            "3:memory:/m\n2:cpu,cpuacct:/docker/1\n0::/",
            {"cpu/cpu.cfs_quota_us": "200", "cpu/cpu.cfs_period_us": "100"},
            [2],
        ),
        ("2:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, []),
    ],
)
@pytest.mark.skipif(sys.platform == "win32", reason="a group's name may hold a colon")
def test_quotas_of_control_groups(tmp_path, memberships, files, want):
    for name, text in {**files, "memberships": memberships}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert list(resources.quotas(tmp_path / "memberships", tmp_path)) == want


@pytest.mark.parametrize(
    "memberships, name, unlimited",
    [("0::/a", "{}memory.max", "max"), ("3:memory:/a", "memory/{}memory.limit_in_bytes", 2**63)],
)
@pytest.mark.skipif(sys.platform == "win32", reason="it has no control groups")
def test_the_memory_of_a_container(tmp_path, monkeypatch, memberships, name, unlimited):
    files = {"memberships": memberships, name.format(""): 5000, name.format("a/"): unlimited}
    for path, text in files.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(f"{text}\n")
    monkeypatch.setattr(resources, "CONTROL_GROUPS", (tmp_path / "memberships", tmp_path))
    assert resources.usable_memory() == 5000


def test_a_mac_counts_its_performance_cores():
    def sysctlbyname(name, value, size, new, new_size):
        assert (name, size._obj.value, new) == (b"hw.perflevel0.logicalcpu", 4, None)
        value._obj.value = 8

    assert resources.performance_cores(SimpleNamespace(sysctlbyname=sysctlbyname)) == 8
    assert resources.performance_cores(SimpleNamespace(sysctlbyname=lambda *args: -1)) == 0


@pytest.mark.parametrize(
    "triple, pause",
    [("x86_64-pc-windows-msvc", "x86.sse2.pause"), ("aarch64-linux-gnu", "aarch64.isb")],
)
def test_a_spinning_thread_pauses(triple, pause):
    assert pause in Module(threads.functions(), triple).text


@needs_llvm
def test_the_runtime_compiles_for_macos():
    for part in (threads, memory, broadcasting, binding, replay, dispatch):
        assert mach_o.missing_symbols(part.functions()) == set()
    stranger = define("f", [F32], F32, lambda x: call("j0f", F32, x))
    assert mach_o.missing_symbols([stranger]) == {"j0f"}


TRAIN = """
import warnings, numpy as np, paddle
from scipy.signal import correlate

x = np.random.default_rng(0).standard_normal([1, 8, 40, 40], np.float32)
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    net = paddle.nn.Sequential(paddle.nn.Conv2D(8, 8, 3, bias_attr=False), paddle.nn.ReLU())
    weight = net[0].weight.numpy()
    want = np.maximum([[correlate(x[0], w, "valid")[0] for w in weight]], 0)
    for model in (net, paddle.jit.to_static(net, full_graph=True)):
        with paddle.no_grad():
            np.testing.assert_allclose(model(paddle.to_tensor(x)), want, atol=1e-4)
    net(paddle.to_tensor(x)).sum().backward()
    paddle.optimizer.SGD(0.5, parameters=net.parameters()).step()
    np.testing.assert_allclose(net[0].weight, weight - 0.5 * net[0].weight.grad.numpy(), atol=1e-4)
print(len(caught), caught[0].message)
"""
OBSTACLES = {
    "cannot be imported": "import sys; sys.modules['llvmlite'] = None",
    "with the GIL": "from oarlock.cpu import objects; objects.layout_is_known = lambda: False",
    "has no attribute": "from llvmlite import binding; del binding.JITLibraryBuilder",
    "not_anywhere": """
        from oarlock.codegen.language import call, define
        from oarlock.cpu import compiler, runtime

        runtime.start()
        load, stranger = compiler.load, define("g", [], None, lambda: call("not_anywhere", None))
        compiler.load_named = lambda name, define: load([*define(), stranger])
    """,
}


@needs_llvm
@pytest.mark.parametrize("reason", OBSTACLES)
def test_reference_kernels_take_over_with_one_warning(in_child, reason, tmp_path):
    said = in_child(textwrap.dedent(OBSTACLES[reason]) + TRAIN, OARLOCK_CACHE_DIR=tmp_path)
    assert said.startswith("1 Oarlock cannot generate kernels here")
    assert reason in said or "Failed to materialize" in said


@needs_llvm
@pytest.mark.skipif(sys.platform != "linux", reason="it uses prctl")
def test_where_memory_cannot_become_executable(in_child):
    said = in_child(
        "import ctypes\n"
        "PR_SET_MDWE, REFUSE_EXEC_GAIN = 65, 1\n"
        "if ctypes.CDLL(None).prctl(PR_SET_MDWE, REFUSE_EXEC_GAIN, 0, 0, 0):\n"
        "    raise SystemExit\n" + TRAIN
    )
    if not said:
        pytest.skip("it needs Linux 6.3")
    assert said.startswith("1 ") and "executable memory" in said


@needs_llvm
@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="it needs x86's target")
def test_a_relu_in_place_has_no_masked_store():
    from llvmlite import binding as llvm

    def relu(x):
        x[Span(0, 8)] = select((vector := x[Span(0, 8)]) <= 0.0, 0.0, vector)

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    triple = llvm.get_process_triple()
    machine = llvm.Target.from_triple(triple).create_target_machine("znver3", "+avx2", opt=2)
    text = Module([define("relu", [pointer(F32)], None, relu)], triple).text
    code = machine.emit_assembly(llvm.parse_assembly(text))
    assert "%ymm" in code and "vmaskmov" not in code
