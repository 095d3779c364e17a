"""Small models that together use the op types of model files. It runs on PaddlePaddle too.

python model_zoo.py save FOLDER [NAME ...]    export each, with its inputs and its outputs
python model_zoo.py check FOLDER [NAME ...]   load each, and compare
"""

# ruff: noqa: E501, RUF005, SIM108
import sys
import traceback
from pathlib import Path

import numpy as np

import paddle as P
import paddle.nn.functional as F
from paddle import inference, nn
from paddle.vision import ops as V

random = np.random.default_rng(0)


def noise(*shape):
    return random.uniform(-1, 1, shape).astype("float32")


def boxes(*shape):
    corner = random.uniform(0, 4, (*shape, 2))
    return np.concatenate([corner, corner + random.uniform(1, 4, (*shape, 2))], -1).astype("f")


X, Y, IMAGE, VOLUME = noise(3, 4), noise(3, 4), noise(2, 4, 8, 6), noise(2, 2, 4, 6, 4)
SEQUENCE, IDS, COUNTS = noise(2, 5, 4), np.array([2, 0, 1]), np.array([2, 1], "int32")


class Model(nn.Layer):
    """A function of some layers and then of a list's tensors."""

    def __init__(self, function, *layers):
        super().__init__()
        self.function, self.layers = function, nn.LayerList(layers)

    def forward(self, inputs):
        return self.function(*self.layers, *inputs)


def each(*layers):
    return Model(lambda *args: [layer(args[-1]) for layer in args[:-1]], *layers)


def called(module, names, *args):
    return [getattr(module, name)(*args) for name in names.split()]


def assigned(x, y):
    x = x + 0
    x[:, 1:3] = 2.0
    x[0] = y[1]
    x[1:, ::2] = y[1:, :2]
    return x


def masked(x, ids):
    y = x + 0
    y[y > 0.5] = 0.0
    return y, x[x > 0], x[ids], x[:, ids], x[ids, ids], x[x[:, 0] > -2]


def branching(x):
    if x.sum() > 0:
        y = x * 2
    else:
        y = x - 1
    count = P.zeros([], "int64")
    while y.abs().sum() < 100:
        y, count = y * 2, count + 1
    return y, count


