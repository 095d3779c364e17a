"""What trainers call in `paddle.distributed` with one process. Fixed values are Paddle 3.3.1's."""

import random

import numpy as np
import pytest

import paddle
import paddle.distributed as dist
from paddle.distributed import fleet
from paddle.distributed.fleet.recompute.recompute import (
    check_recompute_necessary,
    switch_rng_state_tracker,
)
from paddle.distributed.fleet.utils import hybrid_parallel_util, mix_precision_utils, timer_helper
from paddle.distributed.flex_checkpoint.dcp import utils


def train(layer, optimizer, steps):
    for step in steps:
        x = paddle.to_tensor([[1.0, step], [2.0, -1.0]]).astype(layer.weight.dtype)
        layer(x).square().sum().backward()
        optimizer.step()
        optimizer.clear_grad()


def test_main_gradients_accumulate_in_float32():
    layer = paddle.nn.Linear(1, 1, bias_attr=False).to(dtype="bfloat16")
    layer.weight.set_value(paddle.zeros([1, 1], "bfloat16"))
    mix_precision_utils.MixPrecisionLayer(layer, "bfloat16")
    inner = paddle.optimizer.SGD(1.0, parameters=layer.parameters(), multi_precision=True)
    optimizer = mix_precision_utils.MixPrecisionOptimizer(inner)
    for x in (256.0, 1.0):  # bfloat16 cannot hold their sum
        layer(paddle.full([1, 1], x, "bfloat16")).sum().backward()
    assert layer.weight.grad is None and layer.weight.main_grad.item() == 257
    optimizer.step()
    assert optimizer.state_dict()["master_weights"][layer.weight.name].item() == -257
    optimizer.clear_grad()
    assert layer.weight.main_grad.item() == 0
    optimizer.clear_grad(set_to_zero=False)
    assert layer.weight.main_grad is None


@pytest.mark.parametrize("clear", ["clear_gradients", "zero_grad"])
def test_main_gradients_under_the_optimizers_other_names(clear):
    layer = paddle.nn.Linear(1, 1)
    mix_precision_utils.MixPrecisionLayer(layer)
    inner = paddle.optimizer.SGD(0.5, layer.parameters())
    hcg = fleet.HybridCommunicateGroup(fleet.CommunicateTopology())
    mixed = mix_precision_utils.MixPrecisionOptimizer(inner)
    for optimizer in mixed, fleet.meta_optimizers.HybridParallelOptimizer(mixed, hcg, None):
        (loss := layer(paddle.ones([1, 1])).sum()).backward()
        optimizer.minimize(loss)
        getattr(optimizer, clear)()
    assert layer.bias.item() == -1


def test_the_hybrid_optimizer_keeps_main_gradients():
    layer = paddle.nn.Linear(1, 1)
    mix_precision_utils.MixPrecisionLayer(layer)
    inner = paddle.optimizer.SGD(0.5, parameters=[{"params": layer.parameters()}])
    hcg = fleet.HybridCommunicateGroup(fleet.CommunicateTopology())
    kind = fleet.meta_optimizers.HybridParallelOptimizer
    optimizer = kind(mix_precision_utils.MixPrecisionOptimizer(inner), hcg, None)
    layer(paddle.ones([1, 1])).sum().backward()
    optimizer._step(hybrid_parallel_util.obtain_optimizer_parameters_list(optimizer))
    optimizer.clear_grad()
    assert (layer.bias.item(), layer.bias.main_grad.item()) == (-0.5, 0)
    assert hybrid_parallel_util.unwrap_optimizer(optimizer, kind) is inner


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_adamw_resumes_from_its_sharded_state_under_other_names(tmp_path, dtype):
    def build():
        layer = paddle.nn.Linear(2, 3).to(dtype=dtype)
        return layer, paddle.optimizer.AdamW(
            0.1, parameters=layer.parameters(), multi_precision=True
        )

    def state(layer, optimizer):
        return (own := layer.sharded_state_dict()) | optimizer.sharded_state_dict(own)

    first, second = build(), build()
    assert list(state(*first)) == ["weight", "bias"]
    train(*first, range(2))
    assert {"weight.moment1_0", "bias.beta2_pow_acc_0"} < state(*first).keys()
    dist.save_state_dict(state(*first), tmp_path)
    second[1]._create_accumulators(None, second[0].parameters())
    dist.load_state_dict(state(*second), tmp_path)
    train(*first, range(2, 4))
    train(*second, range(2, 4))
    assert first[0].weight.tolist() == second[0].weight.tolist()


