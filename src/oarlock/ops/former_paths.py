"""Pickles name a function by its module. These are the modules that earlier releases wrote."""

from __future__ import annotations

import importlib
import sys
from types import ModuleType
from typing import Any

# Under `oarlock.ops`: each former module, and where its names are now.
MOVED = {
    **{name: [f"tensor.{name}"] for name in "assignment casts constructors conversion".split()},
    **{name: [f"tensor.{name}"] for name in "creation devices gradients hooks printing".split()},
    **{name: [f"math.{name}"] for name in "arithmetic bits clipping complex_numbers".split()},
    **{name: [f"math.{name}"] for name in "histograms logic reductions scans searching".split()},
    **{name: [f"math.{name}"] for name in "sorting special statistics trigonometric".split()},
    "attributes": ["tensor.attributes", "shape.queries"],
    "contractions": ["linalg.einsum"],
    "cutting": ["shape.slice", "shape.split"],
    "diagonals": ["shape.diagonals"],
    "distinct": ["math.unique"],
    "exchange": ["tensor.interop"],
    "exponential": ["math.exponential", "math.special", "math.trigonometric"],
    "fourier": ["math.fft"],
    "framing": ["math.signal"],
    "gathering": ["index.gather"],
    "grids": ["shape.meshgrid"],
    "joining": ["shape.concat"],
    "products": ["linalg.matmul"],
    "rearranging": [f"shape.{name}" for name in "flip repeat reshape transpose broadcast".split()],
    "sampling": ["random.sampling", "random.discrete", "random.categorical"],
    "scattering": ["index.scatter"],
    "selecting": ["index.select"],
    "shaping": ["shape.reshape", "shape.transpose", "shape.broadcast"],
    "slicing": ["shape.split"],
    "strided": ["shape.strided"],
    "detection.regions": ["detection.roi"],
    "detection.selection": ["detection.nms", "detection.proposals"],
    "nn.alignments": ["nn.ctc"],
    "nn.lookup": ["nn.embedding"],
    "nn.recurrence": ["nn.rnn"],
    "nn.resizing": ["nn.interpolate"],
    "nn.warping": ["nn.grid_sample"],
}


class FormerModule(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if not name.startswith("__"):
            for path in MOVED[self.__name__.removeprefix("oarlock.ops.")]:
                if hasattr(module := importlib.import_module(f"oarlock.ops.{path}"), name):
                    return getattr(module, name)
        raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")


sys.modules.update({f"oarlock.ops.{old}": FormerModule(f"oarlock.ops.{old}") for old in MOVED})
