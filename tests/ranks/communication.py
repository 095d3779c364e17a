"""Every communication call, against NumPy."""

import datetime
import os
import time

import ml_dtypes
import numpy as np
import pytest
from checks import RANK, SIZE, T, main

import paddle
import paddle.distributed as dist

DTYPES = (
    "bool uint8 int8 int16 int32 int64 uint32 uint64 float16 bfloat16 float32 float64 complex64 "
    "complex128 float8_e4m3fn float8_e5m2"
).split()
LAST, NEXT, PREVIOUS = SIZE - 1, (RANK + 1) % SIZE, (RANK - 1) % SIZE


def values(x):
    return x.astype("complex128").numpy()


def cases():
    """Each rank's small numbers, which every dtype holds, as plain and as strided tensors."""
    for at, dtype in enumerate(DTYPES):
        for strided in (False, True):
            top = 2 if dtype == "bool" else 3
            data = np.random.default_rng(at).integers(0, top, (SIZE, SIZE, 2, 3))

            def make(array, dtype=dtype, strided=strided):
                x = T(array.T.copy() if strided else array).astype(dtype)
                return x.T if strided else x

            yield dtype, data, make, bool(at % 2) == strided


def check_reductions():
    ops = {"SUM": np.sum, "MAX": np.max, "MIN": np.min, "PROD": np.prod, "AVG": np.mean}
    for dtype, data, make, sync in cases():
        for name, combine in ops.items():
            if (dtype.startswith("complex") and name[0] == "M") or (dtype, name) == ("bool", "AVG"):
                continue
            op, want = getattr(dist.ReduceOp, name), combine(data, 0)
            want = want.astype(getattr(ml_dtypes, dtype, dtype)).astype(complex)
            x, y, z = make(data[RANK, 0]), make(data[RANK, 0]), make(data[0, 0] * 0)
            tasks = [
                dist.all_reduce(x, op, sync_op=sync),
                dist.reduce(y, LAST, op, sync_op=sync),
                dist.reduce_scatter(z, [*map(make, data[RANK])], op, sync_op=sync),
            ]
            assert all(task.wait() and task.is_completed() for task in tasks)
            wanted = want[0], want[0] if RANK == LAST else data[RANK, 0], want[RANK]
            for got, expected in zip((x, y, z), wanted):
                np.testing.assert_allclose(values(got), expected, 1e-6, err_msg=f"{dtype} {name}")


def check_extreme_values():
    x = T(np.full(256, 100, "int8"))
    dist.all_reduce(x)
    assert x.tolist() == np.full((SIZE, 256), 100, "int8").sum(0, "int8").tolist()
    x = T(np.full(64, 2**63 + 5 if RANK else 1, "uint64"))
    dist.all_reduce(x, dist.ReduceOp.MAX)
    assert x.tolist() == [2**63 + 5] * 64
    x = T(60000.0, "float16")  # the sum overflows, but the mean does not
    dist.all_reduce(x, dist.ReduceOp.AVG)
    assert (x.shape, x.item()) == ([], 60000)
    dist.all_reduce(paddle.zeros([0, 3]))
    dist.all_gather(parts := [], T(RANK))
    assert [part.tolist() for part in parts] == list(range(SIZE))
    assert paddle.hapi.model._all_gather(T([RANK])).tolist() == list(range(SIZE))


def check_movements():
    for dtype, data, make, sync in cases():
        own, rows = make(data[RANK, 0]), [*map(make, data[RANK])]
        x, y, z = make(data[RANK, 0]), make(data[0, 0] * 0), make(data[0, 0] * 0)
        joined = make(np.zeros((SIZE * 2, 3), int))
        every, gathered, swapped = [], [], [make(row * 0) for row in data[0]]
        tasks = [
            dist.broadcast(x, LAST, sync_op=sync),
            dist.all_gather(every, own, sync_op=sync),
            dist.stream.all_gather(joined, own, sync_op=sync),
            dist.gather(own, gathered, 1, sync_op=sync),
            dist.scatter(y, rows if RANK == 1 else None, 1, sync_op=sync),
            dist.alltoall(swapped, rows, sync_op=sync),
            *dist.batch_isend_irecv(
                [dist.P2POp(dist.isend, own, NEXT), dist.P2POp(dist.irecv, z, PREVIOUS)]
            ),
        ]
        for task in tasks:
            task.wait()
        np.testing.assert_equal(
            [*map(values, (x, y, z, joined))],
            [data[LAST, 0], data[1, RANK], data[PREVIOUS, 0], np.concatenate(data[:, 0])],
            dtype,
        )
        np.testing.assert_equal([*map(values, every)], [*data[:, 0]])
        np.testing.assert_equal([*map(values, gathered)], [*data[:, 0]] if RANK == 1 else [])
        np.testing.assert_equal([*map(values, swapped)], [*data[:, RANK]])


