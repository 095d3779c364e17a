"""Launches, waits and peak memory of steps and ops on the real CuPy, without a card.

Nothing is timed but Python's share: no kernel runs. With --check, a row over its limit fails.
"""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import counting_driver
from scaling import Bert

import paddle
from paddle import nn
from paddle.nn import functional as F

MB = 1 << 20
BATCH, TOKENS = 32, 128


class Row(NamedTuple):
    name: str
    call: Callable[[], Any]
    launches: float = float("inf")  # the limits
    waits: float = 0
    megabytes: float = float("inf")


class Recurrent(nn.Layer):
    def __init__(self) -> None:
        super().__init__()
        self.lstm, self.head = nn.LSTM(256, 256, 2), nn.Linear(256, 2)

    def forward(self, x: Any) -> Any:
        return self.head(self.lstm(x)[0][:, -1])


def steps(name: str, model: nn.Layer, x: Any, kind: Any, most: float) -> Iterator[Row]:
    labels = paddle.zeros([BATCH], "int64")
    optimizer = kind(1e-3, parameters=model.parameters(), grad_clip=nn.ClipGradByGlobalNorm(1.0))

    def step(x: Any, labels: Any) -> Any:
        loss = F.cross_entropy(model(x), labels)
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        return loss

    compiled = paddle.jit.to_static(step, full_graph=True)
    yield Row(f"{name}, eager", lambda: step(x, labels), waits=float("inf"))
    yield Row(f"{name}, compiled", lambda: compiled(x, labels), most)


def models() -> Iterator[Row]:
    momentum, adam = paddle.optimizer.Momentum, paddle.optimizer.AdamW
    images, ids = paddle.empty([BATCH, 3, 224, 224]), paddle.zeros([BATCH, TOKENS], "int64")
    yield from steps("ResNet-50", paddle.vision.models.resnet50(), images, momentum, 700)
    yield from steps("BERT-base", Bert(12), ids, adam, 700)
    yield from steps("LSTM", Recurrent(), paddle.empty([BATCH, TOKENS, 256]), adam, float("inf"))


def attention() -> Iterator[Row]:
    xs = [paddle.empty([1, 8192, 32, 128], "bfloat16").requires_grad_() for _ in range(3)]

    def call(dropout: float) -> Any:
        return paddle.grad(F.scaled_dot_product_attention(*xs, None, dropout, True).sum(), xs)

    yield Row("Attention with its gradient", lambda: call(0), megabytes=2048)
    yield Row("The same with dropout", lambda: call(0.1), megabytes=2048)


def ops() -> Iterator[Row]:
    x, volume = paddle.empty([64, 64, 56, 56]), paddle.empty([2, 8, 30, 30, 30], "float16")
    weight, table = paddle.empty([64, 1, 3, 3]), paddle.empty([1 << 14, 1024])
    index = paddle.to_tensor([3])
    in_one_launch = {
        "max_pool2d, 13x13": lambda: F.max_pool2d(x, 13, 1, 6),
        "max_pool3d with its mask": lambda: F.max_pool3d(volume, 3, 2, 1, return_mask=True),
        "avg_pool2d": lambda: F.avg_pool2d(x, 3, 2, 1, ceil_mode=True),
        "lp_pool2d": lambda: F.lp_pool2d(x, 2, 3),
        "adaptive_avg_pool2d, global": lambda: F.adaptive_avg_pool2d(x, 1),
        "adaptive_avg_pool3d": lambda: F.adaptive_avg_pool3d(volume, 7),
        "adaptive_max_pool2d": lambda: F.adaptive_max_pool2d(x, 5, return_mask=True),
        "fractional_max_pool2d": lambda: F.fractional_max_pool2d(x, 30, random_u=0.3),
        "interpolate, bicubic": lambda: F.interpolate(x, [90, 70], mode="bicubic"),
        "conv2d, depthwise": lambda: F.conv2d(x, weight, groups=64),
        "searchsorted, 16,384 rows": lambda: paddle.searchsorted(table, table),
        "softmax": lambda: F.softmax(table),
        "matmul, batches of bfloat16": lambda: narrow @ narrow,
        "add": lambda: index + index,
    }
    narrow = x.astype("bfloat16")
    yield from (Row(name, call, 1) for name, call in in_one_launch.items())
    yield Row("x[index] = 1", lambda: table.__setitem__(index, 1), waits=float("inf"), megabytes=1)


def measure(row: Row, with_kernels: bool) -> bool:
    """Print the row, and say whether it keeps its limits."""
    cuda, counts = paddle.device.cuda, counting_driver.counts
    for _ in range(2):
        row.call()
    counts.clear()
    counting_driver.kernels.clear()
    cuda.reset_max_memory_allocated()
    before, start = cuda.memory_allocated(), time.perf_counter()
    row.call()
    milliseconds = (time.perf_counter() - start) * 1e3
    found = counts["launches"], counts["waits"], (cuda.max_memory_allocated() - before) / MB
    print(f"| {row.name} | {found[0]:,} | {found[1]} | {found[2]:,.0f} | {milliseconds:.2f} |")
    if with_kernels:
        print(dict(counting_driver.kernels.most_common()))
    return all(value <= limit for value, limit in zip(found, row[2:]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    parser.add_argument("--kernels", action="store_true", help="list each row's launches by name")
    args = parser.parse_args()
    paddle.set_device("gpu")
    print("| | Launches | Waits | Peak MB added | Python's ms |\n|---|--:|--:|--:|--:|")
    rows = (row for group in (models, attention, ops) for row in group())
    if over := [row.name for row in rows if not measure(row, args.kernels)]:
        print(f"Over their limits: {'; '.join(over)}")
    counting_driver.leave(args.check and bool(over))


if __name__ == "__main__":
    counting_driver.install()
    main()
