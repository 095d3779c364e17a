"""The operator test harness passes right ops, and fails wrong ones in each mode that it names."""

import unittest

import numpy as np
import pytest

import op_test
import paddle
from oarlock.core.state import state
from op_test import OpTest, convert_float_to_uint16, gradient_checker, testsuite
from op_test.decorator_helper import prog_scope
from op_test.utils import dygraph_guard, static_guard
from paddle import base

X, Y = np.random.default_rng(0).uniform(1, 2, [2, 2, 3])
ALL_MODES = {"check_pir": True, "check_prim_pir": True}
ENCODE = {"bfloat16": convert_float_to_uint16} | {
    name: np.dtype(name).type for name in ("float64", "float32", "float16")
}


def case(op_type="elementwise_mul", api=paddle.multiply, dtype="float64", **fields):
    test = OpTest()
    x, y, out = map(ENCODE[dtype], (X, Y, X * Y))
    vars(test).update(op_type=op_type, python_api=api, public_python_api=api, prim_op_type="prim")
    vars(test).update({"inputs": {"X": x, "Y": y}, "outputs": {"Out": out}} | fields)
    return test


def faulty(mode, wrong):
    """A product that is wrong in one mode alone."""

    def api(x, y):
        return wrong(x, y) if mode == "a Program" and state.mode.traces else x * y

    def public_api(x, y):
        here = "decomposed form" if state.mode.hides_dims else "to_static"
        return wrong(x, y) if mode == here else x * y

    def eager_api(x, y):  # float32 is the reference for 16-bit floats
        return x * y if state.mode.traces or x.dtype == paddle.float32 else wrong(x, y)

    return {"api": eager_api if mode == "eager mode" else api, "public_python_api": public_api}


each_mode = pytest.mark.parametrize(
    "mode", ["eager mode", "a Program", "decomposed form", "to_static"]
)


@pytest.mark.parametrize("dtype", ENCODE)
@pytest.mark.parametrize("guard", [dygraph_guard, static_guard])
def test_a_right_op_passes_and_the_mode_stays(dtype, guard):
    with guard():
        before = paddle.in_dynamic_mode()
        case(dtype=dtype).check_output(**ALL_MODES, check_cinn=True)
        case(dtype=dtype).check_grad(["X", "Y"], "Out", **ALL_MODES)
        assert paddle.in_dynamic_mode() == before


@each_mode
@pytest.mark.parametrize("dtype", ["float64", "float16", "bfloat16"])
@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (lambda x, y: x * y * 1.05, "wrong values"),
        (lambda x, y: x * y * float("nan"), "wrong values"),
        (lambda x, y: (x * y).unsqueeze(0), "has shape"),
    ],
)
def test_a_wrong_result_fails(mode, dtype, wrong, message):
    with pytest.raises(AssertionError, match=f"In {mode}, the output Out .*{message}"):
        case(dtype=dtype, **faulty(mode, wrong)).check_output(**ALL_MODES)


@each_mode
@pytest.mark.parametrize("dtype", ["float64", "float16", "bfloat16"])
def test_a_wrong_gradient_fails(mode, dtype):
    test = case(dtype=dtype, **faulty(mode, lambda x, y: x * y.detach()))
    test.check_output(**ALL_MODES)
    test.check_grad(["X"], "Out", **ALL_MODES)
    with pytest.raises(AssertionError, match=f"In {mode}, the gradient .* for Y"):
        test.check_grad(["X", "Y"], "Out", **ALL_MODES)


def test_float64_overrides_a_loose_limit():
    def api(x, y):
        return x * y + 1e-5 * (x - x.detach())

    case(api=api, dtype="float32").check_grad(["X"], "Out")
    with pytest.raises(AssertionError, match="limit of 1e-07"):
        case(api=api).check_grad(["X"], "Out", max_relative_error=0.5)


def test_given_gradients_and_cotangents():
    case().check_grad(["X"], "Out", user_defined_grads=[X * Y], user_defined_grad_outputs=[X])
    with pytest.raises(AssertionError, match="relative error"):
        case().check_grad(["X"], "Out", user_defined_grads=[Y])
    with pytest.raises(AssertionError, match="has shape"):
        case().check_grad(["X"], "Out", user_defined_grads=[Y[None] / 6])


def test_complex_gradients():
    x, y = X + 1j * Y, Y - 2j * X
    case(inputs={"X": x, "Y": y}, outputs={"Out": x * y}).check_grad(["X", "Y"], "Out", **ALL_MODES)


