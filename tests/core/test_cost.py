"""Work that must grow in proportion to its size. It is counted, not timed."""

import sys
import tracemalloc

import numpy as np
import pytest

import paddle


def calls_of(work, size):
    work(size)
    events = []
    sys.setprofile(lambda frame, event, _: events.append(event))
    try:
        work(size)
    finally:
        sys.setprofile(None)
    return len(events)


STEPS = {
    "slice": lambda x: x[1:],
    "reversed": lambda x: x[::-1, ::-1],
    "reshape": lambda x: x.reshape([-1, 4 // x.shape[1]]),
    "transpose": lambda x: x.T,
}


@pytest.mark.parametrize("kind", STEPS)
def test_writing_through_views_of_views(kind):
    def work(count):
        leaf = paddle.ones([128, 4], requires_grad=True)
        whole = view = leaf * 1
        want = part = np.ones((128, 4))
        for _ in range(count):
            view, part = STEPS[kind](view), STEPS[kind](part)
            view[0] = view[0] * 1.01
            part[0] *= 1.01
        whole.sum().backward()
        np.testing.assert_allclose(whole.numpy(), want, 1e-4)
        np.testing.assert_allclose(leaf.grad.numpy(), want, 1e-4)

    assert calls_of(work, 100) < 15 * calls_of(work, 10)


def test_a_long_chain_of_unlike_views_takes_little_memory():
    def size_of(count):
        tracemalloc.start()
        views = [paddle.arange(count + 1)]
        for _ in range(count):
            views.append(views[-1][None][0, 1:])
        size = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        assert views[-1].tolist() == [count]
        return size

    size_of(1)
    assert size_of(1000) < 15 * size_of(100)


def test_finding_the_kernel_for_many_inputs_does_not_rebuild_their_key():
    rows, keys = [paddle.ones([1, 3])] * 100, []

    def watch(frame, event, _):
        if frame.f_code.co_name != "_key":
            return None
        if "key" in frame.f_locals:
            keys.append(frame.f_locals["key"])
        return watch

    sys.settrace(watch)
    try:
        assert paddle.concat(rows).shape == [100, 3]
    finally:
        sys.settrace(None)
    assert 0 < sum({id(key): len(key) for key in keys}.values()) < 10 * len(rows)
