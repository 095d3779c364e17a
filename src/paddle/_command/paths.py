"""Finding a model's files from what was typed, and keeping outputs away from inputs."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import NamedTuple

from oarlock.formats.models import (
    OLD_PROGRAM,
    OLD_WEIGHTS,
    PROGRAM_SUFFIXES,
    WEIGHTS_SUFFIX,
    is_archive,
    is_json_program,
)

NO_MODELS = {
    ".onnx": "is ONNX, which Oarlock writes but does not read. Name a .json or .pdmodel file.",
    **dict.fromkeys(
        (".pdparams", ".pdopt", ".safetensors"),
        "is a checkpoint, which holds no ops. Export the model with paddle.jit.save.",
    ),
}


class ModelFiles(NamedTuple):
    program: str
    weights: str | None  # None if each weight has a file of its own, or `program` is an archive


def _files_in(folder: str) -> list[str]:
    names = sorted(os.listdir(folder or ".")) if os.path.isdir(folder or ".") else []
    return [path for name in names if os.path.isfile(path := os.path.join(folder, name))]


def _named(prefix: str, *suffixes: str) -> str | None:
    """The file with the first of these suffixes, in any letter case."""
    folder, stem = os.path.split(prefix)
    found = {
        name[len(stem) :].lower(): path
        for path in _files_in(folder)
        if (name := os.path.basename(path)).startswith(stem)
    }
    return next((found[suffix] for suffix in suffixes if suffix in found), None)


def is_program(path: str) -> bool:
    """Whether this file is one, and not a checkpoint or a model's settings."""
    if path.lower().endswith(".pdmodel") or os.path.basename(path) == OLD_PROGRAM:
        return True
    with open(path, "rb") as file:
        return is_json_program(file.read(256))


def program_beside(weights: str) -> str | None:
    return _named(os.path.splitext(weights)[0], *PROGRAM_SUFFIXES)


def _program(path: str) -> str:
    if os.path.isfile(path) and (mistake := NO_MODELS.get(os.path.splitext(path)[1].lower())):
        raise ValueError(f"{path} {mistake}")
    if os.path.isfile(path) and not path.lower().endswith(WEIGHTS_SUFFIX):
        return path
    if found := program_beside(path) if os.path.isfile(path) else _named(path, *PROGRAM_SUFFIXES):
        return found
    if os.path.isfile(path):
        raise ValueError(f"{path} holds only weights, and has no .json or .pdmodel file beside it.")
    if not os.path.isdir(path):
        raise ValueError(f"there is no file, folder or model at {path}.")
    programs = [
        file
        for file in reversed(_files_in(path))  # so that JSON wins over its legacy twin
        if file.lower().endswith((*PROGRAM_SUFFIXES, OLD_PROGRAM))
        and not os.path.basename(file).startswith("._")
        and is_program(file)
    ]
    models = sorted({os.path.splitext(file)[0]: file for file in programs}.values())
    if len(models) != 1:
        advice = f" Name one, such as {models[0]}." if models else ""
        raise ValueError(f"the folder {path} holds {len(models)} models.{advice}")
    return models[0]


def find_model(path: str, weights: str | None) -> ModelFiles:
    program = _program(path)
    if weights is not None or is_archive(program):
        return ModelFiles(program, weights)
    if os.path.basename(program) == OLD_PROGRAM:
        weights = os.path.join(os.path.dirname(program), OLD_WEIGHTS)
        return ModelFiles(program, weights if os.path.exists(weights) else None)
    prefix = os.path.splitext(program)[0]
    return ModelFiles(program, _named(prefix, WEIGHTS_SUFFIX) or prefix + WEIGHTS_SUFFIX)


def protect(inputs: Iterable[str | None], *outputs: str) -> None:
    """Raise if an output is an input under any name, links included."""
    present = [path for path in inputs if path and os.path.exists(path)]
    for output in filter(os.path.exists, outputs):
        if os.path.isdir(output):
            raise ValueError(f"{output} is a folder. Name a file to write.")
        for given in present:
            if os.path.samefile(given, output):
                raise ValueError(
                    f"the output would replace the input {given}. Choose another name or folder."
                )
