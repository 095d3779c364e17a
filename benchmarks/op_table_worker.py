"""Times the rows of the op table at a large size, for `op_table.py`.

It reads one JSON request a line. Oarlock's worker finds each row's large case, and PyTorch's is
told it. A large case is the row's first one, with a factor on some of its sizes.
"""

import importlib
import itertools
import json
import math
import signal
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

IS_TORCH = sys.argv[1] == "torch"
if IS_TORCH:
    importlib.import_module("as_torch").install()
sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
table, fw = importlib.import_module("table"), importlib.import_module(sys.argv[1])

ELEMENTS = 1 << 19  # of the largest operand
MATRIX_ELEMENTS = 1 << 16  # for factorisations, whose cost is cubic
MAX_GROWTH = 16  # of any tensor on the way, beside that
PATIENCE = 2  # seconds for one row
IMAGE, LINES, VOLUME = [4, 32, 64, 64], [16, 32, 1024], [2, 16, 16, 32, 32]
Shapes = list[list[int]]

# A factor on equal sizes would also enlarge these rows' windows, or leave them two channels.
GIVEN: dict[str, Shapes] = {
    "conv1d": [LINES, [64, 32, 3], [64]],
    "conv2d": [IMAGE, [64, 16, 3, 3], [64]],
    "conv2d[SAME NHWC]": [[4, 64, 64, 32], [64, 32, 3, 3], [64]],
    "conv1d[SAME drops dilation]": [LINES, [64, 32, 3], [64]],
    "overhanging window": [LINES, [64, 32, 3], [64]],
    "conv3d": [VOLUME, [32, 16, 3, 3, 3], [32]],
    "conv1d_transpose": [LINES, [32, 16, 3], [32]],
    "conv3d_transpose": [VOLUME, [16, 16, 3, 3, 3], [16]],
    "adaptive_avg_pool3d": [[2, 16, 32, 32, 16]],
    "max_pool3d": [[2, 16, 32, 32, 16]],
    "attention[causal, shared heads]": [[4, 256, 8, 64], *[[4, 256, 4, 64]] * 2],
    "attention[added mask]": [*[[4, 256, 8, 64]] * 3, [256, 256]],
    "bilinear": [[512, 64], [512, 64], [32, 64, 64], [1, 32]],
}


def shape_of(item: Any) -> list[int]:
    return item if isinstance(item, list) else [*np.shape(getattr(item, "numbers", item))]


def candidates(family: str, op: Any) -> Iterator[Shapes]:
    """Larger shapes for the first case. The first ones enlarge the most axes."""
    if op.name in GIVEN:
        yield GIVEN[op.name]
    shapes = [*map(shape_of, op.cases[0])]
    if family in ("nn_windows", "images") and len(shapes) == 1 and 3 <= len(shapes[0]) <= 5:
        yield [[LINES, IMAGE, VOLUME][len(shapes[0]) - 3]]
    if op.name.startswith("grid_sample-"):
        yield [IMAGE, [4, 64, 64, 2]]
    wanted = MATRIX_ELEMENTS if family == "linalg" else ELEMENTS
    sizes = sorted({n for shape in shapes if math.prod(shape) for n in shape if n > 1})[:4]
    for count in range(len(sizes), 0, -1):
        for chosen in itertools.combinations(sizes, count):
            factor = min(
                (wanted / math.prod(shape)) ** (1 / grown)
                for shape in shapes
                if math.prod(shape) and (grown := sum(size in chosen for size in shape))
            )
            yield [[n * round(factor) if n in chosen else n for n in shape] for shape in shapes]