def test_a_composite_must_decompose():
    inputs, outputs = {"X": X, "Y": Y, "Weight": X}, {"Out": X + X * (Y - X)}
    case("lerp", paddle.lerp, inputs=inputs, outputs=outputs, prim_op_type="comp").check_output(
        **ALL_MODES
    )
    with pytest.raises(AssertionError, match="does not decompose"):
        case(prim_op_type="comp").check_output(**ALL_MODES)


def test_a_composite_without_inputs():
    attrs, outputs = {"num_rows": 2, "num_columns": 3}, {"Out": np.eye(2, 3, dtype="float32")}
    made = case("eye", paddle.eye, inputs={}, attrs=attrs, outputs=outputs, prim_op_type="comp")
    made.check_output(**ALL_MODES)


def test_it_never_passes_without_checking():
    with pytest.raises(AssertionError, match="nothing to compare"):
        case(outputs={"Result": X * Y}).check_output()
    with pytest.raises(AssertionError, match="wrong values"):
        case(outputs={"Out": X}).check_output(check_dygraph=False)
    with pytest.raises(AssertionError, match="cannot check"):
        case().check_grad(["Z"], "Out")
    with pytest.raises(TypeError, match="check_pri"):
        case().check_output(check_pri=True)


def test_arguments_go_by_position():
    index = np.array([2, 0])
    inputs = {"Axis": np.array([1]), "Index": index, "X": (X, [[2]])}
    attrs = {"overwrite": False}
    case(
        "gather", paddle.gather, inputs=inputs, attrs=attrs, outputs={"Out": X[:, index]}
    ).check_output()
    attrs = {"keep_dim": True, "dim": [1], "use_onednn": False}
    outputs = {"Out": X.sum(1, keepdims=True)}
    case("reduce_sum", paddle.sum, inputs={"X": X}, attrs=attrs, outputs=outputs).check_output()
    attrs = {"out_dtype": int(base.core.VarDesc.VarType.INT32)}
    case("cast", None, inputs={"X": X}, attrs=attrs, outputs={"Out": X // 1}).check_output()


def test_lists_of_tensors():
    inputs = {"X": [("a", X[0]), ("b", Y[1, :2])]}
    outputs = {"Out": list(zip("pq", np.meshgrid(X[0], Y[1, :2], indexing="ij")))}
    test = case("meshgrid", paddle.meshgrid, inputs=inputs, outputs=outputs)
    test.check_output(**ALL_MODES)
    test.check_grad(["a", "b"], ["p", "q"], **ALL_MODES)


def test_the_legacy_axis():
    fields = {"inputs": {"X": X, "Y": Y[:, 0]}, "outputs": {"Out": X * Y[:, :1]}}
    case(attrs={"axis": 0}, **fields).check_output(check_dygraph=False)
    case(attrs={"axis": 0}, **fields).check_grad(["Y"], "Out", check_dygraph=False)


def test_a_users_own_op():
    def api(a, b, gain=1.0):
        return a * gain, a - b

    outputs = {"Scaled": X * 3, "Gap": X - Y}
    test = case("mine", api, attrs={"gain": 3.0}, outputs=outputs)
    test.check_output(**ALL_MODES)
    test.check_grad(["X"], ["Scaled", "Gap"], **ALL_MODES)
    shapes = []
    test.check_output_customized(lambda outs: shapes.extend(out.shape for out in outs))
    assert shapes == [(2, 3)] * 2


def test_the_class_seeds_and_restores():
    class Seeded(OpTest):
        def runTest(self):
            assert np.random.random() == np.random.RandomState(123).random()

    before = np.random.get_state()[1].copy()
    assert unittest.TestSuite([Seeded()]).run(unittest.TestResult()).wasSuccessful()
    np.testing.assert_array_equal(np.random.get_state()[1], before)


def test_helpers():
    bits = convert_float_to_uint16([1.0, 1.0078, -2.5])
    assert op_test.convert_uint16_to_float(bits).tolist() == [1.0, 1.0, -2.5]
    op_test.check_out_dtype(paddle.exp, [([2],)], ["float32", "float64"])
    with pytest.raises(ValueError, match="expected a result"):
        op_test.check_out_dtype(paddle.exp, [([2],)], ["int64"])
    scope, inputs, place = base.Scope(), {"X": X, "Y": Y}, base.CPUPlace()
    op = testsuite.create_op(scope, "elementwise_mul", inputs, {"Out": X}, {})
    grad = op_test.get_numeric_gradient(place, scope, op, inputs, "X", ["Out"])
    np.testing.assert_allclose(grad, Y / 6)
    op.run(scope, place)
    np.testing.assert_allclose(np.array(scope.find_var("Out").get_tensor()), X * Y)


def test_layer_helper_calls_an_op_by_type():
    helper = base.layer_helper.LayerHelper("elementwise_add")
    out = helper.create_variable_for_type_inference("float64")
    inputs = {"X": paddle.to_tensor(X), "Y": [paddle.to_tensor(Y[:, 0])]}
    helper.append_op(type="elementwise_add", inputs=inputs, outputs={"Out": out}, attrs={"axis": 0})
    np.testing.assert_allclose(out.numpy(), X + Y[:, :1])


@pytest.mark.parametrize("order", [1, 2, 3])
@prog_scope()
def test_gradient_checker(order):
    check = getattr(gradient_checker, ["grad", "double_grad", "triple_grad"][order - 1] + "_check")
    with static_guard():
        x = paddle.static.data("x", [3], "float64")
        x.stop_gradient = False
        y = x**4
        wrong = x**4 * x.detach()
    assert check([x], y, x_init=X[0])
    with pytest.raises(RuntimeError, match=f"order {order}"):
        check([x], wrong, x_init=X[0])
    if order > 1:
        check = getattr(
            gradient_checker, f"{['double', 'triple'][order - 2]}_grad_check_for_dygraph"
        )
        assert check(lambda xs: xs[0] ** 4, [x], y, x_init=X[0])
        assert not check(lambda xs: xs[0] ** 5, [x], y, x_init=X[0], raise_exception=False)


def test_attributes_that_the_public_function_lacks():
    def check(op_type, attrs, want):
        case(op_type, None, inputs={"X": X}, attrs=attrs, outputs={"Out": want}).check_output()

    check("p_norm", {"porder": 1.0, "axis": 1, "epsilon": 1e-12, "keepdim": False}, X.sum(1))
    check("cumsum", {"axis": 0, "flatten": True}, X.cumsum())
    check("arg_max", {"axis": 0, "keepdims": True, "dtype": 2}, X.argmax(0)[None])
    check("cumsum", {"axis": 0, "reverse": True}, X[::-1].cumsum(0)[::-1])
    with pytest.raises(NotImplementedError, match="threshold"):
        check("relu6", {"threshold": 5.0}, X)


def test_the_signature_orders_inputs_and_names_results():
    rows = [("top", X[0]), ("rest", X[1])]
    given = {"inputs": {"X": X[:2]}, "attrs": {"axis": 0}, "python_out_sig": ["top", "rest"]}
    case("unstack", paddle.unstack, outputs={"Y": rows}, **given).check_output()
    with pytest.raises(AssertionError, match="rest"):
        case(
            "unstack", paddle.unstack, outputs={"Y": [rows[0], ("rest", X[0])]}, **given
        ).check_output()


def test_the_results_of_a_wrapper_that_returns_nothing_are_its_inputs():
    def step(param, rate, grad):
        paddle._C_ops.sgd_(param, rate, grad, None, False)

    inputs = {"Grad": X * 2, "Param": X, "LearningRate": np.array([0.25])}
    given = {"inputs": inputs, "python_out_sig": ["Out"]}
    case("sgd", step, outputs={"ParamOut": X / 2}, **given).check_output(check_pir=True)
    with pytest.raises(AssertionError, match="ParamOut"):
        case("sgd", step, outputs={"ParamOut": X}, **given).check_output()


def test_a_gradient_that_is_asked_for_late_stops_where_an_early_one_would():
    with paddle.pir_utils.IrGuard(), paddle.static.program_guard(paddle.static.Program()):
        x, weight = paddle.static.data("x", X.shape, X.dtype), paddle.to_tensor(3.0, X.dtype)
        weight.stop_gradient = False
        y = (x.T * weight).T * x.detach()
        x.stop_gradient = False
        (grad,) = paddle.static.Executor().run(
            feed={"x": X}, fetch_list=paddle.static.gradients(y, x)
        )
        late = paddle.static.data("late", X.shape, X.dtype)
        assert gradient_checker.double_grad_check([late], paddle.exp(late), x_init=[X])
    np.testing.assert_allclose(grad, 3 * X)


def test_siblings_import_and_hide_nothing(in_child, tmp_path):
    run = """
        import gradient_checker, numpy as np, paddle
        from decorator_helper import prog_scope
        from op import Operator
        import op_test, testsuite, utils
        scope = paddle.base.core.Scope()
        scope.var("x").get_tensor().set(np.float32([1, 2]), "cpu")
        Operator("scale", X="x", Out="y", scale=3.0).run(scope, "cpu")
        print(np.array(scope.var("y").get_tensor()), hasattr(utils, "static_guard"))
    """
    assert in_child(run) == "[3. 6.] True"
    (tmp_path / "utils").mkdir()
    assert in_child(run) == "[3. 6.] False"
