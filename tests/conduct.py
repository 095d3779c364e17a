"""What a call does besides giving values: which results alias inputs, which inputs get a gradient.

`ops/test_conduct.py` asks this of Oarlock, and of real Paddle by `python conduct.py FILE`.
"""

import contextlib
import json
import os
import signal
import sys

import numpy as np
import unchanged
from crossing import known_rows
from table import is_inexact, listed, saved_cases

import paddle


def results_of(op, inputs):
    return [y for y in listed(op.call(*inputs)) if isinstance(y, paddle.Tensor)]


def aliases(op, arrays):
    """The pairs of an input and a result that changes when that input is written to."""
    inputs = [paddle.to_tensor(a) for a in arrays]
    results, found = results_of(op, inputs), []
    for at, x in enumerate(inputs):
        seen = []
        for value in (0, 1):
            x.fill_(value)
            seen.append([y.numpy().tobytes() for y in results])
        found += [[at, result] for result, (a, b) in enumerate(zip(*seen)) if a != b]
    return found


def differentiated(op, arrays):
    """The inputs that get a gradient other than zero."""
    inputs = [paddle.to_tensor(a, stop_gradient=not is_inexact(a)) for a in arrays]
    results = [y for y in results_of(op, inputs) if not y.stop_gradient]
    results = [y for y in results if y.is_floating_point() or y.is_complex()]
    if results:
        draw = np.random.default_rng(0).uniform
        seeds = [paddle.to_tensor(draw(1, 2, tuple(y.shape))).astype(y.dtype) for y in results]
        paddle.autograd.backward(results, seeds)
    grads = [x.grad for x in inputs]
    return [at for at, g in enumerate(grads) if g is not None and g.numpy().any()]


def questions(op):
    """By a key for each: the question and its inputs. Empty tensors show neither."""
    cases = [(at, a) for at, a in enumerate(saved_cases(op)) if all(x.size for x in a)]
    return {
        f"{ask.__name__} {at}": (ask, a) for ask in (aliases, differentiated) for at, a in cases
    }


def answer(rows, path, progress):
    with open(path, "a", buffering=1) as file:
        for at, (family, op) in rows:
            os.write(progress, b"%d " % at)
            signal.alarm(5)
            for key, (ask, arrays) in questions(op).items():
                with contextlib.suppress(Exception):  # what Paddle refuses has no answer
                    print(json.dumps([f"{family}-{op.name} {key}", ask(op, arrays)]), file=file)


def main(path):
    """Paddle may crash, and then a new process goes on from the next row."""
    paddle.disable_signal_handler()  # its report of a crash is slow
    left = list(enumerate([*known_rows(), *unchanged.ROWS]))
    while left:
        reading, writing = os.pipe()
        if not (child := os.fork()):
            answer(left, path, writing)
            os._exit(0)
        os.close(writing)
        with open(reading) as progress:
            last = int(progress.read().split()[-1])
        os.waitpid(child, 0)
        left = [row for row in left if row[0] > last]


if __name__ == "__main__":
    main(*sys.argv[1:])
