"""Saving and loading models: round trips, files that PaddlePaddle wrote, and damaged ones."""

import json
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import model_zoo
import numpy as np
import pytest

import paddle
from oarlock.formats import models
from paddle import inference, nn, static
from paddle.static import InputSpec

FIXTURES = Path(__file__).parents[1] / "fixtures" / "models"
EXPECTED = np.load(FIXTURES / "expected.npz")  # computed by PaddlePaddle 3.3.1
X = np.random.default_rng(0).normal(size=(5, 4)).astype("float32")


def predictor(prefix):
    return inference.create_predictor(
        inference.Config(models.find_program(prefix), f"{prefix}.pdiparams")
    )


def by_predictor(prefix, x):
    return predictor(prefix).run([paddle.to_tensor(x)])[0].numpy()


def by_jit(prefix, x):
    return paddle.jit.load(prefix)(paddle.to_tensor(x)).numpy()


def by_executor(prefix, x):
    program, (name,), outputs = static.load_inference_model(prefix, executor := static.Executor())
    return executor.run(program, {name: x}, outputs)[0]


each_loader = pytest.mark.parametrize("load", [by_predictor, by_jit, by_executor])


def close(got, want):
    np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5)


def export(prefix, outputs=3):
    net = nn.Linear(4, outputs)
    paddle.jit.save(net, prefix, [InputSpec([None, 4], "float32", "x")])
    return lambda x: x @ net.weight.numpy() + net.bias.numpy()


def edit(prefix, change):
    path = Path(f"{prefix}.json")
    document = json.loads(path.read_bytes())
    change(document["program"]["regions"][0]["blocks"][0]["ops"])
    path.write_text(json.dumps(document))


@pytest.fixture
def prefix(tmp_path):
    return tmp_path / "模型 1" / "model"


@pytest.mark.parametrize("name", model_zoo.ZOO)
def test_a_saved_model_computes_what_its_code_does(tmp_path, name):
    model_zoo.save(tmp_path, name)
    model_zoo.check(tmp_path, name)


@pytest.mark.slow
@pytest.mark.skipif("PADDLE_PYTHON" not in os.environ, reason="needs a Python with PaddlePaddle")
@pytest.mark.parametrize("name", [*model_zoo.ZOO, *model_zoo.FAMILIES])
def test_models_cross_to_paddle_and_back(tmp_path, name):
    def in_paddle(step):
        command = [os.environ["PADDLE_PYTHON"], model_zoo.__file__, step, tmp_path, name]
        subprocess.run(command, check=True, timeout=300)

    in_paddle("save")
    model_zoo.check(tmp_path, name)
    model_zoo.save(tmp_path, name)
    in_paddle("check")


@each_loader
@pytest.mark.parametrize("name", ["paddle_pir", "paddle_legacy", "oarlock_pir"])
def test_stored_files_still_load(load, name):
    close(load(FIXTURES / name, EXPECTED["x"]), EXPECTED["y"])


def both_ways(name, *arrays):
    """The outputs of a stored model, from its graph and op by op."""
    path = FIXTURES.with_name("edge_models") / name
    for run in (predictor(path).run, lambda xs: paddle.jit.load(path)(*xs)):
        yield [y.numpy() for y in run([*map(paddle.to_tensor, arrays)])]


@pytest.mark.parametrize("at", [-1, 2])
def test_computed_positions_and_rare_modes_in_a_file_of_paddles(at):
    for row, last, r, middle, powers, loss in both_ways("paddle_edges", X, at, X[0, :3]):
        close([row, last], X[[at, -1]])
        close(r, np.linalg.qr(X, "r"))
        close(middle, X.argsort(0)[2])
        close(powers, np.vander(X[0, :3], 2))
        close(loss, -np.log(abs(X[:, 1:2])))


@pytest.mark.parametrize("number", [-1, 10])
def test_a_size_that_is_an_input_may_be_negative(number):
    for shaped, counted in both_ways("paddle_negative", X, number):
        close(shaped, X.reshape(10, 2))
        assert counted.tolist() == list(range(number, 2))


@pytest.mark.parametrize("name", [b"conv2d", b"fetch"])
def test_a_legacy_name_that_is_not_text_is_damage(tmp_path, name):
    program = (FIXTURES / "paddle_legacy.pdmodel").read_bytes()
    (tmp_path / "m.pdmodel").write_bytes(program.replace(name, b"\xff" + name[1:]))
    with pytest.raises(ValueError, match=r"m\.pdmodel is damaged.*is not text"):
        paddle.jit.load(tmp_path / "m")


