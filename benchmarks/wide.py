"""Ops that real models use, at their real sizes: the rows for `compare.py --wide`.

One slow op spoils a model, so the worst row matters more than the mean. A name that ends in
`+grad` times the forward and the backward pass together.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import workloads
from workloads import IS_TORCH, F, Step, backward, cast, forward, fw, nn, normal, serve, tensor

ROWS: dict[str, Callable[[], Step]] = {}
Shape = tuple[int, ...]


def row(name: str, op: Any, *operands: Any, torch: Any = None, dtype: str = "float32") -> None:
    """An operand is a shape, or a function that makes the tensor. `torch` is PyTorch's spelling."""
    learns = name.endswith("+grad")

    def make(operand: Any) -> Any:
        if callable(operand):
            return operand()
        x = cast(normal(*operand), dtype)
        x.requires_grad = learns
        return x

    function = torch if IS_TORCH and torch else op
    ROWS[name] = lambda: (backward if learns else forward)(function, *map(make, operands))


def both(name: str, *arguments: Any, **options: Any) -> None:
    row(name, *arguments, **options)
    row(f"{name}+grad", *arguments, **options)


def integers(high: int, *shape: int) -> Callable[[], Any]:
    return lambda: tensor(workloads.rng.integers(0, high, shape))


def uniform(low: float, high: float, *shape: int) -> Callable[[], Any]:
    return lambda: tensor(workloads.rng.uniform(low, high, shape).astype("float32"))


def conv(rank: int = 2, **options: Any) -> Callable[[Any, Any], Any]:
    return lambda x, w: getattr(F, f"conv{rank}d")(x, w, **options)


def resize(mode: str, **options: Any) -> Callable[[Any], Any]:
    return lambda x: F.interpolate(x, mode=mode, **options)


def attention(q: Any, k: Any, v: Any, mask: Any = None) -> Any:
    if not IS_TORCH:
        return F.scaled_dot_product_attention(q, k, v, mask)
    heads_first = (t.transpose(1, 2) for t in (q, k, v))
    return F.scaled_dot_product_attention(*heads_first, mask, enable_gqa=True).transpose(1, 2)


def laid_out(x: Any) -> Any:
    return x.contiguous()


def permute(x: Any, *axes: int) -> Any:
    return laid_out(x.permute(*axes))


def recurrent(kind: str, width: int, **options: Any) -> Callable[[], Step]:
    def build() -> Step:
        both_ways = {"bidirectional": True} if IS_TORCH else {"direction": "bidirect"}
        order = {"batch_first": True} if IS_TORCH else {}
        layer = getattr(nn, kind)(width, width, **both_ways, **order, **options)
        for weight in layer.parameters():
            count = int(np.prod(weight.shape))
            value = (np.cos(np.arange(count)) / width).astype("float32").reshape(weight.shape)
            weight.data.copy_(tensor(value)) if IS_TORCH else weight.set_value(value)
        return backward(lambda x: layer(x)[0], normal(32, 80, width, grad=True))

    return build


def embedding(table: Any, ids: Any) -> Any:
    return F.embedding(ids, table)


def rotary(x: Any, cos: Any, sin: Any) -> Any:
    half = x.shape[-1] // 2
    return x * cos + fw.concat([-x[..., half:], x[..., :half]], -1) * sin


def ctc(scores: Any, labels: Any) -> Any:
    lengths = tensor(np.full(32, 80)), tensor(np.full(32, 25))
    if IS_TORCH:
        return F.ctc_loss(F.log_softmax(scores, -1), labels + 1, *lengths, reduction="none")
    return F.ctc_loss(scores, cast(labels + 1, "int32"), *lengths, reduction="none")


