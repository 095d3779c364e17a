"""`oarlock convert`."""

from __future__ import annotations

import os

from oarlock.core.errors import SymbolicError
from oarlock.formats import models, writing
from paddle import onnx
from paddle._command import paths
from paddle._command.text import plain
from paddle.jit import saving
from paddle.jit.translated_layer import TranslatedLayer


def convert(model: str, output: str, weights: str | None, opset: int | None) -> int:
    files, (prefix, suffix) = paths.find_model(model, weights), os.path.splitext(output)
    to_onnx = suffix.lower() == ".onnx"
    if not to_onnx and suffix.lower() != ".json":
        raise ValueError(f"the output's name must end in .json or .onnx, got {output}.")
    if opset and not to_onnx:
        raise ValueError("--opset is only for an output that ends in .onnx.")
    ends = [".onnx", ".onnx.data"] if to_onnx else [*models.PROGRAM_SUFFIXES, models.WEIGHTS_SUFFIX]
    paths.protect(files, *[prefix + end for end in ends])
    loaded = models.load(*files)
    layer = TranslatedLayer({"forward": loaded})
    try:
        if to_onnx:
            onnx.export(layer, prefix, opset_version=opset or onnx.DEFAULT_OPSET)
        else:
            names = [variable.name for variable in loaded.outputs]
            models.save(prefix, *writing.write(*saving.trace(layer, None, {}), names))
    except SymbolicError as error:
        raise ValueError(f"{files.program} can be run, but not converted: {error}") from None
    print(plain(f"wrote {prefix}{ends[0]}"))
    return 0
