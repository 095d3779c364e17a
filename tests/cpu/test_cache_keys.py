"""Each field of a cache's key: a call that differs in it alone must not get the earlier kernel.

The fields that say where an array is have their tests in `tests/gpu/test_device_keys.py`.
"""

import copy
from types import SimpleNamespace

import numpy as np
import pytest

import paddle
from oarlock.codegen.language import I64, define
from oarlock.compiler.plan import Plan
from oarlock.core.cache import BoundedCache
from oarlock.core.dispatch import CACHE_SIZE
from oarlock.core.modes import within
from oarlock.core.spec import Spec
from oarlock.cpu import cache, compiler, runtime, target
from oarlock.ir.tracer import Tracer
from oarlock.ops.define import SAME, Primitive, elementwise
from oarlock.ops.define.writes import update
from paddle.static.specs import InputSpec, symbolic

T = paddle.to_tensor
needs_llvm = pytest.mark.skipif(not runtime.is_available(), reason="kernels are not generated")


@pytest.fixture(autouse=True)
def native_dispatch():
    if runtime.is_available():
        runtime.start()


def adding(number):
    return [define("f", [I64], I64, lambda x: x + number)]


@pytest.fixture
def compiled(monkeypatch, tmp_path):
    """The texts that are compiled from now on, with only `adding(1)` in the cache."""
    monkeypatch.setenv("OARLOCK_CACHE_DIR", str(tmp_path))
    texts, made, compile = [], [], compiler.object_code
    monkeypatch.setattr(
        compiler, "object_code", lambda *args: made.append(compile(*args)) or made[0]
    )
    compiler.load(adding(1))
    monkeypatch.setattr(compiler, "object_code", lambda text, _: texts.append(text) or made[0])
    compiler.load(adding(1))
    assert texts == []
    return texts


@needs_llvm
def test_on_disk_the_key_has_the_code(compiled):
    compiler.load(adding(2))
    assert len(compiled) == 1


@needs_llvm
def test_on_disk_the_key_has_llvms_version(compiled, monkeypatch):
    monkeypatch.setattr(compiler._tools()[0], "llvm_version_info", (1, 2, 3))
    compiler.load(adding(1))
    assert len(compiled) == 1


@needs_llvm
def test_on_disk_the_key_has_the_triple(compiled, monkeypatch):
    binding, _, linker = compiler._tools()
    machine = SimpleNamespace(triple="riscv64-unknown-freebsd")
    monkeypatch.setattr(compiler, "_tools", lambda: (binding, machine, linker))
    compiler.load(adding(1))
    assert len(compiled) == 1


@needs_llvm
@pytest.mark.parametrize("field", target.Target._fields)
def test_on_disk_the_key_has_the_processor(compiled, monkeypatch, field):
    value = getattr(target.host(), field)
    other = target.host()._replace(**{field: value + type(value)(1)})
    monkeypatch.setattr(target, "host", lambda: other)
    compiler.load(adding(1))
    assert len(compiled) == 1


def test_on_disk_a_file_under_another_key_is_not_used(monkeypatch, tmp_path):
    monkeypatch.setenv("OARLOCK_CACHE_DIR", str(tmp_path))
    cache.cached("a", lambda: b"code of a")
    (first,) = tmp_path.iterdir()
    cache.cached("b", lambda: b"code of b")
    (second,) = set(tmp_path.iterdir()) - {first}
    second.write_bytes(first.read_bytes())
    assert cache.cached("b", lambda: b"code of b") == b"code of b"


class Numbered(Primitive):
    """Its kernels return 0, 1, 2... in the order in which they were chosen."""

    chosen = 0

    def infer(self, *specs, **attrs):
        return Spec((), paddle.int64)

    def reference(self, specs, attrs, result):
        number, self.chosen = self.chosen, self.chosen + 1
        return lambda *arrays: np.array(number)


def call(op, arrays, attrs):
    """From the second time on, this is the native shortcut."""
    return op(*map(T, arrays), **attrs).item()


def run(op, arrays, attrs):
    return op.run(arrays, attrs).item()


X = np.zeros([2, 3], "float32")
DIFFERENT = {
    "a size": ([X, X.T], {"a": 1}),
    "the rank": ([X, X[..., None]], {"a": 1}),
    "a dtype": ([X, X.astype("int32")], {"a": 1}),
    "the number of operands": ([X], {"a": 1}),
    "an attribute's value": ([X, X], {"a": 2}),
    "an attribute's name": ([X, X], {"b": 1}),
}


@pytest.mark.parametrize("how", [call, run])
@pytest.mark.parametrize("field", DIFFERENT)
def test_a_primitives_kernels_differ_in(field, how):
    op, calls = Numbered(), [([X, X], {"a": 1}), DIFFERENT[field]]
    assert [how(op, *each) for each in calls * 3] == [0, 1] * 3
    assert len(op.shortcuts) == (2 if how is call and runtime.is_available() else 0)


