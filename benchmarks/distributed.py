"""Measure how ResNet-18's training scales to several ranks, and all-reduce beside bare mpi4py.

Every rank has one thread and a batch of its own, so give the job at least as many idle cores.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time


def timed(call, before):
    before()
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def training(args):
    """Images a second, over all ranks."""
    import paddle
    import paddle.distributed as dist

    model = paddle.DataParallel(paddle.vision.models.resnet18())
    optimizer = paddle.optimizer.Momentum(0.01, 0.9, model.parameters())
    images = paddle.randn([args.batch, 3, args.size, args.size])
    labels = paddle.randint(0, 1000, [args.batch])

    def step():
        paddle.nn.functional.cross_entropy(model(images), labels).backward()
        optimizer.step()
        optimizer.clear_grad()

    seconds = [timed(step, dist.barrier) for _ in range(2 + args.steps)][2:]
    return args.batch * dist.get_world_size() / statistics.median(seconds)


def all_reduce():
    """Milliseconds for 25 MB of float32: ours and mpi4py's, in turns."""
    import numpy as np
    from mpi4py import MPI

    import paddle
    import paddle.distributed as dist

    array = np.full(25 * 2**20 // 4, 0, np.float32)
    tensor, world = paddle.to_tensor(array), MPI.COMM_WORLD
    calls = lambda: dist.all_reduce(tensor), lambda: world.Allreduce(MPI.IN_PLACE, array)
    rounds = [[timed(call, world.Barrier) for call in calls] for _ in range(45)][5:]
    return [statistics.median(seconds) * 1e3 for seconds in zip(*rounds)]


def rank(args):
    import paddle.distributed as dist

    dist.init_parallel_env()
    print(json.dumps([training(args), all_reduce() if dist.get_world_size() > 1 else None]))


def job(ranks):
    with tempfile.TemporaryDirectory() as logs:
        command = [sys.executable, "-m", "paddle.distributed.launch", f"--nproc_per_node={ranks}"]
        command += [f"--log_dir={logs}", __file__, "--as-rank", *sys.argv[1:]]
        output = subprocess.check_output(command, env=os.environ | {"OMP_NUM_THREADS": "1"})
    return json.loads(output.splitlines()[-1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, default=2, help="at least 2")
    parser.add_argument("--batch", type=int, default=32, help="images on each rank")
    parser.add_argument("--size", type=int, default=224, help="the side of an image")
    parser.add_argument("--steps", type=int, default=7)
    parser.add_argument("--as-rank", action="store_true", help=argparse.SUPPRESS)
    if (args := parser.parse_args()).as_rank:
        return rank(args)
    if args.ranks < 2:
        parser.error("--ranks must be at least 2")
    (one, _), (many, (ours, bare)) = job(1), job(args.ranks)
    print(f"ResNet-18 training, {args.batch} images of {args.size} x {args.size} on each rank")
    print(f"  1 rank   {one:8.1f} images/s")
    print(f"  {args.ranks} ranks  {many:8.1f} images/s   {many / one:.2f}x")
    print(f"All-reduce of 25 MB on {args.ranks} ranks")
    print(f"  mpi4py   {bare:8.2f} ms")
    print(f"  ours     {ours:8.2f} ms         {ours / bare:.2f}x its time")


if __name__ == "__main__":
    main()
