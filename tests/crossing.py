"""Real Paddle's half of `formats/test_crossing.py`: `python crossing.py FOLDER ROW...`.

For each case of a row it exports NAME.theirs, runs that and NAME.ours, and stores what they gave.
Each runs in a process of its own, because Paddle may crash.
"""

import contextlib
import os
import pickle
import signal
import sys
import traceback
from pathlib import Path

from table import listed, rows, saved_cases

import paddle
from paddle import static


def export(op, arrays, prefix):
    with static.program_guard(program := static.Program(), static.Program()):
        inputs = [static.data(f"x{at}", a.shape, a.dtype.name) for at, a in enumerate(arrays)]
        results = listed(op.call(*inputs))
        static.save_inference_model(prefix, inputs, results, static.Executor(), program=program)


def run(prefix, arrays):
    program, names, results = static.load_inference_model(prefix, executor := static.Executor())
    feed = {name: arrays[int(name[1:])] for name in names}
    return executor.run(program, feed=feed, fetch_list=results)


def attempt(path, action):
    """Store what the action returns, or its error."""
    path.write_bytes(pickle.dumps("Paddle crashed or hung"))
    try:
        result = action()
    except Exception:
        result = traceback.format_exc()[-1500:]
    path.write_bytes(pickle.dumps(result))


def cross(op, stem, side):
    for at, arrays in enumerate(saved_cases(op)):
        prefix = f"{stem}-{at}-{side}"

        def action(arrays=arrays, prefix=prefix):
            if side == "theirs":
                export(op, arrays, prefix)
            return run(prefix, arrays)

        attempt(Path(f"{prefix}.result"), action)


def lacking(name):
    """An older Paddle fails only the rows that call what it lacks, and not their import."""
    if name.startswith("__"):
        raise AttributeError(name)

    def fail(*args, **kwargs):
        raise AttributeError(f"this Paddle has no {name}")

    return fail


def known_rows():
    modules = [paddle, paddle.linalg, paddle.nn, paddle.nn.functional, paddle._C_ops]
    for module in modules:
        module.__getattr__ = lacking
    if paddle.__version__ < "3":  # its programs cannot hold these, and some hang trying
        vars(paddle._C_ops).update({n: lacking(n) for n in dir(paddle._C_ops) if n[0] != "_"})
    everything = rows()
    for module in modules:
        del module.__getattr__
    return everything


def main(folder, *wanted):
    everything = known_rows()
    paddle.enable_static()
    static.Executor()
    is_old = paddle.__version__ < "3.3"
    for at in map(int, wanted):
        for side in ["theirs"] if is_old else ["theirs", "ours"]:
            if not (child := os.fork()):
                signal.alarm(5 if is_old else 60)
                with contextlib.suppress(BaseException):
                    cross(everything[at][1], f"{folder}/{at}", side)
                os._exit(0)
            os.waitpid(child, 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
