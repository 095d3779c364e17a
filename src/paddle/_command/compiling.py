"""`oarlock compile`: run a model once, so that the cache has all that it needs."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from paddle._command.text import counted, plain

if TYPE_CHECKING:
    from oarlock.formats.description import Variable

# Without `--shapes`, free sizes take each of these in turn, since kernels are chosen by size.
FREE_SIZES = (32, 96, 320)
FREE_BATCHES = (1, 2, 6)


def _shapes(text: str, inputs: Sequence[Variable]) -> list[tuple[int, ...]]:
    parts = text.lower().split(",")
    if len(parts) != len(inputs) or not all(re.fullmatch(r"(\d+(x\d+)*)?", p) for p in parts):
        raise ValueError(
            f"--shapes takes one such as 1x3x64x64 for each of {[v.name for v in inputs]}, with "
            f"commas between them, got {text!r}."
        )
    return [tuple(map(int, re.findall(r"\d+", part))) for part in parts]


def _usual_shapes(inputs: Sequence[Variable]) -> list[list[tuple[int, ...]]]:
    def filled(shape: Sequence[int], batch: int, size: int) -> tuple[int, ...]:
        return tuple(n if n >= 0 else size if axis else batch for axis, n in enumerate(shape))

    pairs = zip(FREE_BATCHES[::-1], FREE_SIZES)
    found = [tuple(filled(v.shape, *pair) for v in inputs) for pair in pairs]
    return [list(shapes) for shapes in dict.fromkeys(found)]


def compile(
    model: str, weights: str | None, shapes: list[str], cache: str | None, level: str | None
) -> int:
    settings = {"OARLOCK_CACHE_DIR": cache and os.path.abspath(cache), "OARLOCK_CPU": level}
    os.environ.update({name: value for name, value in settings.items() if value})
    from oarlock import cpu  # it reads those
    from oarlock.cpu.cache import SUFFIXES, folder, is_writable
    from paddle._command import paths, serving

    if not cpu.runtime.is_available():
        raise ValueError("no kernels can be generated here, so there is nothing to compile.")
    if not is_writable():
        raise ValueError(f"the cache {folder()} cannot be written. Choose another with --cache.")
    predictor = serving.predictor_of(paths.find_model(model, weights), None)
    inputs = predictor._runner.inputs
    for own in [_shapes(text, inputs) for text in shapes] or _usual_shapes(inputs):
        arrays = {v.name: np.ones(shape, v.dtype.numpy) for v, shape in zip(inputs, own)}
        try:
            serving.call(predictor, arrays)
        except (ValueError, IndexError) as error:
            raise ValueError(f"inputs of the shapes {own} fail: {error} Give --shapes.") from error
    sizes = [path.stat().st_size for path in folder().iterdir() if path.suffix in SUFFIXES]
    print(plain(f"{folder()}: {counted(len(sizes), 'file')}, {sum(sizes) / 1e6:.1f} MB"))
    wanted = {name: os.environ[name] for name in settings if os.environ.get(name)}
    print(plain(f"It has {cpu.describe().partition(' with')[0]}."))
    if wanted:
        print(plain(f"To use it, set {' and '.join(map('='.join, wanted.items()))}."))
    return 0