def filled_slices(x):
    """Two of the slices are empty, and one only for this input."""
    y = x * 2
    y[:, 0:-4] = 1.0
    y[x.shape[0] // 100 * 100 + 50 :] = 5.0
    y[1:, 2] = x[0, :1]
    y[0, None, ::-2] = x[1:2, :2]
    y[:, :1] = x[:, 3:]
    return y


def by_length(x):
    total = P.zeros_like(x[0])
    for at in range(P.shape(x)[0]):
        total = total + x[at]
    return total


def decoding(cell, head, x):
    state, steps, at = P.zeros([P.shape(x)[0], 4]), [], P.zeros([], "int64")
    while at < P.shape(x)[1]:
        state, _ = cell(x[:, at], state)
        steps.append(head(state))
        at += 1
    return P.stack(steps, 1), steps[-1]


def sizes(x):
    n, c, h, w = (P.shape(x)[axis] for axis in range(4))
    return (
        x.reshape([n, c, h * w]), x.reshape([n, -1, w // 2]), P.arange(h), P.zeros([n, 2]),
        x[:, :, : h - 1], P.shape(x), x.mean([2, 3]) * h.astype("float32"), P.tile(x[:1], [n, 1, 1, 1]),
        F.interpolate(x[:, :, ::2], P.shape(x)[2:], mode="bilinear"), P.numel(x),
        P.expand(x[:1], [n, -1, -1, -1]), P.full([h], 2.0), P.linspace(0, 1, 5) + x.sum(),
    )  # fmt: skip


def recurrent(layer, x, *lengths):
    y, state = layer(x, None, *lengths)
    return y, *(state if isinstance(state, tuple | list) else [state])


# By name: what makes the model, and its inputs. The first size of each is declared unknown.
# fmt: off
ZOO = {
    "unary": (lambda: Model(lambda x: called(P, """abs acos asin atan asinh atanh ceil cos cosh erf
        erfinv exp expm1 floor log1p reciprocal round sign sin sinh square tan tanh trunc neg isnan
        isinf isfinite assign zeros_like ones_like stanh""", x)), X),
    "positive": (lambda: Model(lambda x: called(P, "log log2 log10 sqrt rsqrt acosh lgamma digamma",
        x + 3)), X),
    "activations": (lambda: Model(lambda x: called(F, """relu relu6 silu swish sigmoid softsign
        log_sigmoid tanhshrink hardswish hardsigmoid mish gelu elu selu leaky_relu hardshrink
        softshrink softplus hardtanh thresholded_relu softmax log_softmax glu normalize""", x * 4)
        + [F.gelu(x, True), F.celu(x, 2.0), F.hardsigmoid(x, 0.2, 0.4), F.leaky_relu(x, 0.3)]), X),
    "binary": (lambda: Model(lambda x, y: called(P, """add subtract multiply divide maximum minimum
        fmax fmin atan2 equal not_equal less_than less_equal greater_than greater_equal remainder""",
        x, y) + [x.abs() ** y, x**2, 2 - x, 3 / x, x * 2 + 1, P.lerp(x, y, 0.3)]), X, Y),
    "logic": (lambda: Model(lambda x, y: called(P, """logical_and logical_or logical_xor bitwise_and
        bitwise_or bitwise_xor""", x > 0, y > 0) + [P.logical_not(x > 0), ~(x > 0), P.where(x > y, x, y),
        P.all(x > 0, 1), P.any(x > 0), P.clip(x, -0.5, 0.2), P.clip(x, min=0.0),
        P.scale(x, 2.0, 1.0, False), x.astype("int32"), P.masked_fill(x, y > 0, 3.0)]), X, Y),
    "integers": (lambda: Model(lambda i: [i // 2, i % 2, i * 3 - 1, F.one_hot(i, 4), P.flip(i, 0),
        F.sequence_mask(i, 4), P.unique(i // 2)]), IDS),
    "reductions": (lambda: Model(lambda x: called(P, """sum mean max min prod amax amin logsumexp
        argmax argmin cumsum var std""", x, 1) + called(P, "sum mean max argmax cumsum", x)
        + [P.sum(x, 0, keepdim=True), P.cumprod(x, 1), P.linalg.norm(x, 2, 1), P.linalg.norm(x),
        P.add_n([x, x])]), X),
    "sorting": (lambda: Model(lambda x: [*P.topk(x, 2), P.sort(x, 0), P.argsort(x, 1, True),
        P.nonzero(x > 0), P.masked_select(x, x > 0), P.searchsorted(P.sort(x), x)]), X),
    "shapes": (lambda: Model(lambda x: [x.reshape([0, -1]), x.transpose([0, 2, 3, 1]), x.flatten(1, 2),
        x.unsqueeze([0, 2]), x[:, :1].squeeze(1), P.concat([x, x], 1), P.stack([x, x], -1),
        *P.split(x, 2, 1), *P.split(x, [1, -1], 2), *P.unstack(x, 1)[:1], *P.unbind(x, 1)[:1],
        P.tile(x, [1, 2, 1, 1]), P.roll(x, 2, 2), P.flip(x, [1, 3]), P.tril(x), P.triu(x, 1),
        P.expand_as(x[:, :1], x), P.repeat_interleave(x, 2, 1), x[:, 1], x[..., ::2], x[:, None, -2:],
        x[:, ::-1], x[-1]]), IMAGE),
    "sizes": (lambda: Model(sizes), IMAGE),
    "gathering": (lambda: Model(lambda x, i: [P.gather(x, i, 1), P.index_select(x, i), P.gather_nd(x,
        P.stack([i, i], 1)), P.take_along_axis(x, i[:, None], 1), P.index_sample(x, i[:, None]),
        P.scatter(x, i, x * 2), P.scatter_nd_add(x, i[:, None], x), P.put_along_axis(x, i[:, None], 5.0, 1),
        *P.meshgrid(i, i), P.eye(4) + x.sum(), P.diag(x[0]), P.index_put(x, (i, i), x[:, 0])]), X, IDS),
    "assigned": (lambda: Model(assigned), X, Y),
    "masked": (lambda: Model(masked), X, IDS),
    "products": (lambda: Model(lambda x: [P.matmul(x, x, transpose_y=True), P.bmm(x, x.transpose([0, 2, 1])),
        P.einsum("bij,bkj->bik", x, x), P.dot(x[0], x[1]), P.mv(x[0], x[0, 0]),
        P.addmm(x[0], x[0], x[0, :4], 0.5, 2.0), P.inverse(x[:, :4] + 3 * P.eye(4))]), SEQUENCE),
    "convolutions": (lambda: each(nn.Conv2D(4, 6, 3, 2, 1), nn.Conv2D(4, 4, 3, groups=4, padding="SAME"),
        nn.Conv2D(4, 2, 2, 2, [1, 0, 2, 1], 2, 2), nn.Conv2D(8 - 2, 2, 1, data_format="NHWC"),
        nn.Conv2DTranspose(4, 2, 3, 2, 1, 1), nn.Conv2DTranspose(4, 4, 2, 2, groups=4)), IMAGE),
    "other_ranks": (lambda: Model(lambda a, b, c, d, x, v: [a(x), b(x), c(v), d(v), F.max_pool1d(x, 2),
        F.avg_pool3d(v, 2), F.max_pool3d(v, 2), F.interpolate(v, scale_factor=2, mode="trilinear", data_format="NCDHW"),
        F.interpolate(x, [7], mode="linear", data_format="NCW")], nn.Conv1D(5, 2, 3, padding=1),
        nn.Conv1DTranspose(5, 2, 2, 2), nn.Conv3D(2, 3, 3), nn.Conv3DTranspose(2, 3, 2)), SEQUENCE, VOLUME),
    "pools": (lambda: each(nn.MaxPool2D(3, 2, 1), nn.MaxPool2D(3, 2, ceil_mode=True), nn.AvgPool2D(3, 2, 1),
        nn.AvgPool2D(3, 1, 1, exclusive=False), nn.MaxPool2D(2, 2, "SAME"), nn.AdaptiveAvgPool2D(1),
        nn.AdaptiveAvgPool2D([3, 4]), nn.AdaptiveMaxPool2D(2)), IMAGE),
    "norms": (lambda: each(nn.BatchNorm2D(4), nn.BatchNorm2D(6, data_format="NHWC"), nn.LayerNorm([8, 6]),
        nn.GroupNorm(2, 4), nn.InstanceNorm2D(4), nn.PReLU(4), nn.PReLU(), nn.Dropout(0.3),
        nn.Dropout(0.3, mode="downscale_in_infer"), nn.Maxout(2), nn.LocalResponseNorm(3)), IMAGE),
    "resizing": (lambda: each(nn.Upsample(scale_factor=2), nn.Upsample([5, 9]), nn.Upsample([5, 9], mode="bilinear"),
        nn.Upsample(scale_factor=1.5, mode="bilinear", align_corners=True), nn.Upsample([11, 4], mode="bilinear",
        align_mode=1), nn.Upsample(scale_factor=2, mode="bicubic"), nn.PixelShuffle(2), nn.PixelUnshuffle(2),
        nn.ChannelShuffle(2), nn.Unfold(3, paddings=1)), IMAGE),
    "padding": (lambda: Model(lambda x: [F.pad(x, [1, 2, 0, 1], mode) for mode in ("constant", "reflect",
        "replicate", "circular")] + [F.pad(x, [0, 0, 1, 0, 0, 2, 1, 1], value=2.0)]), IMAGE),
    "warping": (lambda: Model(lambda x, g, t: [F.grid_sample(x, g), F.grid_sample(x, g, "nearest", "border", False),
        F.affine_grid(t, [2, 1, 3, 4]), F.temporal_shift(x, 2)]), IMAGE, noise(2, 3, 5, 2), noise(2, 2, 3)),
    "text": (lambda: Model(lambda a, b, c, i: c(b(a(i.reshape([1, -1])))), nn.Embedding(5, 8, 0),
        nn.TransformerEncoderLayer(8, 2, 16, activation="gelu"), nn.Linear(8, 3)), IDS),
    "transformer": (lambda: Model(lambda net, x: net(x, x * 2, tgt_mask=P.triu(P.full([5, 5], -1e9), 1)),
        nn.Transformer(4, 2, 1, 1, 8)), SEQUENCE),
    "lstm": (lambda: Model(recurrent, nn.LSTM(4, 3, 2, "bidirect")), SEQUENCE),
    "gru": (lambda: Model(recurrent, nn.GRU(4, 3, direction="bidirect")), SEQUENCE, np.array([5, 3])),
    "simple_rnn": (lambda: Model(recurrent, nn.SimpleRNN(4, 3, time_major=True)), SEQUENCE),
    "filled slices": (lambda: Model(filled_slices), X),
    "branching": (lambda: Model(branching), X),
    "by_length": (lambda: Model(by_length), X),
    "decoding": (lambda: Model(decoding, nn.GRUCell(4, 4), nn.Linear(4, 3)), SEQUENCE),
    "statistics": (lambda: Model(lambda x: [P.median(x, 1), *P.cummax(x, 1), P.diff(x)]), IMAGE),
    "regions": (lambda: Model(lambda x, b, n: [V.roi_align(x, b, n, 2, 0.5), V.roi_pool(x, b, n, 2),
        V.psroi_pool(P.concat([x, -x], 1), b, n, 2)]), IMAGE, boxes(3), COUNTS),
    "anchors": (lambda: Model(lambda x, b: [*V.prior_box(x, P.tile(x, [1, 1, 4, 4]), [4.0], [8.0], [2.0], flip=True),
        V.box_coder(b, [0.1, 0.1, 0.2, 0.2], b), V.box_coder(b, b, b[None] / 9, "decode_center_size")]), IMAGE, boxes(3)),
    "yolo": (lambda: Model(lambda x, size: V.yolo_box(x, size, [3, 4, 6, 5], 2, 0.4, 8)),
        noise(2, 14, 4, 4), np.array([[32, 32], [40, 24]], "int32")),
    "deformable": (lambda: Model(lambda conv, x, o, m: [conv(x, o), conv(x, o, m)],
        V.DeformConv2D(4, 2, 3, padding=1)), IMAGE, noise(2, 18, 8, 6), noise(2, 9, 8, 6)),
    "nms": (lambda: Model(lambda b, s: [V.nms(b), V.nms(b, 0.2, s)]), boxes(9), noise(9)),
    "matrix_nms": (lambda: Model(lambda b, s: V.matrix_nms(b, s, 0.1, 0.1, 6, 8, return_index=True)),
        boxes(2, 9), noise(2, 3, 9)),
    "proposals": (lambda: Model(lambda s, d, size, a: V.generate_proposals(s, d, size, a, P.ones_like(a), 20, 6,
        return_rois_num=True)), noise(2, 2, 3, 3), noise(2, 8, 3, 3), np.full((2, 2), 8, "f"), boxes(3, 3, 2)),
    "levels": (lambda: Model(lambda b, n: V.distribute_fpn_proposals(b, 2, 3, 2, 1, rois_num=n)), boxes(3), COUNTS),
}
FAMILIES = """alexnet densenet121 googlenet inception_v3 LeNet mobilenet_v1 mobilenet_v2 mobilenet_v3_small
    resnet18 resnext50_32x4d shufflenet_v2_swish squeezenet1_1 vgg11""".split()
# fmt: on


# Functions whose results hang on how sizes are written: the declared shape, and shapes to run.
SIZE_CASES = {
    "fraction": (lambda x: x[: int(x.shape[0] * 0.7)], [None], [(10,), (90,)]),
    "quotient": (lambda x: x[: int(x.shape[0] / 49 * 49)], [None], [(1,), (49,)]),
    "numpy": (lambda x: x.reshape([np.int32(1) * x.shape[0] * np.prod(x.shape[1:])]), [None, 2], [(3, 2)]),
    "empty": (lambda x: x.reshape([x.shape[0], x.shape[1], 2, 2]), [None, None, 4], [(2, 3, 4), (0, 3, 4)]),
    "same size": (lambda x: F.interpolate(x, scale_factor=1.1, mode="bilinear"), [1, 1, None, 4], [(1, 1, 10, 4)]),
    "two scales": (lambda x: F.interpolate(x, scale_factor=[2, 1.5]), [1, 1, None, None], [(1, 1, 3, 5)]),
}  # fmt: skip


def build(name):
    """The model in evaluation mode, and its inputs."""
    P.seed(0)
    if name in FAMILIES:
        shape = {"LeNet": (1, 28, 28), "inception_v3": (3, 299, 299)}.get(name, (3, 224, 224))
        model, inputs = getattr(P.vision.models, name)(num_classes=5), [noise(1, *shape)]
    else:
        model, inputs = ZOO[name][0](), ZOO[name][1:]
        for value in model.state_dict().values():
            value.set_value(value.numpy() + np.abs(noise(*value.shape)) / 4)
    model.eval()
    return model, inputs


def flat(result):
    if isinstance(result, list | tuple):
        return [array for part in result for array in flat(part)]
    return [result.numpy()]


def save(folder, name):
    model, inputs = build(name)
    specs = [
        P.static.InputSpec([None, *x.shape[1:]], str(x.dtype), f"x{at}")
        for at, x in enumerate(inputs)
    ]
    arguments = [*map(P.to_tensor, inputs)]
    if name in ZOO:
        arguments, specs = [arguments], [specs]
    np.savez(Path(folder, name), *inputs, *flat(model(*arguments)))
    P.jit.save(model, str(Path(folder, name)), specs)


def check(folder, name):
    stem = Path(folder, name)
    program = next(p for p in (f"{stem}.json", f"{stem}.pdmodel") if Path(p).exists())
    config = inference.Config(program, f"{stem}.pdiparams")
    config.disable_glog_info()
    config.disable_mkldnn()
    predictor, arrays = inference.create_predictor(config), [*np.load(f"{stem}.npz").values()]
    count = len(predictor.get_input_names())
    for at in range(count):
        predictor.get_input_handle(f"x{at}").copy_from_cpu(arrays[at])
    predictor.run()
    routes = [[predictor.get_output_handle(n).copy_to_cpu() for n in predictor.get_output_names()]]
    if program.endswith(".json"):
        routes.append(flat(P.jit.load(str(stem))(*map(P.to_tensor, arrays[:count]))))
    for outputs in routes:
        for at, (got, want) in enumerate(zip(outputs, arrays[count:], strict=True)):
            slack = 1e-4 * np.abs(want.astype("d")).max(initial=0)
            np.testing.assert_allclose(got, want, 1e-4, slack, err_msg=f"output {at}", strict=True)


if __name__ == "__main__":
    step, folder, *names = sys.argv[1:]
    failed = []
    for name in names or ZOO:
        try:
            {"save": save, "check": check}[step](folder, name)
        except Exception:
            failed.append(name)
            print(f"FAILED {name}: {traceback.format_exc(-2)[-900:]}", flush=True)
    sys.exit(f"failed: {failed}" if failed else 0)
