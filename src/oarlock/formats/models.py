"""The files of a saved model: a program, and the weights that it declares."""

from __future__ import annotations

import contextlib
import io
import os
import posixpath
from collections.abc import Iterator, Mapping
from typing import BinaryIO

from oarlock.core.interrupts import pass_interrupt
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array
from oarlock.formats import file_types, legacy, pir
from oarlock.formats.description import (
    MAX_PROGRAM_BYTES,
    Model,
    ModelError,
    UnsupportedOps,
    Variable,
)
from oarlock.formats.files import replacing
from oarlock.formats.tensors import read_record, write_record

Path = str | os.PathLike[str]
PROGRAM_SUFFIXES, WEIGHTS_SUFFIX = (".json", ".pdmodel"), ".pdiparams"
MODEL_SUFFIXES = (*PROGRAM_SUFFIXES, WEIGHTS_SUFFIX)
OLD_PROGRAM, OLD_WEIGHTS = "__model__", "__params__"  # Paddle 1's names


class MissingFile(ModelError, FileNotFoundError):
    """Paddle raises ValueError or RuntimeError for this."""


@contextlib.contextmanager
def _reading(source: str, what: str) -> Iterator[None]:
    try:
        yield
    except ModelError:
        raise
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        ArithmeticError,
        RecursionError,
    ) as e:
        pass_interrupt(e)
        reason = e if type(e) is ValueError else f"{type(e).__name__}: {e!s:.200}"
        raise ModelError(
            f"{source} is damaged or is not {what}: {reason}. Download or export it again."
        ) from None


@contextlib.contextmanager
def _naming_its_type(file: BinaryIO, source: str) -> Iterator[BinaryIO]:
    try:
        yield file
    except ModelError:
        file.seek(0)
        if kind := file_types.recognise(file.read(file_types.HEAD_BYTES)):
            raise ModelError(f"{source} is {kind}") from None
        raise


@contextlib.contextmanager
def _open(path: Path) -> Iterator[BinaryIO]:
    if not os.path.isfile(path):
        raise MissingFile(f"the model file {os.fspath(path)} does not exist.")
    with open(path, "rb") as file, _naming_its_type(file, os.fspath(path)):
        yield file


def is_archive(path: Path) -> bool:
    if not os.path.isfile(path) or os.fspath(path).lower().endswith(MODEL_SUFFIXES):
        return False
    with open(path, "rb") as file:
        return file_types.is_archive(file.read(file_types.HEAD_BYTES))


def is_json_program(data: bytes) -> bool:
    return b'"base_code"' in data[:256]


def parse_program(data: bytes, source: str = "the program in memory") -> Model:
    """Read either format. The result lists its unsupported ops, and has no weights yet."""
    if len(data) > MAX_PROGRAM_BYTES:
        raise ModelError(f"{source} is past the limit of {MAX_PROGRAM_BYTES >> 20} MiB.")
    is_json = source.lower().endswith(".json") or is_json_program(data)
    with _reading(source, "a model's program"):
        model = (pir if is_json else legacy).read(data)
        if not model.outputs:
            raise ValueError("it has no outputs")
    model.source, model.program = source, data
    return model


def read_program(path: Path) -> Model:
    if is_archive(path):
        return _from_archive(os.fspath(path), with_weights=False)
    with _open(path) as file:
        size = min(os.fstat(file.fileno()).st_size, MAX_PROGRAM_BYTES)
        return parse_program(file.read(size + 1), os.fspath(path))


def check_supported(model: Model) -> None:
    if model.unsupported:
        types = sorted(model.unsupported)
        error = UnsupportedOps(f"{model.source} uses unsupported ops: {', '.join(types)}.")
        error.types = types
        raise error


def _read_weight(file: BinaryIO, variable: Variable, model: Model, source: str) -> Array:
    with _reading(source, f"the weights of {model.source}"):
        array = read_record(file)
    fits = array.ndim == len(variable.shape) and all(
        declared in (-1, size) for declared, size in zip(variable.shape, array.shape)
    )
    # Before Paddle 2.5 a number had shape [1], and an LSTM's dropout state is stored empty.
    fits = fits or {array.shape, variable.shape} <= {(), (1,)} or "dropout_state" in variable.name
    if not fits or array.dtype != variable.dtype.numpy:
        raise ModelError(
            f"{source} holds {Spec.of(array)} where {model.source} declares {variable.name!r} as "
            f"{Spec(variable.shape, variable.dtype)}. Take both files from one export."
        )
    return array


def read_weights(model: Model, file: BinaryIO, source: str = "the weights in memory") -> None:
    """Records have no names, and come in the order of the names that the program declares."""
    for name, variable in sorted({v.name: v for v in model.stored}.items()):
        model.weights[name] = _read_weight(file, variable, model, source)
    if file.read(1):
        raise ModelError(
            f"{source} holds more than the {len(model.weights)} tensors that {model.source} "
            "declares. Take both files from one export."
        )


def load(program: Path, weights: Path | None) -> Model:
    """Without a file of `weights`, each one has a file of its name beside the program."""
    if weights is None and is_archive(program):
        return _from_archive(os.fspath(program), with_weights=True)
    model = read_program(program)
    check_supported(model)
    if weights is None:
        for variable in model.stored:
            path = os.path.join(os.path.dirname(program), os.path.basename(variable.name))
            with _open(path) as file:
                model.weights[variable.name] = _read_weight(file, variable, model, path)
    elif model.stored:
        with _open(weights) as file:
            read_weights(model, file, os.fspath(weights))
    return model


