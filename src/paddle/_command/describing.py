"""`oarlock inspect`."""

from __future__ import annotations

import argparse
import math
import os
import types
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor
from oarlock.formats import file_types, models, tensors
from oarlock.formats.description import Variable
from paddle._command import paths
from paddle._command.text import counted, plain, table


def _total(specs: Sequence[Spec | Variable]) -> str:
    counts = [math.prod(max(int(size), 0) for size in spec.shape) for spec in specs]
    size = sum(count * spec.dtype.itemsize for count, spec in zip(counts, specs))
    return ", ".join(map(counted, (len(specs), sum(counts), size), ("tensor", "element", "byte")))


def _model(files: paths.ModelFiles) -> int:
    model = models.read_program(files.program)
    weightless = model.stored and files.weights and not os.path.exists(files.weights)
    if not model.unsupported and not weightless:
        models.load(*files)  # damaged weights are an error
    print(plain(f"model {files.program}"))
    for title, variables in (("inputs", model.inputs), ("outputs", model.outputs)):
        print(title)
        table([(v.name, Spec(v.shape, v.dtype)) for v in variables], "  ")
    print(f"weights: {_total(model.stored)}")
    if weightless:
        print(plain(f"  {files.weights} is missing"))
    counts = Counter(operation.type for operation in model.operations())
    print(f"ops: {counts.total():,}")
    table(counts.most_common(), "  ")
    print(plain(f"unsupported ops: {', '.join(sorted(model.unsupported)) or 'none'}"))
    return int(bool(model.unsupported))


def _entries(value: Any, key: str, seen: set[int]) -> Iterator[tuple[str, Any]]:
    """Each tensor's spec and each other value, by its path. A container is opened once."""
    if isinstance(value, argparse.Namespace | types.SimpleNamespace):
        value = vars(value)
    if isinstance(value, Tensor):
        yield key, Spec.of(value._data)
    elif isinstance(value, np.ndarray):
        yield key, f"array of {value.dtype}{list(value.shape)}"
    elif not isinstance(value, dict | list | tuple):
        short = isinstance(value, str | int | float | np.number | None) and len(str(value)) <= 60
        yield key, str(value) if short else type(value).__name__
    elif id(value) not in seen:
        seen.add(id(value))
        items = value.items() if isinstance(value, dict) else enumerate(value)
        if not isinstance(value, dict) and all(type(x) in (int, float, str) for x in value):
            yield key, f"{type(value).__name__} of {counted(len(value), 'value')}"
            return
        for name, item in items:
            yield from _entries(item, f"{key}.{name}" if key else str(name), seen)


def _records(path: str) -> Iterator[tuple[str, Spec]]:
    with open(path, "rb") as file:
        while file.peek(1):
            try:
                yield f"at byte {file.tell()}", Spec.of(tensors.read_record(file))
            except ValueError as error:
                file.seek(0)
                kind = file_types.recognise(file.read(file_types.HEAD_BYTES))
                reason = kind or f"damaged or holds no weights: {error}."
                raise ValueError(f"{path} is {reason}") from None


def _checkpoint(path: str) -> int:
    from paddle.framework.io import load

    entries: list[tuple[str, Any]]
    if path.lower().endswith(models.WEIGHTS_SUFFIX):
        entries = [*_records(path)]
    else:
        try:
            entries = [*_entries(load(path), "", set())]
        except ValueError as error:
            raise ValueError(str(error).removeprefix("load: ")) from None
    print(plain(f"checkpoint {path}"))
    table(entries, "  ")
    print(_total([spec for _, spec in entries if isinstance(spec, Spec)]))
    return 0


def inspect(path: str, weights: str | None) -> int:
    if os.path.isfile(path) and weights is None and not path.lower().endswith((".json", ".onnx")):
        has_program = path.lower().endswith(models.WEIGHTS_SUFFIX) and paths.program_beside(path)
        is_model = models.is_archive(path) and not path.lower().endswith(tuple(paths.NO_MODELS))
        if not (has_program or is_model or paths.is_program(path)):
            return _checkpoint(path)
    return _model(paths.find_model(path, weights))