def test_a_legacy_model_saves_again_as_json(prefix):
    paddle.jit.save(paddle.jit.load(FIXTURES / "paddle_legacy"), prefix)
    close(by_predictor(prefix, EXPECTED["x"][:2]), EXPECTED["y"][:2])


@each_loader
def test_branches_and_loops_follow_the_input(prefix, load):
    paddle.jit.save(lambda x: model_zoo.branching(x)[0], prefix, [InputSpec([None, 4])])
    for x in (X + 1, X[:2] - 1, X + 500):
        want = x * 2 if x.sum() > 0 else x - 1
        while np.abs(want).sum() < 100:
            want = want * 2
        close(load(prefix, x), want)


def test_unknown_sizes_stay_free(prefix):
    net = nn.Sequential(nn.Conv2D(1, 2, 3, 2, "SAME"), nn.MaxPool2D(3, 2, ceil_mode=True))
    net.extend([nn.AvgPool2D(2, 1, 1), nn.Upsample(scale_factor=2), nn.AdaptiveAvgPool2D(3)])
    paddle.jit.save(net, prefix, [InputSpec([None, 1, None, None])])
    for shape in ((1, 1, 9, 12), (2, 1, 16, 7)):
        x = model_zoo.noise(*shape)
        close(by_predictor(prefix, x), net(paddle.to_tensor(x)).numpy())


@pytest.mark.parametrize("name", model_zoo.SIZE_CASES)
def test_sizes_are_computed_as_in_python(prefix, name):
    function, declared, shapes = model_zoo.SIZE_CASES[name]
    paddle.jit.save(function, prefix, [InputSpec(declared)])
    for x in (model_zoo.noise(*shape) for shape in shapes):
        want = function(paddle.to_tensor(x)).numpy()
        for load in (by_predictor, by_jit):
            np.testing.assert_allclose(load(prefix, x), want, 1e-5, strict=True)


@each_loader
@pytest.mark.parametrize(
    "value, dtypes, factor",
    [
        (2.9999999999, "float32 int64", 1),
        (0.1, "float32 float64", 1),
        (2**24 + 1, "int64 float32 int64", 1),
        (2**32 + 1, "int64 int32 int64", 1),
        (2**30 + 1, "int32 int64", 4),
        (2**40 + 1, "int64", -(2**40)),
    ],
)
def test_constants_round_and_wrap_as_their_dtypes_do(prefix, load, value, dtypes, factor):
    first, *later = dtypes = dtypes.split()

    def computed(library):
        y = library.full([1], value, first)
        y = y if factor == 1 else y * library.full([1], factor, first)
        for dtype in later:
            y = y.astype(dtype)
        return y

    paddle.jit.save(lambda x: x + computed(paddle), prefix, [InputSpec([1], dtypes[-1], "x")])
    np.testing.assert_array_equal(load(prefix, np.zeros(1, dtypes[-1])), computed(np))


def test_a_deep_model_of_two_free_inputs(prefix):
    def residual(x, y):
        for _ in range(40):
            x = x + (x * y).tanh()
        return x

    paddle.jit.save(residual, prefix, [InputSpec([None, 4])] * 2)
    inputs = [paddle.to_tensor(X), paddle.to_tensor(X[:1] ** 2)]
    close(predictor(prefix).run(inputs)[0].numpy(), residual(*inputs).numpy())


def test_a_loaded_layer_is_fine_tuned(prefix):
    export(prefix)
    net = paddle.jit.load(prefix)
    bias, weight = (p.numpy() for p in net.parameters())
    net(paddle.to_tensor(X)).sum().backward()
    paddle.optimizer.SGD(0.5, net.parameters()).step()
    paddle.jit.save(net, prefix)
    close(by_jit(prefix, X), X @ (weight - 0.5 * X.sum(0)[:, None]) + bias - 0.5 * len(X))


def test_saving_traces_in_evaluation_mode_and_restores_training(prefix):
    net = nn.Sequential(nn.Dropout(0.5), nn.BatchNorm1D(4))
    paddle.jit.save(net, prefix, [InputSpec([None, 4])])
    assert net[0].training
    close(by_jit(prefix, X), X / np.sqrt(1 + 1e-5))


