"""Fuzz a file parser with atheris. An input must load or be refused, quickly and in little memory.

A model that loads is also compiled and run, so that its attributes reach the kernels. Findings are
written to FOLDER. Name one after FOLDER to see it fail again.
"""

import argparse
import collections
import contextlib
import datetime
import io
import json
import math
import pickle
import random
import resource
import shutil
import sys
import tarfile
import tempfile
import warnings
import wave
import zipfile
from fractions import Fraction
from pathlib import Path

import atheris
import numpy as np

TESTS = Path(__file__).resolve().parents[1] / "tests"
SECONDS_EACH, MEGABYTES, ELEMENTS = 20, 2048, 1 << 18
ODD_NUMBERS = [-(2**63), -(2**31), -3, -2, -1, 0, 1, 2, 3, 4, 5, 7, 64, 2**31, 2**40, 2**63 - 1]

sys.path.append(str(TESTS))

with atheris.instrument_imports(include=["oarlock.formats", "paddle.audio.backends"]):
    import paddle
    import paddle.audio
    from oarlock.formats import archives, interpreter, legacy, models, runner, sources
    from oarlock.formats.description import ModelError


def load_checkpoint(data):
    with contextlib.suppress(ValueError):
        paddle.load(io.BytesIO(data))


def load_archive(data):
    """LZMA reserves the dictionary that a header asks for, which the cap on memory may refuse."""
    with tempfile.TemporaryDirectory() as folder, contextlib.suppress(ModelError, MemoryError):
        (path := Path(folder, "model.zip")).write_bytes(data)
        models.load(path, None)


def load_sound(data):
    with contextlib.suppress(NotImplementedError):
        paddle.audio.load(io.BytesIO(data), frame_offset=1)


def zeros(variable):
    shape = [2 if n < 0 else n for n in variable.shape]
    if math.prod(n or 1 for n in shape) > ELEMENTS:
        raise ModelError("too large to fuzz")
    return np.zeros(shape, variable.dtype.numpy)


def load_model(data, source):
    try:
        model = models.parse_program(data, source)
        models.check_supported(model)
        model.weights = {variable.name: zeros(variable) for variable in model.stored}
        inputs = [*map(zeros, model.inputs)]
        run = runner.Runner(sources.InMemory(model))
    except ModelError:
        return
    if not any(operation.type in ("while", "repeat") for operation in model.operations()):
        with contextlib.suppress(ValueError, IndexError, ZeroDivisionError, MemoryError):
            run(inputs)


def leaves(node):
    for key in list(node) if isinstance(node, dict) else range(len(node)):
        if isinstance(node[key], dict | list):
            yield from leaves(node[key])
        if key != "#":
            yield node, key


def odd(value, others, chance):
    """Another value that is likely to keep the file readable."""
    if isinstance(value, bool):
        return not value
    if isinstance(value, int):
        return chance.choice([*ODD_NUMBERS, value - 1, value + 1])
    if isinstance(value, float):
        return chance.choice([0.0, -1.0, 0.5, 3.0, 1e30, -1e30])
    if isinstance(value, list) and value and chance.random() < 0.7:
        return chance.choice([value[1:], value + value[:1], value[::-1], []])
    return chance.choice([x for x in others if type(x) is type(value)])


def change_json(data, chance):
    places = list(leaves(document := json.loads(data)))
    values = [node[key] for node, key in places if not isinstance(node[key], dict)]
    likely = [(n, k) for n, k in places if k in ("D", "%") and not isinstance(n[k], dict)]
    for node, key in chance.sample(likely, chance.randint(1, 3)):
        node[key] = json.loads(json.dumps(odd(node[key], values, chance)))
    return json.dumps(document, separators=(",", ":")).encode()


def change_protobuf(data, chance):
    program = legacy._program_class().FromString(data)
    op = chance.choice([op for block in program.blocks for op in block.ops])
    names = [var.name for var in program.blocks[0].vars]
    hints = ("op_", "with_quant", "use_", "mkldnn")
    attributes = [a for a in op.attrs if not a.name.startswith(hints)]
    message = chance.choice([*attributes, *op.inputs])
    field, value = message.ListFields()[-1]
    if isinstance(value, int | float | str):
        setattr(message, field.name, odd(value, names, chance))
    elif chance.random() < 0.5:
        value[chance.randrange(len(value))] = odd(value[0], names, chance)
    else:
        value[:] = odd(list(value), [[]], chance)
    return program.SerializeToString()