def check_uneven_exchange():
    got = paddle.zeros([SIZE * (RANK + 1), 2], "int64")
    sent = paddle.full([SIZE * (SIZE + 1) // 2, 2], RANK, "int64")
    dist.alltoall_single(got, sent, list(range(1, SIZE + 1)), [RANK + 1] * SIZE)
    assert got[:, 1].tolist() == np.repeat(range(SIZE), RANK + 1).tolist()


def check_writes_reach_views_and_parameters():
    whole = paddle.ones([4, 4])
    dist.all_reduce(whole[::2, 1])
    assert whole.sum().item() == 14 + 2 * SIZE
    layer = paddle.nn.Linear(2, 2, paddle.nn.initializer.Constant(RANK))
    dist.broadcast(layer.weight, 1)
    assert layer.weight.tolist() == [[1, 1], [1, 1]] and layer.weight.is_leaf


def check_background_calls_do_not_block():
    x = T([1.0])
    if RANK == 0:
        task = dist.all_reduce(x, sync_op=False)
        assert not task.is_completed()
        dist.send(T([5]), 1)  # rank 1 joins in only after this
        dist.wait(x)
    else:
        if RANK == 1:
            dist.recv(go := T([0]), 0)
            assert go.item() == 5
        dist.all_reduce(x)
    assert x.item() == SIZE


def check_objects():
    dist.all_gather_object(found := [], {"text": "é" * RANK, "tensor": T([RANK])})
    assert [(len(item["text"]), item["tensor"].item()) for item in found] == [
        (rank, rank) for rank in range(SIZE)
    ]
    dist.broadcast_object_list(items := [RANK, None], 1)
    dist.scatter_object_list(own := [], [{rank} for rank in range(SIZE)] if RANK == 1 else None, 1)
    assert (items, own) == ([1, None], [{RANK}])
    if RANK == 0:
        dist.send_object_list(["a" * 100_000, 2], 1)
    elif RANK == 1:
        dist.recv_object_list(items, 0)
        assert items == ["a" * 100_000, 2]


def check_groups():
    ends = dist.new_group([LAST, 0])
    x = T([RANK + 1])
    if RANK in (0, LAST):
        assert (dist.get_rank(ends), dist.get_world_size(ends)) == (int(RANK > 0), 2)
        dist.broadcast(x, LAST, ends)
        assert x.item() == SIZE and dist.get_group(ends.id) is ends
    else:
        with pytest.warns(match="is not in"):
            dist.broadcast(x, LAST, ends)
        assert (x.item(), dist.get_rank(ends)) == (RANK + 1, -1)
    dist.destroy_process_group(ends)
    assert dist.get_group(ends.id) is None

    hasty = dist.new_group(timeout=datetime.timedelta(seconds=0.2))
    if RANK == 0:
        with pytest.raises(TimeoutError, match="recv from rank 1"):
            dist.recv(x, 1, hasty)
    dist.barrier()
    if RANK == 1:
        dist.send(x, 0, hasty)


def check_mistakes_raise_on_every_rank():
    with pytest.raises(RuntimeError, match=r"rank 0 is at all_reduce \(sum\) of 2 float32, and"):
        dist.all_reduce(paddle.ones([2 + (RANK == 1)]))
    with pytest.raises(RuntimeError, match="rank 1 is at barrier"):
        dist.barrier() if RANK == 1 else dist.broadcast(T([1]), 0)
    with pytest.raises(ValueError, match="broadcast: rank 9 is not in the group"):
        dist.broadcast(T([1]), 9)
    with pytest.raises(TypeError, match="expected a Tensor"):
        dist.all_reduce(np.ones(2))
    with pytest.raises(ValueError, match="distinct ranks"):
        dist.new_group([0, SIZE])
    for sent in (paddle.ones([2], "int32"), paddle.ones([1]), paddle.ones([3])):
        if RANK == 0:
            dist.send(sent, 1)
        elif RANK == 1:
            with pytest.raises(ValueError, match="2 float32"):
                dist.recv(paddle.ones([2]), 0)
    time.sleep(0.05 * RANK)
    dist.all_reduce(x := T([1]))
    assert x.item() == SIZE


def check_environment():
    from oarlock.cpu import threads

    env = dist.ParallelEnv()
    assert (env.rank, env.world_size, dist.is_initialized()) == (RANK, SIZE, True)
    assert (os.environ["PADDLE_TRAINER_ID"], os.environ["PADDLE_TRAINERS_NUM"]) == (
        str(RANK),
        str(SIZE),
    )
    neighbours = int(os.environ["PADDLE_LOCAL_SIZE"])
    assert threads.count() <= max(os.cpu_count() // neighbours, 1)
    print(f"output of rank {RANK}, one of {neighbours} here")


main(globals())
