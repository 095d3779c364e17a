"""The rule for elementwise ops."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.dispatch import Attrs
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor
from oarlock.formats.op_types import PIR_TYPES
from oarlock.formats.writing.writer import pir, rule
from oarlock.ops.define.elementwise import Elementwise, Scalar
from oarlock.ops.shape.broadcast import broadcast

# Ops whose operands are all inputs of the PIR op of the same name, or of the one given here.
SAME = """rsqrt sigmoid reciprocal sign relu silu hardswish softsign mish isnan isinf isfinite fmax
    fmin logical_and logical_or logical_xor logical_not gelu""".split()
RENAMED = {"pow": "elementwise_pow", "log_sigmoid": "logsigmoid", "tanhshrink": "tanh_shrink"}
# Ops whose operands after the first are these attributes, where they are plain numbers.
WITH_NUMBERS = {
    "hardsigmoid": ("slope", "offset"),
    "hardtanh": ("t_min", "t_max"),
    "leaky_relu": ("negative_slope",),
    "softplus": ("beta", "threshold"),
    "scale": ("scale", "bias"),
    "clip": ("min", "max"),
}


@rule("elementwise")
def _elementwise(out: Spec, op: Elementwise, operands: Sequence[Any], attrs: Attrs) -> Any:
    name, (x, *rest) = op.name, operands
    if name in ("cast", "fraction"):  # the second only checks its operand
        return x if isinstance(x, Tensor) else ops.full([], x, out.dtype)
    plain = isinstance(x, Tensor) and all(type(n) in (int, float) for n in rest)
    if name in WITH_NUMBERS and plain and x.dtype in (dtypes.float32, dtypes.float64):
        if name == "hardtanh" and rest == [0, 6]:
            return pir("relu6", x)
        return pir(name, x, **dict(zip(WITH_NUMBERS[name], rest, strict=True)), **attrs)
    if name in ("add", "multiply") and type(x) in (int, float):
        x, rest = rest[0], [x]
        plain = isinstance(x, Tensor)
    if name in ("add", "subtract", "multiply") and plain and x.dtype is dtypes.float32:
        factor, bias = {"add": (1, rest[0]), "subtract": (1, -rest[0])}.get(name, (rest[0], 0))
        return pir("scale", x, scale=factor, bias=bias)
    if not (isinstance(op, Scalar) or name in SAME or name in RENAMED):
        return NotImplemented
    compute = op.variant([y._data if isinstance(y, Tensor) else y for y in operands], attrs).compute
    given = [
        ops.cast(y, dtype) if isinstance(y, Tensor) else ops.full([], y, dtype)
        for y, dtype in zip(operands, compute)
    ]
    if name == "where":
        if out.dtype is dtypes.bool:
            return (given[0] & given[1]) | (~given[0] & given[2])
        return pir("where", *[broadcast(y, out.shape) for y in given])
    if name in ("real", "imag") and not given[0].dtype.is_complex:
        return given[0] if name == "real" else ops.zeros(out.shape, out.dtype)
    if name == "neg":
        return pir("scale", *given, scale=-1.0)
    if name == "polygamma" and not any(attrs.values()):
        name, attrs = "digamma", {}
    if name == "hypot":
        return ops.sqrt(given[0] * given[0] + given[1] * given[1])
    if name in ("floor", "ceil", "round", "trunc") and not out.dtype.is_inexact:
        return given[0]
    name = RENAMED.get(name, name)
    if name not in PIR_TYPES or len(PIR_TYPES[name].inputs) != len(given):
        return NotImplemented
    return pir(name, *given, **attrs)
