"""Exporting models to ONNX."""

from __future__ import annotations

import importlib.util
import os
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from paddle import _paths
from paddle.jit import saving, translated_layer
from paddle.nn import Layer

__all__ = ["export"]
DEFAULT_OPSET = 9  # Paddle's, which few models fit in, so to pass it needs no warning
OPTIONS = {"output_spec", "input_names_after_prune", "enable_onnx_checker"}


def export(
    layer: Layer | Callable[..., Any] | str | os.PathLike[str],
    path: str | os.PathLike[str],
    input_spec: Sequence[Any] | None = None,
    opset_version: int = DEFAULT_OPSET,
    **configs: Any,
) -> None:
    """Write `path`.onnx, and `path`.onnx.data if the weights are near 2 GiB or more.

    `layer` is what `jit.save` takes, with the same `input_spec`, `output_spec` and
    `input_names_after_prune`, or the path of a saved model. If its ops need a later opset than
    `opset_version`, the first that has them is used. ``enable_onnx_checker=True`` has the `onnx`
    package check the file.
    """
    if importlib.util.find_spec("onnx") is None:
        raise ModuleNotFoundError(
            "export: ONNX models need the onnx package. Run `pip install onnx`.", name="onnx"
        )
    import onnx

    from oarlock.formats.onnx import save

    if unknown := configs.keys() - OPTIONS:
        raise ValueError(f"export: the options {sorted(unknown)} are not supported.")
    if not (isinstance(path, str | os.PathLike) and os.path.basename(path)):
        raise ValueError(f"export: the path must be of the form folder/name, got {path!r}.")
    if isinstance(layer, str | os.PathLike):
        prefix, suffix = os.path.splitext(layer)
        is_file = os.path.isfile(layer) and suffix in (".json", ".pdmodel", ".pdiparams")
        layer = translated_layer.load(prefix if is_file else layer)
    names = []
    if isinstance(layer, translated_layer.TranslatedLayer) and configs.get("output_spec") is None:
        names = [variable.name for variable in layer._model("forward").outputs]
    file = f"{os.fspath(path)}.onnx"
    used = save(file, *saving.trace(layer, input_spec, configs, "export"), names, opset_version)
    if opset_version not in (used, DEFAULT_OPSET):
        warnings.warn(
            f"export: the model's ops need opset {used}, so it has that, not {opset_version}.",
            stacklevel=2,
        )
    if configs.get("enable_onnx_checker"):
        onnx.checker.check_model(file)


_paths.complete(__name__)
