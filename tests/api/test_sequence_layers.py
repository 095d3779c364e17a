"""Recurrent layers, transformers and beam search, and what losses and resizing refuse."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import log_softmax, softmax

import paddle
import paddle.nn.functional as F
from paddle import nn


@pytest.fixture(autouse=True)
def seeded():
    paddle.seed(0)


@pytest.mark.parametrize("kind", [nn.SimpleRNN, nn.GRU, nn.LSTM])
def test_stacked_layers_agree_with_their_cells_step_by_step(kind):
    net, x, lengths = kind(3, 4, 2, "bidirect"), paddle.randn([2, 5, 3]), paddle.to_tensor([5, 2])
    y, _ = net(x, sequence_length=lengths)
    for layer in net:
        x, _ = layer(x, sequence_length=lengths)
    x[1, 2:] = 0
    assert_allclose(y.numpy(), x.numpy(), atol=1e-6)


def test_recurrent_weights_have_two_keys():
    state = nn.LSTM(2, 3, direction="bidirect").state_dict()
    assert len(state) == 16
    assert state["weight_hh_l0_reverse"] is state["0.cell_bw.weight_hh"]


def test_attention_matches_numpy():
    layer, x = nn.MultiHeadAttention(4, 2, need_weights=True), paddle.randn([1, 3, 4])
    q, k, v = (p(x).numpy().reshape(3, 2, 2).swapaxes(0, 1) for p in list(layer.children())[:3])
    weights = softmax(np.where(np.tri(3), q @ k.mT / 2**0.5, -np.inf), -1)
    want = (weights @ v).swapaxes(0, 1).reshape(1, 3, 4) @ layer.out_proj.weight.numpy()
    mask = paddle.to_tensor(np.tri(3, dtype=bool))
    assert_allclose(layer(x, attn_mask=mask)[1].numpy()[0], weights, atol=1e-6)
    layer.need_weights = False
    assert_allclose(layer(x, attn_mask=mask).numpy(), want, atol=1e-5)


@pytest.mark.parametrize("before", [False, True])
def test_cached_decoding_equals_masked_decoding(before):
    net = nn.Transformer(4, 2, 1, 2, 8, normalize_before=before).eval()
    source, target = paddle.randn([2, 5, 4]), paddle.randn([2, 3, 4])
    whole = net(source, target, tgt_mask=net.generate_square_subsequent_mask(3))
    memory = net.encoder(source)
    cache = net.decoder.gen_cache(memory)
    for t in range(3):
        y, cache = net.decoder(target[:, t : t + 1], memory, cache=cache)
        assert_allclose(y[:, 0].numpy(), whole[:, t].numpy(), atol=1e-4)


def test_a_wide_beam_finds_the_likeliest_sequence():
    table = log_softmax(np.random.default_rng(0).normal(size=(3, 3)), 1).astype("float32")
    decoder = nn.BeamSearchDecoder(lambda ids, s: (paddle.to_tensor(table)[ids], s), 0, -1, 9)
    ids, _ = nn.dynamic_decode(decoder, paddle.zeros([1, 1]), max_step_num=2)
    best = max(itertools.product(range(3), repeat=3), key=lambda p: table[(0, *p[:2]), p].sum())
    assert ids[0, :, 0].tolist() == list(best)


def test_adaptive_softmax_is_a_distribution_and_trains_its_clusters():
    layer, x = nn.AdaptiveLogSoftmaxWithLoss(8, 6, [2, 4], div_value=2), paddle.randn([3, 8])
    scores, (picked, loss) = layer.log_prob(x).numpy(), layer(x, paddle.to_tensor([0, 3, 5]))
    assert_allclose(np.exp(scores).sum(1), 1, atol=1e-5)
    assert_allclose(picked.numpy(), scores[range(3), [0, 3, 5]], atol=1e-5)
    loss.backward()
    assert [p.grad is not None for p in layer.parameters()] == [True] * 5


ones, T = paddle.ones, paddle.to_tensor


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: F.interpolate(ones([1, 1, 2, 2]), [0, 2]), "must be positive"),
        (lambda: F.interpolate(ones([1, 1, 2]), 3, mode="bilinear"), "needs 4 axes"),
        (lambda: F.fold(ones([1, 4, 3]), 3, 2), "needs patches"),
        (lambda: F.binary_cross_entropy(T([2.0]), T([1.0])), "from 0 to 1"),
        (lambda: F.nll_loss(ones([1, 3]), T([-1])), "from 0 to 2, got -1"),
        (lambda: F.ctc_loss(ones([2, 1, 3]), T([[1]]), T([3]), T([1])), "input_lengths"),
        (lambda: F.rnnt_loss(ones([1, 2, 2, 3]), T([[3]]), T([2]), T([1])), "labels must be"),
        (lambda: nn.GRU(2, 3)(ones([1, 2, 2]), ones([1, 2, 3])), "initial states"),
        (lambda: nn.MSELoss("average"), "reduction"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
