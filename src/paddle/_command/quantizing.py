"""`oarlock quantize`."""

from __future__ import annotations

import os
import sys
import zipfile
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from oarlock.core.errors import SymbolicError
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array
from oarlock.formats import calibration, models, writing
from oarlock.formats.description import Variable
from oarlock.formats.runner import as_declared, fits, misfit
from oarlock.ops.tensor.creation import read_array
from paddle._command import paths
from paddle._command.serving import read_input
from paddle._command.text import counted, plain, table

SUFFIXES = ".npy", ".npz"


def _files(samples: Sequence[str]) -> Iterator[str]:
    for path in samples:
        if not os.path.isdir(path):
            yield path
            continue
        names = [name for name in sorted(os.listdir(path)) if not name.startswith(".")]
        if not (names := [name for name in names if name.lower().endswith(SUFFIXES)]):
            raise ValueError(f"the folder {path} has no .npy or .npz file.")
        yield from (os.path.join(path, name) for name in names)


def _arrays(path: str, names: list[str]) -> list[Array]:
    if not path.lower().endswith(".npz"):
        if len(names) > 1:
            raise ValueError(f"the model takes {names}, so {path} must be a .npz file of those.")
        return [read_input(path)]
    try:
        with np.load(path) as archive:
            if sorted(archive) == sorted(names):
                return [read_array(archive[name]) for name in names]
            problem = f"holds {list(archive)}, but the model takes {names}"
    except (ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        problem = f"is damaged or is not a .npz file of numbers: {error}"
    raise ValueError(f"{path} {problem}.")


def _sample(path: str, inputs: Sequence[Variable]) -> list[Array]:
    arrays = [*map(as_declared, inputs, _arrays(path, [v.name for v in inputs]))]
    for variable, array in zip(inputs, arrays):
        if not fits(variable, Spec.of(array)):
            raise ValueError(f"in {path}, {misfit(variable, Spec.of(array))}")
        if not array.size or not np.isfinite(array).all():
            raise ValueError(f"in {path}, {variable.name!r} is empty or is not all finite.")
    return arrays


def _progress(task: str, items: Sequence[Any]) -> Iterator[Any]:
    """One line on a terminal. A log gets only its last state."""
    for done, item in enumerate(items):
        if sys.stderr.isatty():
            print(f"{task}: {done} of {len(items)}", end="\r", file=sys.stderr, flush=True)
        yield item
    print(f"{task}: {len(items)} of {len(items)}", file=sys.stderr, flush=True)


def quantize(
    model: str, samples: list[str], output: str, weights: str | None, max_error: float
) -> int:
    files, (prefix, suffix) = paths.find_model(model, weights), os.path.splitext(output)
    if suffix.lower() not in ("", ".json"):
        raise ValueError(f"the output's name must end in .json, got {output}.")
    given, ends = [*_files(samples)], [*models.PROGRAM_SUFFIXES, models.WEIGHTS_SUFFIX]
    paths.protect([*files, *given], *[prefix + end for end in ends])
    loaded = models.load(*files)
    arrays = [_sample(path, loaded.inputs) for path in given]
    try:
        graph = calibration.folded(loaded)
    except SymbolicError as error:
        raise ValueError(f"{files.program} can be run, but not quantised: {error}") from None

    def each() -> Iterator[list[Array]]:
        for path, sample in zip(_progress("calibrating", given), arrays, strict=True):
            current[:] = [path]
            yield sample
        current.clear()

    current: list[str] = []
    try:
        layers = calibration.observe(graph, each())
    except (ValueError, IndexError) as error:
        if not current:
            raise
        raise ValueError(f"the model cannot run on {current[0]}: {error}") from None
    if not layers:
        raise ValueError(
            "the model has no float32 product or dense convolution with constant weights that gets "
            f"{calibration.MIN_ROWS} rows or pixels from a sample. Give batches of the usual size."
        )
    chosen, errors = calibration.choose(graph, layers, arrays, max_error, _progress)
    if not chosen:
        raise ValueError(f"every layer takes the error above {max_error:.2%}. Raise --max-error.")
    graph, names = calibration.quantized(graph, chosen), [v.name for v in loaded.outputs]
    inputs = {value: v.name for value, v in zip(graph.inputs, loaded.inputs)}
    models.save(prefix, *writing.write(graph, inputs, {}, names))
    share = sum(layer.work for layer in chosen) / sum(layer.work for layer in layers)
    count = f"{len(chosen)} of {counted(len(layers), 'layer')}"
    print(f"{count} in 8 bits, with {share:.0%} of their multiplications")
    table((name, f"error {error:.2%}") for name, error in zip(names, errors))
    print(plain(f"wrote {prefix}.json"))
    return 0
