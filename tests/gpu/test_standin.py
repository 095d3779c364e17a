"""The stand-in offers nothing that the real CuPy lacks, and refuses what that refuses."""

import ast
import importlib
import inspect
import json
import os
import subprocess
import sys
from pathlib import Path

import cupy
import numpy as np
import pytest

from oarlock.codegen import cuda_c
from oarlock.codegen.language import I64, when
from oarlock.cuda.arguments import per_block

pytestmark = pytest.mark.skipif("standin" not in cupy.__file__, reason="this is the real CuPy")
MODULES = ["cupy", "cupy.linalg", "cupy.cuda", "cupyx"]
MODULES += [f"cupyx.scipy.{name}" for name in ("special", "fft", "linalg")]

# It runs on the real package, and prints the parameters of each name, or null where it has none.
LOOK_UP = """
import ast, importlib, inspect, json, pathlib, re, sys
import cupy

def from_source(name):  # importing cupyx.scipy.linalg would load cuBLAS
    folder = pathlib.Path(cupy.__file__).parents[1] / "cupyx/scipy/linalg"
    assert name in (folder / "__init__.py").read_text()
    nodes = [node for file in folder.glob("*.py") for node in ast.parse(file.read_text()).body]
    return ast.unparse(next(n for n in nodes if getattr(n, "name", "") == name).args)

def parameters(module, path):
    if module == "cupyx.scipy.linalg":
        return from_source(path)
    found = importlib.import_module(module)
    for name in path.split("."):
        found = getattr(found, name)
    try:
        return str(inspect.signature(found))[1:].rpartition(")")[0]
    except (TypeError, ValueError):  # Cython puts it in the docstring
        line = re.match(r"[\\w.]+\\((.*)\\)", found.__doc__ or "")
        return callable(found) and line and line[1]

print(json.dumps([parameters(*name) for name in json.load(sys.stdin)]))
"""


def public(thing):
    return {
        n: v for n, v in vars(thing).items() if not n.startswith("_") and not inspect.ismodule(v)
    }


def offers():
    found = [(m, *item) for m in MODULES for item in public(importlib.import_module(m)).items()]
    for path in ("ndarray", "cuda.Stream", "cuda.Event", "cuda.runtime", "lib.stride_tricks"):
        found += [("cupy", f"{path}.{n}", v) for n, v in public(eval(f"cupy.{path}")).items()]
    pool = type(cupy.get_default_memory_pool())
    found += [("cupy", f"cuda.MemoryPool.{n}", v) for n, v in public(pool).items()]
    found += [("cupy", f"_core.flags.Flags.{n}", None) for n in vars(cupy.empty(1).flags)]
    special = [n for n in vars(cupy.ndarray) if n.startswith("__") and n != "__slots__"]
    return found + [("cupy", f"ndarray.{n}", None) for n in special]


def names_in(text):
    """Parameter names from Python's or Cython's spelling of a signature."""
    parts = [part.partition("=")[0].partition(":")[0].split() for part in text.split(",")]
    return [part[-1] for part in parts if part]


def test_every_name_and_parameter_is_in_the_real_cupy():
    found, env = offers(), {k: v for k, v in os.environ.items() if k != "PYTHONPATH"}
    command = [sys.executable, "-c", LOOK_UP]
    asked = json.dumps([item[:2] for item in found])
    done = subprocess.run(command, input=asked, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    compared = 0
    for (module, path, ours), text in zip(found, json.loads(done.stdout), strict=True):
        builtin = isinstance(ours, type) and not inspect.isfunction(ours.__init__)
        if not text or not callable(ours) or builtin or cupy.ufunc in (ours, type(ours)):
            continue
        theirs = [name for name in names_in(text) if name != "self"]
        own = [p for p in inspect.signature(ours).parameters.values() if p.name != "self"]
        if any(name.startswith("*") and name != "*" for name in theirs[:1]):
            continue  # it takes any number by position
        for at, parameter in enumerate(own):
            by_name = parameter.kind in (parameter.KEYWORD_ONLY, parameter.VAR_KEYWORD)
            allowed = [name.lstrip("*") for name in (theirs if by_name else theirs[at : at + 1])]
            assert parameter.name in allowed, f"{module}.{path} takes {theirs}, not {own}"
        compared += 1
    assert compared > 90


def test_the_back_end_uses_only_what_is_offered():
    """Also on paths that no test takes."""
    import oarlock.cuda

    for file in Path(oarlock.cuda.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Attribute) and ast.unparse(node.value) in ("cupy", "xp"):
                assert hasattr(cupy, node.attr), f"{file.name} uses cupy.{node.attr}"


def reverse(block, thread, result, *, waits):
    numbers = cuda_c.shared(I64, 64)
    numbers[thread] = thread + result[0]
    with when(thread < waits):
        if waits:
            cuda_c.barrier()
    result[1 + thread] = numbers[63 - thread]


@pytest.mark.parametrize(("waits", "complaint"), [(0, "order of its"), (40, "miss a barrier")])
def test_a_missing_barrier_fails(waits, complaint):
    kernel, result = per_block(reverse), cupy.ones(65, np.int64)
    with pytest.raises(AssertionError, match=complaint):
        kernel(1, 64, result, waits=waits)
    kernel(1, 64, result, waits=64)
    assert result[1:].tolist() == list(range(64, 0, -1))


@pytest.mark.parametrize(
    "misuse",
    [
        np.asarray,
        lambda x: x + np.ones(2),
        lambda x: np.ones(2) * x,
        lambda x: np.concatenate([x, np.ones(2)]),
        lambda x: np.ones(2).__setitem__(..., x),
        lambda x: x[np.zeros(1, int)],
        lambda x: [0][x.astype(int)[0]],
        lambda x: x.max(initial=0),
        np.maximum.accumulate,
    ],
)
def test_it_is_strict(misuse):
    with pytest.raises((TypeError, ValueError)):
        misuse(cupy.ones(2))