def test_recompute_repeats_the_draws_of_numpy_and_python():
    def scaled(x):
        return x * paddle.to_tensor(np.random.rand() + random.random(), "float32")

    x = paddle.to_tensor(1.0, stop_gradient=False)
    y = fleet.utils.recompute(scaled, x)
    before = random.getstate(), np.random.get_state()[2]
    y.backward()
    assert x.grad.item() == y.item()
    assert (random.getstate(), np.random.get_state()[2]) == before


def test_a_block_draws_from_earlier_states():
    earlier = paddle.get_rng_state(), {}
    drawn, now = paddle.rand([3]).tolist(), paddle.get_rng_state()
    with switch_rng_state_tracker(*earlier):
        assert paddle.rand([3]).tolist() == drawn
        paddle.rand([3])
    assert paddle.get_rng_state() == now
    with pytest.warns(UserWarning, match="needs a gradient"):
        check_recompute_necessary([1, (paddle.ones([1]),)])


def test_gradients_are_divided_by_the_given_scale():
    x = paddle.to_tensor([1.0], stop_gradient=False)
    (x * 6).sum().backward()
    hybrid_parallel_util.fused_allreduce_gradients_with_group([x], None, scale=4)
    assert x.grad.item() == 1.5


def test_timers(monkeypatch, capsys):
    monkeypatch.setattr(timer_helper, "_GLOBAL_TIMERS", None)
    monkeypatch.setattr(timer_helper, "_now", iter(range(9)).__next__)
    with pytest.raises(AssertionError):  # which trainers catch
        timer_helper.get_timers()
    timer_helper.set_timers()
    timers = timer_helper.get_timers()
    timers("step").start()
    assert timers("step").elapsed(reset=False) == 1
    timers("step").stop()
    timers.log(["step"], normalizer=4)
    assert capsys.readouterr().out == "time (ms) | step: 500.00\n"
    assert timers("step").elapsed() == 0


def test_placements_are_values():
    given = [dist.Shard(1), dist.Replicate(), dist.Partial(dist.ReduceType.kRedMax)]
    assert str(given) == "[Shard(dim=1), Replicate(), Partial(reduce_type=MAX)]"
    assert [(p.is_shard(), p.is_replicated(), p.is_partial()) for p in given] == [
        tuple(row) for row in np.eye(3)
    ]
    assert len({dist.Shard(0), dist.Shard(0), *given}) == 4


def test_a_mesh_is_indexed_by_position_and_by_name():
    mesh = dist.ProcessMesh([[2, 4, 5], [0, 1, 3]], ["x", "y"])
    parts = mesh[:, 1], mesh[0, 1], mesh["y"], mesh.get_mesh_with_dim("y")
    assert [(part.process_ids, part.dim_names) for part in parts] == [
        ([4, 1], ["x"]),
        ([4], ["d0"]),
        ([0, 1, 3], ["y"]),
        ([2, 0, 4, 1, 5, 3], ["y", "x"]),
    ]
    assert [mesh.get_rank_by_dim_and_process_id("y", rank) for rank in (3, 9)] == [2, -1]
    with pytest.raises(AssertionError, match="distinct ranks"):
        dist.ProcessMesh([0, 0])


def test_flat_and_merged_states():
    nested = {"a": {"b": (x := paddle.ones([1]))}, "c": x}
    flat, paths = utils.flatten_state_dict(nested)
    assert paths == {"a.b": ("a", "b"), "c": ("c",)}
    assert utils.unflatten_state_dict(flat, paths)["a"]["b"] is x
    ranks = [{"a": 1}, {"a": 2, "b": 3}, {"a": 1}]
    assert utils.merge_state_dict_metadata(ranks) == {"a": [1, 2], "b": [3]}
    assert utils.dedup_key_in_dict(ranks[:2]) == {"a": 1, "b": 3}


