"""Sharded checkpoints and their rewriting rules, in one process."""

import os
import pickle
import shutil
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file

import paddle
import paddle.distributed as dist

FIXTURES = Path(__file__).parents[1] / "fixtures" / "sharded"
T = paddle.to_tensor


@pytest.mark.parametrize("safetensors", [False, True])
def test_a_nested_state_returns(tmp_path, safetensors):
    folder = tmp_path / "état"
    tensors = {d: T([[1, 0], [1, 1]]).astype(d).T for d in ("bool", "bfloat16", "int64", "float32")}
    for step in (1, 2, 3):  # each replaces the one before
        state = {"model": tensors, "more": {"scalar": T(2.5), 7: {"rates": [0.1]}}, "step": step}
        dist.save_state_dict(state, folder, safetensors=safetensors)
        assert len(os.listdir(folder)) == 2
    got = {"model": {d: paddle.zeros([2, 2], d) for d in tensors}, "more": {}, "step": 0}
    dist.load_state_dict(got, folder)
    assert all(x.astype("int32").tolist() == [[1, 1], [0, 1]] for x in got["model"].values())
    assert (got["step"], got["more"]["scalar"].item(), got["more"][7]) == (3, 2.5, {"rates": [0.1]})
    dist.load_state_dict(whole := {}, folder)
    assert whole["model"]["bfloat16"].dtype == paddle.bfloat16 and whole["step"] == 3


@pytest.mark.parametrize("name", ["distcp", "safetensors", "from_paddle"])
def test_stored_checkpoints_open(name):
    """Two ranks wrote the first two, in halves of `w`. PaddlePaddle 3.3.1 wrote the last."""
    part = dist.ShardedWeight("w", paddle.zeros([2, 2]), (2, 2), (2, 4), (0, 1))
    state = {"w": part, "o": {"m": paddle.zeros([2])}} | (
        {} if name == "from_paddle" else {"step": 0}
    )
    dist.load_state_dict(state, FIXTURES / name)
    assert part.local_tensor.tolist() == [[1, 2], [5, 6]] and state["o"]["m"].tolist() == [0.5, -2]
    assert state.get("step", 7) == 7


def test_a_failed_save_leaves_the_old_checkpoint(tmp_path, monkeypatch):
    dist.save_state_dict({"w": T([1.0])}, tmp_path)
    with pytest.raises(TypeError, match="could not be loaded"):
        dist.save_state_dict({"w": T([2.0]), "code": print}, tmp_path)

    def full_disk(*args, **kwargs):
        raise OSError("no space left")

    monkeypatch.setattr(pickle, "dump", full_disk)
    with pytest.raises(OSError, match="no space"):
        dist.save_state_dict({"w": T([2.0])}, tmp_path)
    assert dist.load_merged_state_dict(tmp_path)["w"].tolist() == [1]


def test_a_refused_load_changes_nothing(tmp_path):
    folder = shutil.copytree(FIXTURES / "safetensors", tmp_path / "copy")
    state = {"o": {"m": paddle.zeros([2])}}
    with pytest.raises(KeyError, match="lacks absent"):
        dist.load_state_dict(state | {"absent": T(1)}, folder)
    with pytest.raises(ValueError, match=r"w has shape \[2, 3\], but \[2, 4\]"):
        dist.load_state_dict(state | {"w": paddle.zeros([2, 3])}, folder)
    (file := folder / "1_0.safetensors").write_bytes(file.read_bytes()[:-3])
    with pytest.raises(ValueError, match="is damaged"):
        dist.load_state_dict(state, folder)
    file.unlink()
    with pytest.raises(ValueError, match=r"lacks .*1_0"):
        dist.load_state_dict(state, folder)
    with pytest.raises(ValueError, match="no checkpoint"):
        dist.load_state_dict(state, tmp_path)
    assert state["o"]["m"].tolist() == [0, 0]


Q, K, V = np.arange(8.0)[None], 10 + np.arange(4.0)[None], 20 + np.arange(4.0)[None]
QKV = np.array([[0, 1, 2, 3, 10, 11, 20, 21, 4, 5, 6, 7, 12, 13, 22, 23]])  # as Paddle lays it out
HEADS = "fused_qkv, num_heads=4, num_key_value_groups = 2"


@pytest.mark.filterwarnings("ignore:load_state_dict")
@pytest.mark.parametrize(
    "rules, want",
    [
        (["k^T -> k", "k -> x", "k -> y"], {"x": K.T, "y": K.T}),
        (["l.$LAYER_ID.e.$EXPERT_ID^T -> $EXPERT_ID.$LAYER_ID"], {"0.1": K.T, "3.10": V.T}),
        (["k, v -> x, axis=0", "x -> a, b, axis=1"], {"b": np.vstack([K, V])[:, 2:]}),
        ([f"q, k, v -> x, {HEADS}", f"x -> a, b, c, {HEADS}"], {"x": QKV, "a": Q, "c": V}),
        (["k, v -> x, fused_ffn", "k -> y, permute='[1, 0]'"], {"x": np.hstack([K, V]), "y": K.T}),
        (["third -> x, dtype='bfloat16'", "_ -> y", "y -> y, dtype='float32'", "q -> _"],
         {"x": [0.333984375], "y": [-1]}),
    ],
)  # fmt: skip
def test_rules(tmp_path, rules, want):
    save_file({"q": Q, "k": K, "v": V.astype(ml_dtypes.bfloat16)}, tmp_path / "a.safetensors")
    save_file({"l.1.e.0": K, "l.10.e.3": V, "third": np.array([1 / 3])}, tmp_path / "b.safetensors")
    state = {name: paddle.full(np.shape(x), -1.0) for name, x in want.items()}
    dist.load_state_dict(state, tmp_path, aoa_config={"aoa_statements": rules})
    np.testing.assert_equal({name: x.numpy() for name, x in state.items()}, want)


@pytest.mark.parametrize(
    "rule", ["absent -> x", "w, w -> x", "w -> x, shiny=1", "w", "w -> a, b, c, axis=1"]
)
def test_bad_rules_are_named(rule):
    with pytest.raises(ValueError, match=f"the rule '{rule}' does not apply"):
        dist.load_state_dict({}, FIXTURES / "distcp", aoa_config={"aoa_statements": [rule]})


def test_rules_run_backwards_for_exporting():
    layer = paddle.nn.Linear(1, 16)
    layer.weight.set_value(QKV.astype("float32"))
    rules = [f"q^T, k^T, v^T -> x, {HEADS}", "x -> weight", "_ -> bias"]
    found = dict(layer.full({"aoa_statements": rules, "aoa_config_reverse": True}))
    np.testing.assert_equal(
        {k: x.numpy() for k, x in found.items()}, {"q": Q.T, "k": K.T, "v": V.T}
    )
