"""`oarlock run` and `oarlock bench`."""

from __future__ import annotations

import os
import statistics
import time
import zipfile
from collections.abc import Sequence

import numpy as np

from oarlock.core.spec import Spec
from oarlock.core.tensor import Array
from oarlock.cpu import threads as cpu_threads
from oarlock.formats.files import replacing
from oarlock.ops.tensor.creation import read_array
from paddle import inference
from paddle._command import paths, profiling
from paddle._command.text import counted, table


def read_input(path: str) -> Array:
    try:  # mapped, so that a false size allocates nothing
        return read_array(np.asarray(np.lib.format.open_memmap(path, "r")))
    except (ValueError, TypeError, OverflowError, OSError) as error:
        if isinstance(error, OSError) and error.filename:  # Windows' refusal to map has none
            raise
        raise ValueError(f"{path} is damaged or is not a .npy file of numbers: {error}") from None


def _by_name(names: Sequence[str], inputs: Sequence[str]) -> dict[str, str]:
    """The file of each input. Those given without a name fill the rest, in order."""
    files, unnamed = {}, []
    for text in inputs:
        name, equals, path = text.partition("=")
        if not equals or os.path.exists(text):
            unnamed.append(text)
        elif name in names and name not in files:
            files[name] = path
        else:
            problem = "is given twice" if name in files else f"is not one of {list(names)}"
            raise ValueError(f"the input {name!r} {problem}.")
    if len(inputs) != len(names):
        raise ValueError(
            f"the model takes a .npy file for each of {list(names)}, got {len(inputs)}."
        )
    return files | dict(zip([name for name in names if name not in files], unnamed))


def predictor_of(model: paths.ModelFiles, threads: int | None) -> inference.Predictor:
    config = inference.Config()
    config.set_prog_file(model.program)
    config.set_params_file(model.weights or "")
    if threads:
        config.set_cpu_math_library_num_threads(threads)
    return inference.create_predictor(config)


def call(predictor: inference.Predictor, arrays: dict[str, Array]) -> dict[str, Array]:
    for name, array in arrays.items():
        predictor.get_input_handle(name).copy_from_cpu(array)
    predictor.run()
    names = predictor.get_output_names()
    return {name: predictor.get_output_handle(name).copy_to_cpu() for name in names}


def _summary(y: Array) -> str:
    if y.size <= 6:
        return " ".join(
            f"{number:.6g}" if y.dtype.kind != "i" else str(number) for number in y.flat
        )
    with np.errstate(all="ignore"):
        mean = y.astype(np.result_type(y.dtype, np.float64)).mean()
    return f"min {y.min().item():.6g}  mean {mean:.6g}  max {y.max().item():.6g}"


def run(
    model: str, inputs: list[str], threads: int | None, weights: str | None, output: str | None
) -> int:
    files = paths.find_model(model, weights)
    predictor = predictor_of(files, threads)
    given = _by_name(predictor.get_input_names(), inputs)
    if output is not None:
        paths.protect([*files, *given.values()], output)
        if not output.lower().endswith(".npz"):
            raise ValueError(f"the output's name must end in .npz, got {output}.")
    results = call(predictor, {name: read_input(path) for name, path in given.items()})
    if output is not None:  # `np.savez` would take some names for its own options
        with replacing(output) as file, zipfile.ZipFile(file, "w") as archive:
            for name, y in results.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                    np.save(entry, y)
    shown = {name: read_array(y) for name, y in results.items()}
    table((name, Spec.of(y), _summary(y)) for name, y in shown.items())
    return 0


def bench(
    model: str,
    inputs: list[str],
    threads: int | None,
    weights: str | None,
    runs: int,
    profile: bool,
) -> int:
    start = time.perf_counter()
    predictor = predictor_of(paths.find_model(model, weights), threads)
    loading, times = time.perf_counter() - start, []
    arrays = {
        k: read_input(path) for k, path in _by_name(predictor.get_input_names(), inputs).items()
    }
    for _ in range(1 + runs):
        start = time.perf_counter()
        call(predictor, arrays)
        times.append(time.perf_counter() - start)
    first, *later = times
    rows = {
        "load": loading,
        "first run": first,
        "fastest": min(later),
        "slowest": max(later),
        f"median of {counted(runs, 'run')}": statistics.median(later),
    }
    table((name, f"{seconds * 1000:10.3f} ms") for name, seconds in rows.items())
    if profile:
        cpu_threads.set_count(min(threads or cpu_threads.count(), cpu_threads.count()))
        profiling.profile(lambda: call(predictor, arrays), runs)
    return 0