def test_other_methods_and_chosen_outputs(prefix):
    class Net(nn.Layer):
        def forward(self, x):
            return x + 1, x.sum()

        @paddle.jit.to_static(input_spec=[InputSpec([None, 4])])
        def negated(self, x):
            return -x

    paddle.jit.save(Net(), prefix, [InputSpec([None, 4])], output_spec=[1])
    net = paddle.jit.load(prefix)
    close(net(X).numpy(), X.sum())
    close(net.negated(X).numpy(), -X)
    paddle.jit.save(net, f"{prefix}2")
    close(paddle.jit.load(f"{prefix}2").negated(X).numpy(), -X)


@pytest.mark.parametrize("full_graph", [False, True])
def test_without_specs_the_whole_last_call_is_saved(prefix, full_graph):
    @paddle.jit.to_static(full_graph=full_graph)
    def mix(pair, negate=False, *, scale=1.0, shift=0.0):
        return (-pair[0] if negate else pair[0]) * pair[1] * scale + shift

    x = paddle.to_tensor(X)
    mix([x, x], True, scale=3.0, shift=x)
    paddle.jit.save(mix, prefix)
    close(paddle.jit.load(prefix)(X, X + 1, X + 2).numpy(), -X * (X + 1) * 3 + X + 2)


def test_a_high_level_model_is_exported(prefix):
    model = paddle.Model(nn.Linear(4, 2))
    (want,) = model.predict_batch([X])
    model.save(prefix, training=False)
    close(by_predictor(prefix, X[:2]), want[:2])


def test_a_program_is_saved_without_its_training(prefix):
    paddle.enable_static()
    try:
        with static.program_guard(main := static.Program(), startup := static.Program()):
            x, net = static.data("x", [None, 4]), nn.Linear(4, 2)
            y = nn.functional.dropout(net(x))
            paddle.optimizer.SGD(0.1).minimize(y.mean())
        (executor := static.Executor()).run(startup)
        executor.run(main, {"x": X})
        static.save_inference_model(prefix, [x], [y], executor, program=main)
        program = static.deserialize_program(static.serialize_program([x], [y]))
        static.deserialize_persistables(
            program, static.serialize_persistables([x], [y], executor), executor
        )
        (restored,) = executor.run(program, {"x": X}, ["fetch_name_0"])
    finally:
        paddle.disable_static()
    for got in (by_executor(prefix, X), restored):
        close(got, X @ net.weight.numpy() + net.bias.numpy())


def test_an_op_that_files_lack_is_named(prefix):
    with pytest.raises(NotImplementedError, match="histogram"):
        paddle.jit.save(lambda x: x.histogram(x.shape[0]), prefix, [InputSpec([None])])
    assert not prefix.parent.exists()


def test_clones_run_at_once_from_memory(prefix):
    want, config = export(prefix), inference.Config()
    program, weights = (Path(f"{prefix}.{end}").read_bytes() for end in ("json", "pdiparams"))
    config.set_model_buffer(program, len(program), weights, len(weights))
    config.set_cpu_math_library_num_threads(1)
    pool = inference.PredictorPool(config, 4)

    def serve(at):
        own = pool.retrieve(at)
        output = own.get_output_handle(own.get_output_names()[0])
        for _ in range(30):
            own.get_input_handle("x").copy_from_cpu(X[at:])
            own.run()
            close(output.copy_to_cpu(), want(X[at:]))

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(serve, range(4)))


@each_loader
@pytest.mark.parametrize("x", [X[:, :3], X.astype("int64"), X[0]])
def test_a_wrong_input_is_named(prefix, load, x):
    export(prefix)
    with pytest.raises(ValueError, match=r"'x' must be float32\[-1, 4\]"):
        load(prefix, x)


@each_loader
def test_a_program_that_an_editor_saved_again(prefix, load):
    want, path = export(prefix), Path(f"{prefix}.json")
    text = json.dumps(json.loads(path.read_bytes()), indent=2).replace("\n", "\r\n")
    path.write_bytes(text.encode("utf-8-sig"))
    close(load(prefix, X), want(X))


@pytest.mark.parametrize(
    "name", ["paddle_pir.json", "paddle_legacy.pdmodel", "paddle_pir.pdiparams"]
)
def test_a_cut_file_is_named(tmp_path, name):
    path = shutil.copytree(FIXTURES, tmp_path / "models") / name
    data = path.read_bytes()
    for keep in range(0, len(data) - 400 * name.endswith("pdmodel"), 97):
        path.write_bytes(data[:keep])
        with pytest.raises(ValueError, match=name):
            predictor(path.with_suffix(""))


