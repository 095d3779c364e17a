"""The fused functions beside NumPy: eagerly, compiled and in a Program, with their gradients."""

import numpy as np
import pytest
from scipy import special

import paddle
import paddle.incubate.nn.functional as F
from paddle.incubate.nn import attn_bias
from paddle.incubate.nn.memory_efficient_attention import memory_efficient_attention
from paddle.nn.functional import flash_attention as flash

T = paddle.to_tensor
CAUSAL = np.tril(np.ones((4, 4), bool))
BLOCKS = np.add.outer([0, 1, 1, 1], [0, 1, 1, 1]) != 1
HEADS = [(1, 4, 2, 2)] * 3


def norm(x, scale=1, bias=0, center=True):
    x = x - center * x.mean(-1, keepdims=True)
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * scale + bias


def attention(q, k, v, seen=True, bias=0, scale=None, cap=None):
    """On [batch, length, heads, size]."""
    k, v = (np.repeat(x, q.shape[2] // x.shape[2], 2) for x in (k, v))
    scores = np.einsum("bqhd,bkhd->bhqk", q, k) * (scale or q.shape[-1] ** -0.5) + bias
    scores = cap * np.tanh(scores / cap) if cap else scores
    return np.einsum("bhqk,bkhd->bqhd", special.softmax(np.where(seen, scores, -np.inf), -1), v)


def swapped(x):
    return x.swapaxes(1, 2)


def self_attention(x, qkv, out, **options):
    q, k, v = np.einsum("blf,thdf->tblhd", x, qkv)
    return attention(q, k, v, **options).reshape(x.shape) @ out


def gated(x, qkv, gate, out, mask):
    q, k, v = np.einsum("bsrf,thcf->tbsrhc", x, qkv)
    mixed = attention(q[0], k[0], v[0], bias=mask[0])[None]
    opening = special.expit(np.einsum("bsrf,fhc->bsrhc", x, gate))
    return np.einsum("bsrhc,hco->bsro", mixed * opening, out)


def partly_rotated(x, cos, sin):
    even, odd = x[..., 2::2], x[..., 3::2]
    turned = np.concatenate([even, odd], -1) * cos + np.concatenate([-odd, even], -1) * sin
    return np.concatenate([x[..., :2], turned], -1)


def ints(values):
    return T(values, "int32")


def routed(x, scores):
    """Each token comes back weighted by its two best scores."""
    y, weights, rows, _, _ = F.moe_gate_dispatch(x, scores, None, 2, 5, True)
    return F.moe_combine(y, weights, rows.t())


def permuted(x, probs):
    routes = ints([[0, 2], [2, -1], [1, 0]])
    y, rows, kept, _ = paddle.nn.functional.moe_permute(x, None, routes, probs, 3, [2, 1, 2], 4)
    return paddle.nn.functional.moe_unpermute(y, rows, routes, kept, 3, 3, True, True)[0]


# A call, its reference, and the shapes of its inputs.
CASES = {
    "rms_norm": (
        lambda x, w, b, r: F.fused_rms_norm(x, w, None, 1e-5, 2, b, r)[0],
        lambda x, w, b, r: norm(x + b + r, w, center=False),
        [(2, 3, 4), (4,), (4,), (2, 3, 4)],
    ),
    "rms_norm_at_the_default_axis": (
        lambda x, w: F.fused_rms_norm(x, w, None, 1e-5)[0],
        lambda x, w: norm(x, w, center=False),
        [(2, 3, 4), (4,)],
    ),
    "layer_norm": (
        lambda x, w, b, r: F.fused_layer_norm(x, w, b, 1e-5, 0.5, residual=r)[0],
        lambda x, w, b, r: norm(x + r / 2, w, b),
        [(3, 4), (4,), (4,), (3, 4)],
    ),
    "fast_ln": (lambda *xs: F.fast_ln(*xs)[0], norm, [(2, 3, 4), (4,), (4,)]),
    "fast_rms_norm": (
        lambda *xs: F.fast_rms_norm(*xs)[0],
        lambda x, w: norm(x, w, center=False),
        [(3, 4), (4,)],
    ),
    "residual_norm": (
        lambda *xs: F.fused_bias_dropout_residual_layer_norm(*xs, training=False),
        lambda x, r, b, w, c: norm(x + r + b, w, c),
        [(2, 3, 4), (2, 3, 4), (4,), (4,), (4,)],
    ),
    "bias_act": (
        lambda x, b: F.fused_bias_act(x, b, act_method="swiglu"),
        lambda x, b: (x + b)[:, :2] * special.expit(x + b)[:, :2] * (x + b)[:, 2:],
        [(3, 4), (4,)],
    ),
    "linear_activation": (
        lambda *xs: F.fused_linear_activation(*xs, trans_y=True, activation="relu"),
        lambda x, w, b: np.maximum(x @ w.T + b, 0),
        [(3, 4), (5, 4), (5,)],
    ),
    "batched_gemm": (
        lambda x, w: F.batched_gemm(x, w, [1, 0, 2]),
        lambda x, w: np.concatenate([x[:1] @ w[0], x[1:] @ w[2]]),
        [(3, 4), (3, 4, 2)],
    ),
    "batched_gemm_transposed": (
        lambda x, y: F.batched_gemm(x, y, [1, 2], True),
        lambda x, y: np.stack([x[:1].T @ y[:1], x[1:].T @ y[1:]]),
        [(3, 4), (3, 2)],
    ),
    "partial_rope": (F.fused_partial_rope, partly_rotated, [(2, 3, 2, 6), *[(1, 3, 1, 4)] * 2]),
    "upper_triangle": (
        paddle.incubate.softmax_mask_fuse_upper_triangle,
        lambda x: special.softmax(np.where(CAUSAL, x, -np.inf), -1),
        [(1, 2, 4, 4)],
    ),
    "identity_loss": (lambda x: paddle.incubate.identity_loss(x, "mean"), np.mean, [(3,)]),
    "feedforward": (
        lambda x, a, b: F.fused_feedforward(x, a, b, pre_layer_norm=True, training=False),
        lambda x, a, b: x + np.maximum(norm(x) @ a, 0) @ b,
        [(2, 3, 4), (4, 5), (5, 4)],
    ),
    "multi_head_attention": (
        lambda *xs: F.fused_multi_head_attention(*xs, attn_mask=ints(CAUSAL), training=False),
        lambda x, qkv, out: norm(x + self_attention(x, qkv, out, seen=CAUSAL)),
        [(2, 4, 6), (3, 2, 3, 6), (6, 6)],
    ),
    "dot_product_attention": (
        lambda *xs: F.fused_dot_product_attention(*xs, is_causal=True, scaling_factor=0.3),
        lambda *xs: attention(*xs, CAUSAL, scale=0.3),
        HEADS,
    ),
    "cudnn_attention": (
        lambda *xs: F.cudnn_flash_attention(
            *xs, ints([0, 4]), ints([0, 3]), 0.5, mask_type="padding", bias_type="pre_scale_bias"
        ),
        lambda q, k, v, b: attention(q, k, v, np.arange(4) < 3, b / 2, 0.5),
        [*HEADS, (1, 1, 4, 4)],
    ),
    "gate_attention": (
        lambda x, qkv, gate, out, mask: F.fused_gate_attention(
            x, qkv_weight=qkv, gate_linear_weight=gate, out_linear_weight=out, attn_mask=mask
        ),
        gated,
        [(1, 2, 3, 4), (3, 2, 2, 4), (4, 2, 2), (2, 2, 4), (1, 2, 1, 1, 3)],
    ),
    "variable_length": (
        lambda *xs: F.variable_length_memory_efficient_attention(*xs, ints([4]), ints([3])),
        lambda *xs: swapped(attention(*map(swapped, xs), np.arange(4) < 3)),
        [(1, 2, 4, 2)] * 3,
    ),
    "memory_efficient": (
        lambda q, k, v, b: memory_efficient_attention(
            q, k, v, attn_bias.LowerTriangularMask().add_bias(b)
        ),
        lambda q, k, v, b: attention(q, k, v, CAUSAL, b),
        [*HEADS, (1, 2, 4, 4)],
    ),
    "block_diagonal": (
        lambda *xs: memory_efficient_attention(
            *xs, attn_bias.BlockDiagonalCausalMask.from_seqlens([1, 3])
        ),
        lambda *xs: attention(*xs, CAUSAL & BLOCKS),
        HEADS,
    ),
    "varlen_packed": (
        lambda x: flash.flash_attn_varlen_qkvpacked(
            x, ints([0, 1, 4]), ints([0, 1, 4]), 3, 3, None, varlen_padded=False
        )[0],
        lambda x: attention(*x.swapaxes(0, 1)[:, None], BLOCKS)[0],
        [(4, 3, 2, 2)],
    ),
    "varlen_in_a_window": (
        lambda *xs: flash.flash_attention_v3_varlen(
            *xs, *[ints([0, 1, 4])] * 2, 3, 3, causal=True, window_size=(1, -1), softcap=0.7
        )[0],
        lambda *xs: attention(*(x[None] for x in xs), np.triu(CAUSAL & BLOCKS, -1), cap=0.7)[0],
        [(4, 2, 2), (4, 1, 2), (4, 1, 2)],
    ),
    "sparse_attention": (
        lambda *xs: paddle.nn.functional.sparse_attention(
            *xs,
            ints([[[0, 1, 4, 7, 10]] * 2]),
            ints([[[0, *[1, 2, 3] * 3]] * 2]),
            T([[1.0, 1, 0, 1]]),
            T(CAUSAL.astype("float32")),
        ),
        lambda *xs: swapped(attention(*map(swapped, xs), BLOCKS & CAUSAL & (np.arange(4) != 2))),
        [(1, 2, 4, 2)] * 3,
    ),
    "dispatch_and_combine": (
        routed,
        lambda x, s: x * np.sort(s)[:, -2:].sum(1, keepdims=True),
        [(5, 2), (5, 3)],
    ),
    "permute_and_back": (
        permuted,
        lambda x, p: x * (p * [[1, 1], [1, 0], [1, 1]]).sum(1, keepdims=True),
        [(3, 4), (3, 2)],
    ),
    "aux_loss": (
        lambda p: F.cal_aux_loss(p, T([3, 3, 2]), None, None, 3, True, 2, 1e-6)[0],
        lambda p: (p.mean(0) * [3, 3, 2]).sum() / 4 * 3 / 2,
        [(4, 3)],
    ),
}


def value_and_gradients(call, arrays, weights, mode):
    if mode == "program":
        paddle.enable_static()
        try:
            with paddle.static.program_guard(paddle.static.Program()):
                xs = [paddle.static.data(f"x{i}", x.shape, x.dtype) for i, x in enumerate(arrays)]
                for x in xs:
                    x.stop_gradient = False
                y = call(*xs)
                grads = paddle.static.gradients(y, xs, T(weights))
                feed = {f"x{i}": x for i, x in enumerate(arrays)}
                return paddle.static.Executor().run(feed=feed, fetch_list=[y, *grads])
        finally:
            paddle.disable_static()
    xs = [T(x, stop_gradient=False) for x in arrays]
    y = (paddle.jit.to_static(call) if mode == "compiled" else call)(*xs)
    return [y, *paddle.grad(y, xs, T(weights))]


@pytest.mark.parametrize("mode", ["eager", "compiled", "program"])
@pytest.mark.parametrize("name", CASES)
def test_value_and_gradients(name, mode):
    call, reference, shapes = CASES[name]
    random = np.random.default_rng(0)
    arrays = [random.normal(size=shape) for shape in shapes]
    expected = reference(*arrays)
    weights = np.asarray(random.normal(size=expected.shape))
    y, *grads = value_and_gradients(call, arrays, weights, mode)
    np.testing.assert_allclose(y, expected, atol=1e-6, strict=True)
    for at, grad in enumerate(grads):
        step = random.normal(size=shapes[at]) * 1e-6
        up, down = (
            reference(*arrays[:at], arrays[at] + s, *arrays[at + 1 :]) for s in (step, -step)
        )
        change = ((up - down) * weights).sum() / 2
        np.testing.assert_allclose((np.asarray(grad) * step).sum(), change, 1e-4, 1e-12)


def test_dispatch_drops_the_latest_choices_of_a_full_expert():
    """The weights, rows and counts are those of Paddle's unfused version."""
    x = T([[1.0], [2], [3], [4]])
    scores = T([[0.5, 0.3, 0.2], [0.1, 0.6, 0.3], [0.7, 0.2, 0.1], [0.4, 0.1, 0.5]])
    y, weights, rows, ends, experts = F.moe_gate_dispatch(x, scores, None, 2, 2, True)
    assert y.ravel().tolist() == [1, 3, 2, 1, 4, 2]
    np.testing.assert_allclose(weights, [[0.5, 0.3], [0.6, 0.3], [0.7, 0], [0.5, 0]])
    assert rows.tolist() == [[0, 2, 1, 4], [3, 5, 0, 0]] and ends.tolist() == [3, 6, 8]
    assert experts.tolist() == [[0, 1], [1, 2], [0, 1], [2, 0]]
    assert F.moe_combine_no_weight(y, weights, rows.t()).ravel().tolist() == [2, 4, 3, 4]
    rows = F.moe_gate_dispatch(x, scores, None, 2, 2, False)[2]
    assert rows.tolist() == [[0, 3, 1, 6], [4, 7, 5, 2]]
    _, weights, _, _, experts = F.moe_gate_dispatch(x, scores, T([0, 0, 1.0]), 1, 4, True)
    assert experts.ravel().tolist() == [2] * 4 and weights.tolist() == scores[:, 2:].tolist()
    by_rank = F.moe_gate_dispatch_permute(x, paddle.eye(4), None, 1, 1, 2)[0]
    assert by_rank.squeeze().tolist() == [[1, 3], [2, 4]]


def test_aux_loss_with_masks_is_paddles():
    probs = T([[0.5, 0.3, 0.2], [0.1, 0.6, 0.3], [0.7, 0.2, 0.1], [0.4, 0.1, 0.5]])
    own, everyone = T([1.0, 1, 0, 1]), T([1, 0, 0, 1, 1, 1, 1, 0]).astype("bool")
    loss, tokens, shares = F.cal_aux_loss(probs, T([3, 3, 2]), own, everyone, 3, False, 2, 1e-6)
    np.testing.assert_allclose([loss, tokens, *shares], [2.18, 5, 0.6, 0.6, 0.4], 1e-5)


def test_permute_pads_each_expert_and_refuses_an_overflow():
    x, routes = T([[1.0], [2], [3]]), ints([[0, 1], [1, -1], [1, -1]])
    arguments = x, None, routes, paddle.ones([3, 2]), 2
    y, rows, probs, _, experts = paddle.nn.functional.moe_permute(
        *arguments, [1, 3], 2, return_expert_indices=True
    )
    assert y.ravel().tolist() == [1, 0, 1, 2, 3, 0] and probs.tolist() == [1, 0, 1, 1, 1, 0]
    assert rows.tolist() == [[0, 2], [-1, 3], [-1, 4]] and experts.tolist() == [0, -1, 1, 1, 1, -1]
    with pytest.raises(ValueError, match="more tokens are routed"):
        paddle.nn.functional.moe_permute(*arguments, [1, 2], 2)


def test_counts_and_ids():
    assert F.int_bincount(T([1, 2, 2, 5, 0]), 1, 5).tolist() == [1, 2, 0, 0]
    assert F.expand_modality_expert_id(T([[0, 1]]), 2, 2, 1, True).tolist() == [[2, 7]]
    ranks, local = F.build_src_rank_and_local_expert_id(T([1, 0, 2, 1]), [1, 0, 2, 1], 2)
    assert (ranks.tolist(), local.tolist()) == ([0, 1, 1, 1], [0, 0, 0, 1])
    longest = F.blha_get_max_len(ints([[2], [5]]), ints([[7], [1]]), paddle.ones([2]))
    assert [x.tolist() for x in longest] == [[5], [7]]


def test_written_out_gradients_agree_with_the_tape():
    x, probs = paddle.randn([3, 4]), paddle.rand([3, 1])
    x.stop_gradient = probs.stop_gradient = False
    y, seed = F.swiglu(x) * probs, paddle.randn([3, 2])
    expected = [*paddle.grad(y, [x, probs], seed), y]
    for got, wanted in zip(F.fused_swiglu_weighted_bwd(x, seed, probs), expected):
        np.testing.assert_allclose(got.ravel(), wanted.ravel(), atol=1e-6)

    labels, soft = T([[1], [-100], [3]]), paddle.nn.functional.softmax(x)
    loss = paddle.nn.functional.cross_entropy(x, labels, reduction="none")
    got = F.cross_entropy_with_softmax_bwd_w_downcast(labels, soft, probs)
    np.testing.assert_allclose(got.astype("float32"), paddle.grad(loss, x, probs)[0], atol=5e-3)

    table = paddle.ones([3, 1])
    F.embedding_grad_add_to_(T([[2, 0, 2]]), table, T([[[1.0], [2], [4]]]))
    assert table.ravel().tolist() == [3, 1, 6]


def test_masks_describe_what_attention_applies():
    q, k, v = (paddle.randn([1, length, 2, 2]) for length in (3, 8, 8))
    padded = attn_bias.BlockDiagonalCausalWithOffsetPaddedKeysMask.from_seqlens(
        [1, 2], 4, [3, 4], ints([2, 1])
    )
    seen = [[1, 1, 1, 0, 0, 0, 0, 0], [0, 0, 0, 0, 1, 1, 0, 0], [0, 0, 0, 0, 1, 1, 1, 0]]
    assert (padded.materialize([3, 8]) == 0).tolist() == seen
    expected = attention(q.numpy(), k.numpy(), v.numpy(), np.array(seen, bool))
    np.testing.assert_allclose(memory_efficient_attention(q, k, v, padded), expected, atol=1e-5)

    batches = [paddle.randn([2, 3, 1, 2]), paddle.randn([1, 2, 1, 2])]
    mask, joined = attn_bias.BlockDiagonalMask.from_tensor_list(batches)
    for x, y in zip(batches, mask.split(memory_efficient_attention(*[joined] * 3, mask))):
        np.testing.assert_allclose(y, attention(*[x.numpy()] * 3), atol=1e-5)


def test_log_sums_give_each_keys_share_of_attention():
    q, k, v = (paddle.randn([4, 2, 2]) for _ in range(3))
    sums = flash.flash_attn_varlen_func(q, k, v, ints([0, 4]), ints([0, 4]), 4, 4)[1]
    weights = special.softmax(np.einsum("qhd,khd->hqk", q.numpy(), k.numpy()) / 2**0.5, -1)
    shares = flash.calc_reduced_attention_scores(q[None], k[None], sums[None])
    np.testing.assert_allclose(shares[0, :, 0], weights.sum(1), atol=1e-5)


def test_masked_attention_writes_each_rows_own_position():
    random = np.random.default_rng(0)
    cache, x = random.normal(size=(2, 2, 1, 4, 2)), random.normal(size=(2, 4, 2))
    cache[:, 0, :, 1:] = cache[:, 1, :, 2:] = np.nan
    kept, steps = T(cache), [1, 2]
    y, _ = F.masked_multihead_attention(T(x).flatten(1), kept, sequence_lengths=ints(steps))
    for row, step in enumerate(steps):
        cache[:, row, 0, step] = x[row, 2:]
        k, v = cache[:, row : row + 1, :, : step + 1].swapaxes(2, 3)
        np.testing.assert_allclose(y[row], attention(x[None, None, row, :2], k, v).ravel())
    np.testing.assert_array_equal(kept, cache)
    with pytest.raises(ValueError, match="cache is full"):
        F.masked_multihead_attention(T(x).flatten(1), kept, sequence_lengths=ints([1, 4]))
    with pytest.raises(ValueError, match="compute_dtype must be one of"):
        F.masked_multihead_attention(T(x).flatten(1), kept, compute_dtype="half")


def test_paged_attention_mixes_prompts_and_steps():
    random = np.random.default_rng(0)
    x, angles = random.normal(size=(2, 5, 4, 2)), random.normal(size=(5, 1, 1))
    turned = (x[..., :3, :1] + 1j * x[..., :3, 1:]) * np.exp(1j * angles)
    q, k = np.split(np.concatenate([turned.real, turned.imag], -1), [2], 2)
    expected = attention(q, k, x[:, :, 3:], np.tril(np.ones((5, 5), bool))).reshape(2, 5, 4)
    caches = [paddle.full([6, 1, 2, 2], np.nan, "float64") for _ in range(2)]
    waves, tables = (
        T(np.stack([np.cos(angles), np.sin(angles)])[:, None]),
        ints([[4, 0, 2], [1, 5, -1]]),
    )

    def attend(tokens, *lengths):
        offsets = [None] * 4
        return F.block_multihead_attention(
            T(tokens).flatten(1), *caches, *map(ints, lengths), *offsets, tables, rope_emb=waves
        )[0]

    np.testing.assert_allclose(attend(x[0, :4], [4, 0], [0, 0], [4, 0]), expected[0, :4])
    mixed = attend(np.concatenate([x[0, 4:], x[1, :3]]), [0, 3], [4, 0], [1, 3])
    np.testing.assert_allclose(mixed, np.concatenate([expected[0, 4:], expected[1, :3]]))
    with pytest.raises(IndexError, match="each block"):
        attend(x[1, 4:], [0, 0], [0, 4], [0, 1])


def test_parts_of_matrices_and_shuffled_rows():
    layers, x = paddle.incubate.layers, paddle.arange(60).reshape([20, 3])
    assert layers.partial_concat([x, -x], -2)[0].tolist() == [1, 2, -1, -2]
    assert layers.partial_sum([x, x], 1, 1)[:2].tolist() == [[2], [8]]
    shuffled = layers.shuffle_batch(x).tolist()
    assert shuffled != x.tolist() and sorted(shuffled) == x.tolist()


@pytest.mark.parametrize("use_pad", [True, False])
def test_ranges_of_experts_add_up_to_the_whole_mixture(use_pad):
    x = T(np.random.default_rng(0).normal(size=(5, 3)), stop_gradient=False)
    weights = T(np.random.default_rng(1).random((5, 2)))
    chosen = T([[0, 1], [1, 0], [3, 0], [2, 3], [1, 3]], "int32")
    total = 0
    for start in (0, 2):
        y, kept, rows, _, counts, own = F.moe_gate_dispatch_partial_nosoftmaxtopk(
            x, weights, chosen, 2, 3, 4, use_pad, start, start + 2, False
        )
        sizes = T([3, 3]) if use_pad else own[start : start + 2]
        factors = paddle.repeat_interleave(T([start + 1.0, start + 2.0], "float64"), sizes)
        total = total + F.moe_combine(y * factors[:, None], kept, rows.T)
        assert counts.tolist() == [3, 3, 1, 3]
    scale = (weights.numpy() * (chosen.numpy() + 1)).sum(1, keepdims=True)
    np.testing.assert_allclose(total.numpy(), x.numpy() * scale)
    np.testing.assert_allclose(paddle.grad(total.sum(), x)[0].numpy(), np.tile(scale, 3))


@pytest.mark.parametrize(("reverse", "tokens"), [(False, [0, 1, 0, 1]), (True, [1, 2, 0, 1])])
def test_a_full_expert_drops_its_last_or_first_tokens(reverse, tokens):
    chosen = T([[0, 1], [0, 1], [0, 2]], "int32")
    _, kept, _, sources, _, own = F.moe_gate_dispatch_partial_nosoftmaxtopk(
        paddle.ones([3, 1]), paddle.ones([3, 2]), chosen, 2, 2, 4, False, 0, 2, reverse
    )
    assert (sources.tolist(), own.tolist(), kept.sum().item()) == (tokens, [2, 2, 0, 0], 4)


def test_the_gradient_ops_that_libraries_call():
    x, y, grad = np.random.default_rng(0).normal(size=(3, 2, 2))
    with paddle.no_grad():
        x_grad, y_grad = paddle._C_ops.matmul_grad(T(x), T(y), T(grad), False, True)
        halves, nothing = paddle._C_ops.swiglu_grad(T(np.hstack([x, y])), None, T(grad))
    np.testing.assert_allclose([x_grad.numpy(), y_grad.numpy()], [grad @ y, grad.T @ x])
    gate = special.expit(x)
    expected = np.hstack([grad * y * gate * (1 + x * (1 - gate)), grad * x * gate])
    np.testing.assert_allclose(halves.numpy(), expected)
    assert nothing is None
    rows = np.array([[1, 0], [1, 1]], "int32")
    x_grad, terms = paddle._C_ops.moe_combine_grad(T(x), T(y), T(rows), T(grad))
    np.testing.assert_allclose(x_grad.numpy(), np.einsum("tkr,tk,tf->rf", np.eye(2)[rows], y, grad))
    np.testing.assert_allclose(terms.sum(-1).numpy(), np.einsum("tkf,tf->tk", x[rows], grad))