def declare() -> None:
    image, tokens = (2, 64, 80, 80), (8, 256, 768)

    both("conv/1x1", conv(), (2, 256, 40, 40), (512, 256, 1, 1))
    both("conv/3x3-stride2", conv(stride=2, padding=1), image, (128, 64, 3, 3))
    both("conv/3x3-dilated", conv(padding=6, dilation=6), (2, 128, 32, 32), (128, 128, 3, 3))
    both("conv/3x3-32-groups", conv(padding=1, groups=32), (2, 256, 28, 28), (256, 8, 3, 3))
    both("conv/7x7-depthwise", conv(padding=3, groups=96), (2, 96, 56, 56), (96, 1, 7, 7))
    both("conv/9x9", conv(padding=4), (1, 64, 48, 48), (64, 64, 9, 9))
    both("conv/patches", conv(stride=16), (4, 3, 224, 224), (768, 3, 16, 16))
    both("conv/1d", conv(1, padding=3), (2, 128, 2000), (128, 128, 7))
    both("conv/3d", conv(3, padding=1), (1, 32, 16, 28, 28), (64, 32, 3, 3, 3))
    transposed = getattr(F, "conv_transpose2d" if IS_TORCH else "conv2d_transpose")
    both("conv/transposed", lambda x, w: transposed(x, w, None, 2, 1), image, (64, 32, 4, 4))

    both("image/max-pool", lambda x: F.max_pool2d(x, 5, 1, 2), image)
    both("image/avg-pool", lambda x: F.avg_pool2d(x, 2, 2), image)
    both("image/adaptive-pool", lambda x: F.adaptive_avg_pool2d(x, 6), image)
    both("image/nearest", resize("nearest", scale_factor=2), image)
    both("image/bilinear", resize("bilinear", size=[200, 200]), image)
    row("image/bicubic", resize("bicubic", size=[384, 384]), (2, 3, 700, 900))
    both("image/grid-sample", F.grid_sample, (8, 32, 80, 80), uniform(-1, 1, 8, 300, 12, 2),
         torch=lambda x, grid: F.grid_sample(x, grid, align_corners=True))  # fmt: skip
    both("image/reflect-pad", lambda x: F.pad(x, [3, 3, 3, 3], mode="reflect"), image)
    both("image/pixel-shuffle", lambda x: F.pixel_shuffle(x, 2), image)
    both("image/unfold", lambda x: F.unfold(x, 3), (2, 32, 56, 56))
    row("image/to-tokens", lambda x: permute(x.flatten(2), 0, 2, 1), image)

    both("norm/layer", lambda x, w, b: F.layer_norm(x, [768], w, b), tokens, (768,), (768,))
    both("norm/instance", F.instance_norm, image)
    both("norm/group", lambda x: F.group_norm(x, 32), image)
    both("norm/l2", lambda x: F.normalize(x, 2, -1), tokens)
    both("norm/log-softmax", lambda x: F.log_softmax(x, -1), (640, 6625))
    both("norm/softmax-channels", lambda x: F.softmax(x, 1), (2, 19, 256, 256))

    both(
        "tokens/attention-masked",
        attention,
        *[(4, 256, 12, 64)] * 3,
        uniform(-2, 0, 4, 1, 256, 256),
    )
    row("tokens/attention-decoding", attention, (1, 1, 16, 128), *[(1, 2048, 2, 128)] * 2)
    both("tokens/small-products", fw.matmul, (256, 3, 49, 32), (256, 3, 32, 49))
    row("tokens/one-row-product", fw.matmul, (1, 1024), (1024, 8192))
    row("tokens/eight-row-product", fw.matmul, (8, 1024), (1024, 8192))
    both("tokens/einsum", lambda a, b: fw.einsum("bqc,bchw->bqhw", a, b), (2, 100, 64), image)
    both("tokens/embedding", embedding, (30000, 256), integers(30000, 32, 128))
    both("tokens/rotary", rotary, (4, 512, 16, 64), (512, 1, 64), (512, 1, 64))
    both("tokens/gelu", F.gelu, tokens)
    both("tokens/mish", F.mish, tokens)
    row("tokens/roll", lambda x: fw.roll(x, (-3, -3), (1, 2)), (8, 56, 56, 96))
    row("tokens/top-of-vocabulary", lambda x: fw.topk(x, 50)[0], (4, 100000))
    ROWS["tokens/lstm+grad"] = recurrent("LSTM", 128)
    ROWS["tokens/gru+grad"] = recurrent("GRU", 128)

    row("loss/cross-entropy+grad", F.cross_entropy, (512, 30000), integers(30000, 512))
    row("loss/binary+grad", F.binary_cross_entropy_with_logits, (8400, 80), uniform(0, 1, 8400, 80))
    row("loss/ctc+grad", ctc, (80, 32, 500), integers(499, 32, 25))

    row(
        "index/add-rows",
        lambda x, i, v: fw.index_add(x, i, 0, v),
        (20000, 64),
        integers(20000, 100000),
        (100000, 64),
        torch=lambda x, i, v: x.index_add(0, i, v),
    )
    both("index/pairs", lambda x, i, j: x[i, j], (512, 512, 16), *[integers(512, 50000)] * 2)
    both(
        "index/masked-fill", lambda x, i: x.masked_fill(i > 0, -9.0), tokens, integers(2, 8, 256, 1)
    )
    row("index/nonzero", lambda x: fw.nonzero(x > 2), (2000, 2000))
    row("index/one-hot", lambda i: F.one_hot(i, 81), integers(81, 8, 8400))
    row("index/unique", fw.unique, integers(5000, 500000))
    row("index/repeat", lambda x: laid_out(fw.repeat_interleave(x, 4, 2)), (1, 2048, 4, 128))
    row("index/tile", lambda x: fw.tile(x, (1, 50, 1)), (8, 100, 256))
    row("index/flip", lambda x: fw.flip(x, [3]), image)
    row("index/stack", lambda *xs: fw.stack(xs, -1), *[(8, 8400, 20)] * 4)

    for dtype in ("bfloat16", "float16", "float64"):
        both(f"{dtype}/product", fw.matmul, (256, 768), (768, 768), dtype=dtype)
        row(f"{dtype}/one-row-product", fw.matmul, (1, 1024), (1024, 8192), dtype=dtype)
        row(f"{dtype}/conv", conv(padding=1), (1, 64, 40, 40), (64, 64, 3, 3), dtype=dtype)
        row(f"{dtype}/attention", attention, *[(2, 256, 8, 64)] * 3, dtype=dtype)
        row(f"{dtype}/layer-norm", lambda x: F.layer_norm(x, [768]), tokens, dtype=dtype)

    row("science/rfft", lambda x: fw.fft.rfft(x).abs(), (2000, 512))
    both("science/powers", lambda x: (x.abs() + 1) ** 1.7, (1000, 1000))
    both("science/distances", fw.cdist, (1000, 64), (1500, 64))
    row(
        "science/solve",
        lambda a, b: fw.linalg.solve(a + 20 * fw.eye(8), b),
        (4000, 8, 8),
        (4000, 8, 2),
    )


if __name__ == "__main__":
    declare()
    serve(ROWS)