def _from_archive(path: str, with_weights: bool) -> Model:
    """The one model in an archive, such as a model zoo's."""
    from oarlock.formats import archives

    with archives.opened(path) as members:
        programs = {
            posixpath.splitext(name)[0]: name
            for name in sorted(members, reverse=True)  # so that JSON wins over its legacy twin
            if name.lower().endswith((".pdmodel", OLD_PROGRAM))
            or (name.lower().endswith(".json") and is_json_program(members[name].read(256)))
        }
        if len(programs) != 1:
            raise ModelError(
                f"the archive {path} holds {len(programs)} exported models among its files "
                f"{[*members][:8]}. Unpack it, and name one's files."
            )
        ((stem, program),) = programs.items()
        model = parse_program(members[program].read(MAX_PROGRAM_BYTES + 1), f"{path}/{program}")
        if not with_weights:
            return model
        check_supported(model)

        def member(name: str) -> contextlib.AbstractContextManager[BinaryIO]:
            if name not in members:
                raise MissingFile(f"the archive {path} lacks the weights {name}.")
            return _naming_its_type(io.BytesIO(members[name].read()), f"{path}/{name}")

        folder, is_old = posixpath.dirname(program), program.endswith(OLD_PROGRAM)
        weights = posixpath.join(folder, OLD_WEIGHTS) if is_old else stem + WEIGHTS_SUFFIX
        weights = next((name for name in members if name.lower() == weights.lower()), weights)
        if is_old and weights not in members:
            for variable in model.stored:
                with member(name := posixpath.join(folder, variable.name)) as file:
                    model.weights[variable.name] = _read_weight(file, variable, model, name)
        elif model.stored:
            with member(weights) as file:
                read_weights(model, file, f"{path}/{weights}")
    return model


def load_streams(program: BinaryIO, weights: BinaryIO, name: str, weights_name: str) -> Model:
    with _naming_its_type(program, name):
        model = parse_program(program.read(), name)
    check_supported(model)
    if model.stored:
        with _naming_its_type(weights, weights_name):
            read_weights(model, weights, weights_name)
    return model


def load_bytes(program: bytes, weights: bytes) -> Model:
    streams = io.BytesIO(program), io.BytesIO(weights)
    return load_streams(*streams, "the program in memory", "the weights in memory")


def find_program(prefix: Path) -> str:
    paths = [os.fspath(prefix) + suffix for suffix in PROGRAM_SUFFIXES]
    for path in paths:
        if os.path.isfile(path):
            return path
    has_suffix = os.fspath(prefix).lower().endswith(MODEL_SUFFIXES)
    advice = " Leave out the suffix." if has_suffix else ""
    raise MissingFile(f"there is no saved model: neither {paths[0]} nor {paths[1]} exists.{advice}")


def _is_prefix(path: Path) -> bool:
    return any(os.path.isfile(f"{path}{suffix}") for suffix in PROGRAM_SUFFIXES)


def load_prefix(prefix: Path) -> Model:
    """From the files of that name and a model's suffixes, or else from an archive of that name."""
    if is_archive(prefix) and not _is_prefix(prefix):
        return load(prefix, None)
    return load(find_program(prefix), os.fspath(prefix) + WEIGHTS_SUFFIX)


def load_named(
    path: Path, model_filename: str | None = None, params_filename: str | None = None
) -> Model:
    """From a prefix, or from a folder in which the files have these names or Paddle 1's."""
    if not os.path.isdir(path) or (_is_prefix(path) and model_filename is None):
        return load_prefix(path)
    program = os.path.join(path, model_filename or OLD_PROGRAM)
    weights = os.path.join(path, params_filename or OLD_WEIGHTS)
    if not os.path.isfile(program):
        program = find_program(program) if model_filename else find_program(path)
    if params_filename and not os.path.isfile(weights):
        weights += WEIGHTS_SUFFIX
    return load(program, weights if params_filename or os.path.isfile(weights) else None)


def write_weights(file: BinaryIO, weights: Mapping[str, Array]) -> None:
    for name in sorted(weights):
        write_record(file, weights[name])


def save(prefix: Path, program: bytes, weights: Mapping[str, Array]) -> None:
    """Replace a model's files. At no moment do an old one and a new one load together.

    Both are on disk before the old program goes, and the new one arrives last.
    """
    prefix = os.fspath(prefix)
    if not os.path.basename(prefix):
        raise ValueError(f"a model's path must be of the form folder/name, got {prefix!r}.")

    def remove(*suffixes: str) -> None:
        for suffix in suffixes:
            with contextlib.suppress(FileNotFoundError):
                os.remove(os.path.realpath(prefix + suffix))

    with contextlib.ExitStack() as stack:
        files = [stack.enter_context(replacing(prefix + PROGRAM_SUFFIXES[0]))]
        files[0].write(program)
        if weights:
            files.append(stack.enter_context(replacing(prefix + WEIGHTS_SUFFIX)))
            write_weights(files[1], weights)
        for file in files:
            file.flush()
            os.fsync(file.fileno())
        remove(*PROGRAM_SUFFIXES, *([] if weights else [WEIGHTS_SUFFIX]))
