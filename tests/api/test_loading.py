"""The data loader, its samplers and its workers."""

import multiprocessing
import os
import sys
import threading

import numpy as np
import pytest

import paddle
from paddle import io

forks = pytest.mark.skipif(sys.platform in ("darwin", "win32"), reason="workers need fork")


class Calls(io.Dataset):
    def __init__(self, function):
        self.function = function

    def __len__(self):
        return 5

    def __getitem__(self, index):
        return self.function(index)


class Stream(io.IterableDataset):
    def __iter__(self):
        info = io.get_worker_info()
        return iter(range(info.id, 7, info.num_workers))


def noisy(index):
    return {"index": index, "noise": paddle.rand([2])}


def refuse(index):
    raise KeyError("no such photo")


def hang(index):
    threading.Event().wait()


@pytest.mark.parametrize("workers", [0, pytest.param(2, marks=forks)])
def test_a_seed_repeats_an_epoch(workers):
    def epoch():
        paddle.seed(1)
        np.random.seed(1)  # which rules the shuffle, once any test has seeded it
        loader = io.DataLoader(Calls(noisy), batch_size=2, shuffle=True, num_workers=workers)
        return [(batch["index"].tolist(), batch["noise"].tolist()) for batch in loader]

    first = epoch()
    assert first == epoch()
    assert sorted(np.concatenate([indices for indices, _ in first])) == [0, 1, 2, 3, 4]


@forks
def test_persistent_workers_restart_a_stream():
    loader = io.DataLoader(Stream(), batch_size=2, num_workers=2, persistent_workers=True)
    for _ in range(2):
        assert [batch.tolist() for batch in loader] == [[0, 2], [1, 3], [4, 6], [5]]


@forks
@pytest.mark.parametrize(
    "function, timeout, error, message",
    [
        (refuse, 0, KeyError, "no such photo"),
        (os._exit, 0, RuntimeError, "exited with status"),
        (hang, 0.1, RuntimeError, "made no batch"),
    ],
)
def test_a_failing_worker_reaches_the_caller(function, timeout, error, message):
    before = set(multiprocessing.active_children())
    with pytest.raises(error, match=message):
        list(io.DataLoader(Calls(function), num_workers=2, timeout=timeout))
    assert set(multiprocessing.active_children()) <= before


def test_without_fork_it_loads_in_this_process(monkeypatch):
    with monkeypatch.context() as patch, pytest.warns(UserWarning, match="need fork"):
        patch.setattr(sys, "platform", "darwin")
        loader = io.DataLoader(Calls(lambda _: os.getpid()), batch_size=5, num_workers=2)
    assert [batch.tolist() for batch in loader] == [[os.getpid()] * 5]


def test_distributed_shares_are_paddles():
    shares = [list(io.DistributedBatchSampler(range(7), 3, 2, r, shuffle=True)) for r in (0, 1)]
    assert shares == [[[6, 2, 1], [5]], [[0, 3, 0], [4]]]


def test_either_seed_repeats_a_shuffle(in_child):
    """With NumPy's, the orders are those that Paddle gives."""
    in_child("""
        import numpy as np, paddle
        from paddle import io

        def orders(seed):
            for sampler in io.RandomSampler(range(9)), io.WeightedRandomSampler([1, 2, 3, 4], 6):
                seed(3)
                yield list(sampler)

        assert [*orders(paddle.seed)] == [*orders(paddle.seed)]
        assert [*orders(np.random.seed)] == [[6, 2, 7, 4, 5, 0, 3, 1, 8], [2, 3, 1, 2, 3, 3]]
    """)
