"""Loops in model files stay compiled, whether or not one graph can hold the model."""

import numpy as np
import pytest
from legacy_programs import op, predictor_of

import paddle
from oarlock.compiler import plan
from oarlock.formats import interpreter
from paddle import inference
from paddle.static import InputSpec


@pytest.fixture
def interpreted(monkeypatch):
    """The types of the ops that are read from now on, to run or to trace them."""
    found, apply = [], interpreter.apply
    monkeypatch.setattr(
        interpreter, "apply", lambda op, *rest: found.append(op) or apply(op, *rest)
    )
    return found


def run(predictor, x):
    return predictor.run([paddle.to_tensor(x)])[0].numpy()


def constant(name, value):
    return op("fill_constant", {}, {"Out": name}, shape=[1], dtype=3, value=float(value))


def decoder(turns):
    """It appends each state to a list, and on odd turns a branch negates it."""
    test = op("less_than", {"X": "turn", "Y": "turns"}, {"Out": "going"})
    body = [
        op("elementwise_add", {"X": "state", "Y": "x"}, {"Out": "sum"}),
        op("tanh", {"X": "sum"}, {"Out": "state"}),
        op("elementwise_mod", {"X": "turn", "Y": "two"}, {"Out": "rest"}),
        op("cast", {"X": "rest"}, {"Out": "odd"}, in_dtype=3, out_dtype=0),
        op("conditional_block", {"Cond": "odd"}, {}, sub_block=2),
        op("write_to_array", {"X": "state", "I": "turn"}, {"Out": "all"}),
        op("increment", {"X": "turn"}, {"Out": "turn"}, step=1.0),
        test,
    ]
    ops = [
        *(constant(*pair) for pair in {"turn": 0, "turns": turns, "two": 2}.items()),
        op("sigmoid", {"X": "x"}, {"Out": "state"}),
        test,
        op("while", {"Condition": "going"}, {}, sub_block=1),
        op("tensor_array_to_tensor", {"X": "all"}, {"Out": "joined"}, axis=1),
        op("scale", {"X": "joined"}, {"Out": "y"}, scale=3.0),
    ]
    negate = op("scale", {"X": "state"}, {"Out": "state"}, scale=-1.0)
    return predictor_of(ops, 2, lists=["all"], blocks=[body, [negate]])


def decoded(x, turns):
    state, states = 1 / (1 + np.exp(-x)), []
    for turn in range(turns):
        states.append(state := np.tanh(state + x) * (-1) ** turn)
    return 3 * np.hstack(states)


def test_a_legacy_loop_interprets_only_its_list(interpreted):
    predictor, random = decoder(7), np.random.default_rng(0)
    for shape in [(2, 3), (2, 3), (4, 3), (1, 5), (3, 2)]:
        interpreted.clear()
        x = random.standard_normal(shape, "float32")
        np.testing.assert_allclose(run(predictor, x), decoded(x, 7), atol=1e-5)
    assert [op.name for op in interpreted] == ["array_write_"] * 7 + ["array_to_tensor"]


def test_only_the_op_that_draws_is_interpreted(interpreted):
    ops = [
        op("exp", {"X": "x"}, {"Out": "large"}),
        op("uniform_random", {}, {"Out": "noise"}, shape=[2, 3], dtype=5, min=0.0, max=0.5),
        op("elementwise_add", {"X": "large", "Y": "noise"}, {"Out": "y"}),
    ]
    predictor, x = predictor_of(ops, 2), np.ones((2, 3), "float32")
    first = run(predictor, x)
    interpreted.clear()
    second = run(predictor, x)
    assert len(interpreted) == 1 and (first != second).all()
    np.testing.assert_allclose(second, np.e + 0.25, atol=0.251)


def test_a_variable_that_a_loop_sets_first_keeps_the_graph_whole(request, interpreted):
    prefix = request.config.rootpath / "tests/fixtures/edge_models/paddle_late"
    model = inference.create_predictor(inference.Config(f"{prefix}.json", f"{prefix}.pdiparams"))
    interpreted.clear()
    late = model.run([paddle.ones([2, 3]), paddle.to_tensor(3)])[2]
    assert (late == 6).all() and not interpreted


def test_a_growing_cache_chooses_again_only_the_kernels_that_read_it(tmp_path, monkeypatch):
    def decode(x, turns):
        cache = x[None]
        while cache.shape[0] < turns:
            x = paddle.nn.functional.softmax(x @ x.T) @ x
            cache = paddle.concat([cache, x[None]])
        return cache

    paddle.jit.save(decode, tmp_path / "m", [InputSpec([None, 3]), InputSpec([], "int64")])
    inputs, chosen, choose = [paddle.rand([2, 3]), paddle.to_tensor(50)], [], plan._kernel
    monkeypatch.setattr(plan, "_kernel", lambda op, *rest: chosen.append(op) or choose(op, *rest))
    for _ in range(2):  # the second reads its plan from the cache
        chosen.clear()
        (got,) = inference.create_predictor(inference.Config(tmp_path, "m")).run(inputs)
        np.testing.assert_allclose(got, decode(*inputs), atol=1e-5)
        names = [op.name for op in chosen]
        assert (
            names.count("concat") == 49
            and 0 < sum("matmul" in n or "attention" in n for n in names) <= 2
        )