def test_local_files(tmp_path):
    files = fleet.utils.LocalFS()
    files.mkdirs(folder := tmp_path / "ünï")
    files.touch(file := folder / "a")
    files.touch(other := tmp_path / "b")
    assert files.ls_dir(tmp_path) == (["ünï"], ["b"])
    with pytest.raises(FileExistsError):
        files.mv(file, other)
    with pytest.raises(ValueError, match="would delete"):
        files.mv(file, folder, overwrite=True)
    with pytest.raises(ValueError, match="inside"):
        files.mv(folder, file, overwrite=True)
    files.mv(file, other, overwrite=True)
    files.delete(folder)
    assert files.ls_dir(tmp_path) == ([], ["b"])


def test_plain_collectives_of_one_rank():
    assert fleet.util.all_reduce([1, 2], "max").tolist() == [1, 2]
    assert fleet.util.get_file_shard(["a", "b"]) == ["a", "b"]


def test_weight_gradients_run_a_batch_at_a_time():
    store, ran = fleet.meta_parallel.zero_bubble_utils.WeightGradStore, []
    for number in range(2):
        store.put(lambda number=number: ran.append(number))
        store.flush()
    store.pop()
    store.clear()
    assert ran == [0] and store.funcs_queue.empty()


def test_what_libraries_do_at_import(in_child):
    printed = in_child("""
        import numpy as np
        np.bool = bool  # after which NumPy may call the dtype "bool8"
        import paddle
        mask = paddle.to_tensor(np.ones(2, bool))
        codes = paddle.framework.recall_error
        print(mask.dtype, paddle.zeros([1], np.dtype(bool)).dtype, paddle.framework.io.__name__)
        print(codes.check_naninf(mask / 0.0) == codes.LOSS_INF_ERROR)
    """)
    assert printed.split() == ["paddle.bool", "paddle.bool", "paddle.framework.io", "True"]


def test_inner_helpers_of_loading_and_searching():
    io = paddle.framework.io
    loaded = {"w": [np.arange(2)], "epoch": 3}
    parsed = io._parse_every_object(loaded, io._transformed_from_lodtensor, io._to_LodTensor)
    assert parsed["w"][0].shape() == [2] and parsed["epoch"] == 3
    found = paddle.tensor.search._restrict_nonzero(paddle.to_tensor([[0, 1], [1, 0]]), 2)
    assert found.tolist() == [[0, 1], [1, 0]]


def test_a_checkpoints_index_opens_with_plain_load(tmp_path):
    dist.save_state_dict({"w": paddle.ones([2, 3])}, tmp_path)
    index = paddle.load(tmp_path / "0.metadata")
    assert index.state_dict_metadata["w"][0].global_shape == (2, 3)


@pytest.mark.parametrize("caught", [AttributeError, AssertionError])
def test_libraries_learn_that_fleet_has_not_started(caught):
    with pytest.raises(caught, match=r"fleet\.init"):
        fleet.Fleet().get_hybrid_communicate_group()


def test_a_tied_weights_state_has_its_least_key_and_loads_from_any(tmp_path):
    layer = paddle.nn.Linear(2, 3, bias_attr=False)
    optimizer = paddle.optimizer.AdamW(0.1, parameters=layer.parameters())
    train(layer, optimizer, range(1))

    def state(*keys):
        tied = dist.build_sharded_state_dict(dict.fromkeys(keys, layer.weight))
        return optimizer.sharded_state_dict(tied)

    moments = state("words")["words.moment1_0"].local_tensor.tolist()
    dist.save_state_dict(state("words"), tmp_path)
    train(layer, optimizer, range(1))
    dist.load_state_dict(both := state("words", "head"), tmp_path)
    assert both["head.moment1_0"].local_tensor.tolist() == moments


def test_a_strategys_tuning_is_read_and_set_by_attribute():
    strategy = fleet.DistributedStrategy()
    strategy.hybrid_configs["pp_configs"].enable_timer = True
    strategy.hybrid_configs = {"pp_configs": {"dp_comm_overlap": True}}
    tuning = strategy.hybrid_configs["pp_configs"]
    assert (tuning.enable_timer, tuning.dp_comm_overlap, tuning.profiling) == (True, True, False)
    assert not fleet.DistributedStrategy().hybrid_configs["pp_configs"].enable_timer


def test_a_group_of_one_that_is_made_by_hand_works():
    dist.all_reduce(x := paddle.ones([2]), group=dist.communication.group.Group(0, None, [0]))
    assert x.tolist() == [1, 1]