def mutator(change):
    """Mostly changes that keep the syntax whole, since few others get past it."""

    def mutate(data, most, seed):
        if (chance := random.Random(seed)).random() < 0.85:
            with contextlib.suppress(Exception):
                return change(data, chance)[:most]
        return atheris.Mutate(data, most)

    return mutate


def seed_checkpoints(corpus):
    records = np.zeros(2, [("a", ">i2"), ("b", "f4", 2)])
    samples = [
        [np.array([1, "a"], object), records, np.array(["ab"]), np.datetime64(3, "s")],
        [range(3), {(1, (2,))}, frozenset("a"), bytearray(b"a"), slice(1), Fraction(1, 3), 1j],
        [collections.deque([1]), collections.Counter("ab"), collections.defaultdict(list, a=[])],
        argparse.Namespace(path=Path("a"), day=datetime.datetime(2000, 1, 1), kind=paddle.int8),
        paddle.eye(2).to_sparse_csr(),
    ]
    for at, sample in enumerate(samples):
        for protocol in (2, 4, 5):
            (corpus / f"{at}-{protocol}").write_bytes(pickle.dumps(sample, protocol))
    for path in TESTS.glob("fixtures/*.pd[op]*"):
        shutil.copy(path, corpus)


def seed_streams(corpus):
    for dtype in ("bool", "int64", "bfloat16", "complex64"):
        x = paddle.ones([2, 1, 3]).astype(dtype)
        paddle.save(x, corpus / dtype, use_binary_format=True)
        paddle.save({"x": x}, corpus / f"{dtype}.safetensors", safetensors=True)


def seed_json(corpus):
    import model_zoo

    with tempfile.TemporaryDirectory() as folder:
        for name in model_zoo.ZOO:
            model_zoo.save(folder, name)
        for path in [*Path(folder).glob("*.json"), *TESTS.glob("fixtures/models/*.json")]:
            shutil.copy(path, corpus)


def seed_legacy(corpus):
    for path in TESTS.glob("fixtures/models/*.pdmodel"):
        shutil.copy(path, corpus)


def seed_archives(corpus):
    files = [*TESTS.glob("fixtures/models/paddle_legacy.*")]
    for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA):
        with zipfile.ZipFile(corpus / f"{method}.zip", "w", method) as archive:
            for path in files:
                archive.write(path, f"模型/{path.name}")
    for method in ("", "gz", "bz2", "xz"):
        with tarfile.open(corpus / f"tar.{method}", f"w:{method}") as tar:
            for path in files:
                tar.add(path, f"模型/{path.name}")


def seed_sounds(corpus):
    for width in (1, 2, 3, 4):
        with wave.open(str(corpus / f"{width}.wav"), "wb") as file:
            file.setparams((2, width, 8000, 0, "NONE", ""))
            file.writeframes(bytes(range(48)))


PARSERS = {
    "archive": (load_archive, seed_archives, None),
    "sound": (load_sound, seed_sounds, None),
    "checkpoint": (load_checkpoint, seed_checkpoints, None),
    "stream": (load_checkpoint, seed_streams, None),
    "json": (lambda data: load_model(data, "x.json"), seed_json, mutator(change_json)),
    "legacy": (lambda data: load_model(data, "x.pdmodel"), seed_legacy, mutator(change_protobuf)),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parser", choices=PARSERS)
    parser.add_argument("folder", type=Path, help="more seeds may be put in FOLDER/PARSER")
    parser.add_argument("findings", nargs="*")
    parser.add_argument("--seconds", type=int, default=600)
    options = parser.parse_args()
    load, seed, mutate = PARSERS[options.parser]
    if not (corpus := options.folder / options.parser).exists():
        corpus.mkdir(parents=True)
        seed(corpus)

    if mutate:
        import guard_pages

        guard_pages.install("after")
    warnings.simplefilter("ignore")
    interpreter.MAX_TENSOR_BYTES = 16 * ELEMENTS  # so that what is allowed fits the cap
    archives.FREE_BYTES = 16 * ELEMENTS
    resource.setrlimit(resource.RLIMIT_DATA, (MEGABYTES << 20, MEGABYTES << 20))
    flags = {
        "max_total_time": options.seconds,
        "timeout": SECONDS_EACH,
        "rss_limit_mb": MEGABYTES,
        "artifact_prefix": f"{corpus}-",
    }
    arguments = [sys.argv[0], *(f"-{name}={value}" for name, value in flags.items())]
    extra = {"custom_mutator": mutate} if mutate else {}
    atheris.Setup(arguments + (options.findings or [str(corpus)]), load, **extra)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