@pytest.mark.parametrize("name", ["paddle_pir.json", "paddle_legacy.pdmodel"])
def test_changed_bytes_load_or_are_refused(tmp_path, name):
    path = shutil.copytree(FIXTURES, tmp_path / "models") / name
    data, random, refusals = path.read_bytes(), np.random.default_rng(0), []
    for at in random.integers(len(data), size=150):
        path.write_bytes(data[:at] + bytes([random.choice(list(b"\0\1\x0219-x"))]) + data[at + 1 :])
        try:
            predictor(path.with_suffix(""))
        except ValueError as error:
            refusals.append(str(error))
    assert refusals and all(name in message for message in refusals)


@each_loader
def test_the_weights_of_another_model(prefix, load):
    export(prefix)
    export(f"{prefix}2", outputs=5)
    os.replace(f"{prefix}2.pdiparams", f"{prefix}.pdiparams")
    with pytest.raises(ValueError, match=r"model.pdiparams holds float32\[5\]"):
        load(prefix, X)


@each_loader
def test_unsupported_ops_are_all_listed(prefix, load):
    export(prefix)
    edit(prefix, lambda ops: [op.update({"#": op["#"] + "_v9"}) for op in ops[3:5]])
    with pytest.raises(NotImplementedError, match="add_v9, matmul_v9"):
        load(prefix, X)


@each_loader
def test_an_absurd_constant(prefix, load):
    paddle.jit.save(lambda x: x + paddle.ones([77, 1, 1]), prefix, [InputSpec([5, 4])])
    path = Path(f"{prefix}.json")
    path.write_text(path.read_text().replace("[77,", "[77000000000,"))
    with pytest.raises(ValueError, match="exceeds 8 GiB"):
        load(prefix, X)


def test_nesting_past_the_limit(prefix):
    def nest(ops):
        for _ in range(40):
            region = {"blocks": [{"args": [], "ops": list(ops)}]}
            ops[:] = [{"#": "1.if", "A": [], "I": [], "O": [], "regions": [region]}]

    export(prefix)
    edit(prefix, nest)
    with pytest.raises(ValueError, match="deeper than 32"):
        predictor(prefix)


@pytest.mark.parametrize("renames", [0, 1])
def test_an_interrupted_save_leaves_no_mixed_set(prefix, monkeypatch, renames):
    export(prefix)
    allowed = [os.replace] * renames
    monkeypatch.setattr(os, "replace", lambda *paths: allowed.pop()(*paths))
    with pytest.raises(IndexError):
        export(prefix)
    with pytest.raises(ValueError, match="no saved model"):
        paddle.jit.load(prefix)


def test_specs_that_do_not_fit_are_explained(prefix):
    with pytest.raises(TypeError, match=r"made 0 inputs for the parameters \['input'\]"):
        paddle.jit.save(nn.Linear(4, 2), prefix, [[None, 4]])
    with pytest.raises(ValueError, match="output_spec lists 3"):
        paddle.jit.save(nn.Linear(4, 2), prefix, [X], output_spec=[3])


def test_saving_leaves_no_traced_tensor_in_the_layer(prefix):
    class Caching(nn.Layer):
        def __init__(self):
            super().__init__()
            self.linear, self.table = nn.utils.weight_norm(nn.Linear(4, 2)), None

        def forward(self, x):
            self.table = paddle.arange(2.0) if self.table is None else self.table
            self.last = self.linear(x) + self.table
            return self.last

    weight = (net := Caching()).linear.weight.numpy()
    paddle.jit.save(net, prefix, [InputSpec([None, 4])])
    close(net.linear.weight.numpy(), weight)
    assert net.table is None and not hasattr(net, "last")
    close(net(paddle.to_tensor(X)).numpy(), by_jit(prefix, X))


def test_a_predictors_mistakes_are_named(prefix):
    export(prefix)
    with pytest.raises(ValueError, match="is not a folder"):
        inference.create_predictor(inference.Config(f"{prefix}.json"))
    with pytest.raises(TypeError, match="copy_from_cpu"):
        predictor(prefix).run([X])


def test_a_buffer_that_a_layer_changes_is_named(tmp_path):
    class Counter(paddle.nn.Layer):
        def __init__(self):
            super().__init__()
            self.register_buffer("calls", paddle.zeros([1]))

        def forward(self, x):
            return x + self.calls.add_(paddle.ones([1]))

    with pytest.warns(UserWarning, match="changes Counter.calls"):
        paddle.jit.save(Counter(), tmp_path / "m", [paddle.static.InputSpec([1])])
    with pytest.raises(ValueError, match="Leave out the suffix"):
        paddle.jit.load(tmp_path / "m.json")
