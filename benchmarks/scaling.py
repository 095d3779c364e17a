"""Simulate many cores on one. The figures are simulated, and no machine has shown them.

Each job of the thread pool is cut as it would be for N threads. Its chunks are timed one after
another, and then dealt to N threads in turn, each taking the next when it is free. A job also pays
a fixed time for waking threads and waiting for them. Whatever is no job stays serial: Python, and
the ops that NumPy runs. The simulation knows nothing of shared caches or the memory's bandwidth.
"""

import argparse
import collections
import ctypes
import heapq
import itertools
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import paddle
from oarlock.compiler.plan import REPLAYED_FROM
from oarlock.cpu import compiler, threads
from paddle import nn

SYNCHRONIZING = 2e-6  # seconds for a job that is shared out
WARM_STEPS = 2  # one compiles, and in the next the memory pool grows to hold a step
WORD = ctypes.c_int64
TASK = ctypes.PYFUNCTYPE(None, WORD, WORD, WORD)


class Pool:
    """Stands in for the real one. For each job it keeps its kernel, its time, and its chunks'."""

    def __init__(self) -> None:
        self.jobs: list[tuple[str, float, list[float]]] = []
        self._callback = ctypes.CFUNCTYPE(None, *[WORD] * 5)(self._run)
        address, others = ctypes.cast(self._callback, ctypes.c_void_p).value, compiler._address_of
        compiler._address_of = lambda name: address if name == "run_parallel" else others(name)
        idle = TASK(ctypes.cast(ctypes.pythonapi.PyErr_Occurred, ctypes.c_void_p).value)
        self._calling = min(self._time(idle, 0, 0, 0) for _ in range(1000))

    def _time(self, task: Any, *arguments: int) -> float:
        start = time.perf_counter()
        task(*arguments)
        return time.perf_counter() - start

    def _run(self, address: int, context: int, items: int, work: int, python: int) -> None:
        start, task, caller = time.perf_counter(), TASK(address), sys._getframe(1)
        chunks_of = ctypes.CFUNCTYPE(*[WORD] * 4)(compiler.symbols["chunks_of"])
        count = max(chunks_of(items, work, threads.count()), 1) if threads.count() > 1 else 1
        edges = [number * items // count for number in range(count + 1)]
        parts = itertools.pairwise(edges)
        times = [self._time(task, context, *part) - self._calling for part in parts]
        name = f"{caller.f_globals['__name__'].removeprefix('oarlock.')}.{caller.f_code.co_name}"
        self.jobs.append((name, time.perf_counter() - start, times))


def makespan(times: list[float], count: int) -> float:
    free = [0.0] * count
    for seconds in times:
        heapq.heapreplace(free, free[0] + seconds)
    return max(free) + SYNCHRONIZING * (len(times) > 1)


def simulate(pool: Pool, step: Callable[[], Any], count: int, runs: int) -> tuple[Any, float]:
    """The time of the jobs by their kernel, and the serial time. Each is the least of the runs."""
    threads.set_count(count)
    recordings, serial = [], []
    for _ in range(runs):
        pool.jobs, start = [], time.perf_counter()
        step()
        serial.append(time.perf_counter() - start - sum(spent for _, spent, _ in pool.jobs))
        recordings.append(pool.jobs)
    by_kernel = collections.Counter[str]()
    for repeats in zip(*recordings, strict=True):
        least = [*map(min, zip(*(times for _, _, times in repeats)))]
        by_kernel[repeats[0][0]] += makespan(least, count)
    return by_kernel, min(serial)


class Bert(nn.Layer):
    def __init__(self, layers: int, width: int = 768) -> None:
        super().__init__()
        self.words, self.places = nn.Embedding(30522, width), nn.Embedding(512, width)
        self.norm, self.head = nn.LayerNorm(width), nn.Linear(width, 2)
        block = nn.TransformerEncoderLayer(width, 12, 4 * width, 0.1, "gelu")
        self.encoder = nn.TransformerEncoder(block, layers)

    def forward(self, ids: Any) -> Any:
        x = self.norm(self.words(ids) + self.places(paddle.arange(ids.shape[1])))
        return self.head(self.encoder(x)[:, 0])


def served(model: nn.Layer, x: Any) -> Callable[[], Any]:
    with tempfile.TemporaryDirectory() as folder:
        paddle.jit.save(model, f"{folder}/model", [paddle.static.InputSpec.from_tensor(x)])
        predictor = paddle.inference.create_predictor(paddle.inference.Config(folder, "model"))
        for _ in range(REPLAYED_FROM):
            predictor.run([x])
    return lambda: predictor.run([x])


def workload(name: str, layers: int) -> Callable[[], Any]:
    batch = 32 if name.endswith("training") else 1
    if name.startswith("ResNet"):
        model, x = paddle.vision.models.resnet50(), paddle.randn([batch, 3, 224, 224])
    else:
        model, x = Bert(layers), paddle.randint(0, 30522, [batch, 128])
    if batch == 1:
        return served(model, x)
    optimizer = paddle.optimizer.AdamW(1e-5, parameters=model.parameters())
    model, labels = paddle.jit.to_static(model), paddle.randint(0, 2, [batch])

    def train() -> None:
        nn.functional.cross_entropy(model(x), labels).backward()
        optimizer.step()
        optimizer.clear_grad()

    return train


def main() -> None:
    names = [f"{m} {use}" for use in ("inference", "training") for m in ("ResNet-50", "BERT-base")]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--threads", type=int, default=32)
    parser.add_argument("--only", nargs="+", default=[""], metavar="PART_OF_NAME")
    parser.add_argument("--layers", type=int, default=12, help="of BERT")
    parser.add_argument("--kernels", action="store_true", help="list those that lose the most")
    args, pool = parser.parse_args(), Pool()
    print(f"| Simulated | 1 thread, ms | {args.threads}: kernels | Serial | Kernels | Whole |")
    print("|---|--:|--:|--:|--:|--:|")
    for name in [name for name in names if any(part in name for part in args.only)]:
        step, runs = workload(name, args.layers), 5 if name.endswith("inference") else 1
        for _ in range(WARM_STEPS):
            step()
        (alone, _), (shared, serial) = (simulate(pool, step, n, runs) for n in (1, args.threads))
        one, many = alone.total(), shared.total()
        print(
            f"| {name} | {(one + serial) * 1e3:.0f} | {many * 1e3:.1f} | {serial * 1e3:.1f} | "
            f"{one / many / args.threads:.0%} | "
            f"{(one + serial) / (many + serial) / args.threads:.0%} |"
        )
        losses = {kernel: spent - alone[kernel] / args.threads for kernel, spent in shared.items()}
        for kernel in sorted(losses, key=losses.__getitem__, reverse=True)[: 8 * args.kernels]:
            print(f"    {kernel}: {shared[kernel] * 1e3:.2f} ms, {losses[kernel] * 1e3:.2f} lost")


if __name__ == "__main__":
    main()