def inputs(op: Any, shapes: Shapes) -> list[np.ndarray]:
    """Given arrays, such as indices, are repeated."""
    case, dtype = op.cases[0], table.saved_dtype(op)
    small, large = (table.make_inputs(op, items, dtype) for items in (case, shapes))
    return [
        new if isinstance(item, list) else np.tile(old, np.array(new.shape, int) // old.shape)
        for item, old, new in zip(case, small, large)
    ]


def is_modest(op: Any, arrays: list[np.ndarray]) -> bool:
    """Found from the shapes alone, so that nothing huge is computed."""
    fw.enable_static()
    try:
        with fw.static.program_guard(program := fw.static.Program()):
            op.call(*[fw.static.data(f"x{at}", a.shape, a.dtype) for at, a in enumerate(arrays)])
    finally:
        fw.disable_static()
    shapes = [y.shape for node in program._tracer.graph.nodes for y in node.outputs]
    sizes = [math.prod(n for n in shape if isinstance(n, int)) for shape in shapes]
    return max(sizes, default=0) <= MAX_GROWTH * ELEMENTS


def seconds_per_call(step: Callable[[], Any]) -> float:
    step()
    timings: list[float] = []
    while len(timings) < 2 or sum(timings) < 0.008:
        start = time.perf_counter()
        step()
        timings.append(time.perf_counter() - start)
    return min(timings)


def fingerprint(result: Any) -> list[float]:
    values = np.ravel(result.detach().contiguous().numpy(force=True) if IS_TORCH else result)
    samples = values[np.linspace(0, values.size - 1, 64).astype(int)] if values.size else values
    return [values.size, *np.nan_to_num(abs(samples.astype(complex)), posinf=0)]


def tensor(array: np.ndarray, learns: bool) -> Any:
    if IS_TORCH:
        return fw.tensor(array, requires_grad=learns)
    return fw.to_tensor(array, stop_gradient=not learns)


def memory_of(x: Any) -> int:
    return x.untyped_storage().data_ptr()


def measure(op: Any, shapes: Shapes) -> dict[str, Any]:
    arrays = inputs(op, shapes)
    plain = [tensor(a, False) for a in arrays]
    results = table.listed(op.call(*plain))
    answer = {
        "shapes": shapes,
        "elements": sum(math.prod(x.shape) for x in (*plain, *results)),
        "fingerprint": fingerprint(results[0]),
        "is_view": IS_TORCH and any(memory_of(results[0]) == memory_of(x) for x in plain),
        "forward": seconds_per_call(lambda: op.call(*plain)),
    }
    tracked = [
        tensor(a, bool(op.order) and table.is_inexact(a) and at not in op.labels)
        for at, a in enumerate(arrays)
    ]
    if not (wanted := [x for x in tracked if x.requires_grad]):
        return answer
    seeds = [fw.ones_like(y) for y in results]

    def step() -> None:
        pairs = [(y, g) for y, g in zip(table.listed(op.call(*tracked)), seeds) if y.requires_grad]
        ends, grads = map(list, zip(*pairs))
        fw.autograd.grad(ends, wanted, grads, allow_unused=True)

    try:
        return answer | {"+grad": seconds_per_call(step)}
    except (RuntimeError, ValueError):  # it has no gradient in this framework
        return answer


def attempt(op: Any, options: Iterable[Shapes]) -> dict[str, Any] | None:
    for shapes in options:
        signal.alarm(PATIENCE)
        try:
            if IS_TORCH or is_modest(op, inputs(op, shapes)):
                return measure(op, shapes)
        except TimeoutError:
            return {"shapes": shapes, "elements": ELEMENTS, "fingerprint": [], "forward": PATIENCE}
        except Exception:  # these shapes do not fit each other
            continue
        finally:
            signal.alarm(0)
    return None


def give_up(*_: Any) -> None:
    raise TimeoutError


def main() -> None:
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGALRM, give_up)
    for request in map(json.loads, sys.stdin):
        family, given = request["family"], request.get("shapes", {})
        rows: dict[str, Any] = {}
        for at, op in enumerate(importlib.import_module(f"rows.{family}").OPS):
            rows[f"{op.name}-{at}" if op.name in rows else op.name] = op
        answer = {
            name: attempt(op, [given[name]] if name in given else candidates(family, op))
            for name, op in rows.items()
            if name in given or any(part in f"{family}/{name}" for part in request.get("only", ()))
        }
        print("answer", json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