def test_a_shortcut_knows_where_each_shape_ends():
    """Its key is a row of words, in which a dtype is an address that a size might equal."""
    one = [np.zeros([0, id(X.dtype), 0], X.dtype)]
    two = [np.zeros([0], X.dtype), np.zeros([], X.dtype)]
    op = Numbered()
    assert [call(op, arrays, {}) for arrays in [one, two] * 3] == [0, 1] * 3


def new_op():
    @elementwise(SAME)
    def shifted_op(x, y, *, up=0, down=0):
        return (x + y) - x + up - down

    return shifted_op


def values(x):
    return x.dtype, x.tolist()


def test_an_elementwise_ops_kernels_differ_in_dtypes_numbers_and_attributes():
    op, x = new_op(), T([4])
    for _ in range(3):
        assert values(op(x, x)) == (paddle.int64, [4])
        assert values(op(x, T([0.5]))) == (paddle.float32, [0.5])
        assert values(op(T([4.0], "float64"), 0.5)) == (paddle.float64, [0.5])
        assert values(op(x, 2)) == (paddle.int64, [2])
        assert values(op(x, 2.5)) == (paddle.float32, [2.5])
        assert [op(x, x, **attrs).item() for attrs in ({"up": 1}, {"up": 2}, {"down": 1})] == [
            5,
            6,
            3,
        ]


def test_an_elementwise_ops_kernels_differ_in_which_operands_are_scalars():
    op, x = new_op(), T([1e8])
    for _ in range(3):
        assert values(op(x, T(1.0, "float64"))) == (paddle.float32, [0])
        assert values(op(x, T([1.0], "float64"))) == (paddle.float64, [1])


def updated(op, start, *operands, dtype="float32", **attrs):
    update(op, [target := T([start], dtype)], *operands, **attrs)
    return target.item()


def test_updates_differ_in_the_op_and_its_attributes():
    first, second = new_op(), elementwise(SAME)(lambda x, y: x * y)
    assert [updated(op, 2, 3.0) for op in (first, second)] == [3, 6]
    attributes = {"up": 1}, {"up": 2}, {"down": 1}
    assert [updated(first, 2, 3.0, **attrs) for attrs in attributes] == [4, 5, 2]


def test_updates_differ_in_dtypes():
    op = new_op()
    assert [updated(op, 1e8, 1.0, dtype=dtype) for dtype in ("float32", "float64")] == [0, 1]


def test_updates_differ_in_which_operands_are_scalars():
    op = elementwise(SAME)(lambda x, y: paddle.cast((x + y) - x, "float32"))
    assert [updated(op, 1e8, T(one, "float64")) for one in (1.0, [1.0])] == [0, 1]


def test_updates_differ_in_which_operands_are_numbers_and_of_what_type():
    op = elementwise(SAME)(lambda x, y, z: x + y - z)
    assert [updated(op, 0, *pair) for pair in [(T([5.0]), 2.0), (2.0, T([5.0]))]] == [3, -3]
    assert [updated(op, 0, *pair) for pair in [(5, 2.5), (2.5, 5)]] == [2.5, -2.5]
    assert [updated(op, 0, y, 0, dtype="int64") for y in (True, 7)] == [1, 7]


def test_a_plans_bindings_differ_in_the_shape_of_each_input():
    tracer = Tracer()
    with within(tracer, grad_enabled=False):
        x, y = (tracer.input(symbolic(InputSpec([None, None]))) for _ in range(2))
        tracer.graph.outputs = [paddle.concat([x.flatten(), y.flatten()]).cumsum()._data]
    plan = Plan(tracer.graph)
    for shapes in [([2, 3], [2, 3]), ([2, 4], [2, 3]), ([2, 3], [1, 3])] * 2:
        a, b = (np.ones(shape, "float32") for shape in shapes)
        np.testing.assert_array_equal(plan([a, b])[0], np.arange(a.size + b.size) + 1)
    assert len(plan._bindings) == 3


def test_an_op_forgets_its_oldest_kernels():
    op = Numbered()
    for number in range(CACHE_SIZE + 1):
        assert call(op, [X], {"a": number}) == number
    assert max(len(op._kernels), len(op.shortcuts)) == CACHE_SIZE
    assert [call(op, [X], {"a": a}) for a in (CACHE_SIZE, 0)] == [CACHE_SIZE, CACHE_SIZE + 1]


def test_a_bounded_cache_drops_nothing_to_replace_an_item_and_is_copied_empty():
    kept = BoundedCache(2)
    for key, value in ("a", 1), ("b", 2), ("b", 3):
        kept[key] = value
    assert kept == {"a": 1, "b": 3}
    assert copy.deepcopy(kept) == {} and copy.deepcopy(kept).limit == 2
