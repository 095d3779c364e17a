"""The fused layers beside the plain ones, with the keys and shapes of Paddle's checkpoints."""

import numpy as np
import pytest

import paddle
from paddle.incubate import nn as fused


def shapes(layer):
    return {key: list(value.shape) for key, value in layer.state_dict().items()}


def packed(attention):
    """The weights and biases of a plain layer's projections, as [3, heads, size, ...]."""
    parts = attention.q_proj, attention.k_proj, attention.v_proj
    weights = paddle.stack([part.weight.t() for part in parts]).reshape([3, 2, 4, 8])
    return weights, paddle.stack([part.bias for part in parts]).reshape([3, 2, 4])


def plain_layer(before):
    layer = paddle.nn.TransformerEncoderLayer(8, 2, 12, 0.0, "gelu", normalize_before=before)
    for param in layer.parameters():
        param.set_value(paddle.randn(param.shape) / 2)
    return layer


@pytest.mark.parametrize("before", [False, True])
def test_encoder_layer_is_the_plain_one_and_can_be_served(before, tmp_path):
    plain = plain_layer(before)
    layer = fused.FusedTransformerEncoderLayer(8, 2, 12, 0.0, "gelu", normalize_before=before)
    first, second = ("pre_ln", "_ln1") if before else ("ln", "_ln2")
    attention = [*packed(plain.self_attn), *plain.self_attn.out_proj.parameters()]
    values = [*attention, *plain.norm1.parameters()]
    values += [p for part in (plain.linear1, plain.linear2, plain.norm2) for p in part.parameters()]
    keys = [
        f"fused_attn.{part}_{kind}" for part in ("qkv", "linear") for kind in ("weight", "bias")
    ]
    keys += [f"fused_attn.{first}_scale", f"fused_attn.{first}_bias"]
    keys += [f"ffn._linear{n}_{kind}" for n in (1, 2) for kind in ("weight", "bias")]
    keys += [f"ffn.{second}_scale", f"ffn.{second}_bias"]
    assert list(shapes(layer).items()) == [(key, list(x.shape)) for key, x in zip(keys, values)]
    layer.set_state_dict(dict(zip(keys, values)))
    x, mask = paddle.randn([2, 5, 8]), paddle.randn([2, 1, 5, 5])
    np.testing.assert_allclose(layer(x, mask), plain(x, mask), atol=1e-4)

    path = str(tmp_path / "layer")
    paddle.jit.save(layer, path, [paddle.static.InputSpec([None, None, 8])])
    np.testing.assert_allclose(paddle.jit.load(path)(x), plain(x), atol=1e-4)


def test_attention_extends_its_cache():
    layer = fused.FusedMultiHeadAttention(8, 2, transpose_qkv_wb=True)
    layer.eval()
    assert shapes(layer)["qkv_weight"] == [8, 24]
    x = paddle.randn([2, 4, 8])
    _, cache = layer(x[:, :3], cache=paddle.zeros([2, 2, 2, 0, 4]))
    last, cache = layer(x[:, 3:], cache=cache)
    assert cache.shape == [2, 2, 2, 4, 4]
    np.testing.assert_allclose(last, layer(x)[:, 3:], atol=1e-5)


@pytest.mark.parametrize("before", [False, True])
def test_multi_transformer_is_the_plain_layers(before):
    kinds = "ln_bias qkv_bias linear_bias ffn_ln_bias ffn1_bias ffn2_bias".split()
    biases = {f"{kind}_attrs": paddle.ParamAttr() for kind in kinds}
    with paddle.utils.unique_name.guard():
        stack = fused.FusedMultiTransformer(
            8, 2, 12, normalize_before=before, num_layers=2, **biases
        )
    plains, values = [plain_layer(before) for _ in range(2)], []
    for plain in plains:
        values += [*plain.norm1.parameters(), *packed(plain.self_attn)]
        for part in plain.self_attn.out_proj, plain.norm2, plain.linear1, plain.linear2:
            values += part.parameters()
    keys = [f"fused_multi_transformer_0.{kind}_{n}" for n in range(12) for kind in "wb"]
    assert list(shapes(stack).items()) == [(key, list(x.shape)) for key, x in zip(keys, values)]
    stack.set_state_dict(dict(zip(keys, values)))
    x = paddle.randn([2, 5, 8])
    np.testing.assert_allclose(stack(x), plains[1](plains[0](x)), atol=1e-4)


@pytest.mark.parametrize("neox", [False, True])
def test_decoding_with_a_cache_is_causal_attention(neox):
    options = {"norm_type": "rmsnorm", "gqa_group_size": 1, "use_neox_rotary_style": neox}
    stack = fused.FusedMultiTransformer(8, 2, 12, activation="swiglu", num_layers=2, **options)
    x, waves = paddle.randn([2, 4, 8]), paddle.randn([2, 2, 1, 4, 4])
    mask = paddle.ones([4, 4]).tril().astype("bool")
    whole = stack(x, mask, rotary_embs=waves, rotary_emb_dims=1)
    caches = [paddle.zeros([2, 2, 1, 6, 4]) for _ in range(2)]
    stack(x[:, :2], mask[:2, :2], caches, None, waves[:, :, :, :2], 1)
    for step in 2, 3:
        now = slice(step, step + 1)
        y, _ = stack(
            x[:, now],
            None,
            caches,
            None,
            waves[:, :, :, now],
            1,
            time_step=paddle.to_tensor([step]),
        )
        np.testing.assert_allclose(y, whole[:, now], atol=1e-5)


def test_dropout_layers_drop_only_in_training():
    x, adding, shared = paddle.ones([50, 4]), fused.FusedDropoutAdd(), fused.FusedDropout(axis=0)
    assert set(adding(x, x).ravel().tolist()) == {1, 3}
    assert set(shared(x).sum(1).tolist()) == {0, 8}
    adding.eval()
    assert set(adding(x, x).ravel().tolist()) == {2}
    keys = list(shapes(fused.FusedBiasDropoutResidualLayerNorm(4)))
    assert keys == ["linear_bias", "ln_scale", "ln_bias"]
