"""Maps of random variables, with their inverses and the logarithms of their Jacobians."""

from __future__ import annotations

import enum
import math
from collections.abc import Sequence
from typing import Any

from oarlock import ops
from oarlock.ir.sizes import Size, broadcast_shapes, shapes_differ, violated
from oarlock.ops.define import Tensor
from oarlock.ops.nn.activation import log_sigmoid
from oarlock.ops.nn.softmax import softmax
from oarlock.ops.shape.reshape import with_shape
from paddle.distribution import constraint, variable
from paddle.distribution._common import sum_last
from paddle.distribution.distribution import Distribution

__all__ = [
    "AbsTransform",
    "AffineTransform",
    "ChainTransform",
    "ExpTransform",
    "IndependentTransform",
    "PowerTransform",
    "ReshapeTransform",
    "SigmoidTransform",
    "SoftmaxTransform",
    "StackTransform",
    "StickBreakingTransform",
    "TanhTransform",
    "Transform",
]

Sizes = Sequence[Size]


class Type(enum.Enum):
    """How a map pairs inputs with outputs."""

    BIJECTION = "bijection"
    INJECTION = "injection"
    SURJECTION = "surjection"
    OTHER = "other"

    @classmethod
    def is_injective(cls, _type: Type) -> bool:
        return _type in (cls.BIJECTION, cls.INJECTION)


class Transform:
    """A map of random variables.

    A subclass defines `_forward`, `_inverse`, and either `_forward_log_det_jacobian` or
    `_inverse_log_det_jacobian`. If it changes shapes, also `_forward_shape` and `_inverse_shape`.
    """

    _type = Type.INJECTION
    _domain: variable.Variable = variable.real
    _codomain: variable.Variable = variable.real

    def __init__(self) -> None:
        super().__init__()

    def __call__(self, input: Tensor | Distribution | Transform) -> Any:
        """Map a tensor, transform a distribution, or chain with a transform that comes next."""
        from paddle.distribution.transformed_distribution import TransformedDistribution

        if isinstance(input, Distribution):
            return TransformedDistribution(input, [self])
        if isinstance(input, Transform):
            return ChainTransform([self, input])
        return self.forward(input)

    def forward(self, x: Tensor) -> Tensor:
        """Map `x`."""
        return self._forward(self._checked(x, self._domain))

    def inverse(self, y: Tensor) -> Tensor:
        """The value that maps to `y`."""
        return self._inverse(self._checked(y, self._codomain))

    def forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        """The logarithm of the factor by which `forward` stretches volume at `x`."""
        self._checked(x, self._domain)
        if self._is_injective():
            if hasattr(self, "_forward_log_det_jacobian"):
                return self._forward_log_det_jacobian(x)
            if hasattr(self, "_inverse_log_det_jacobian"):
                return -self._inverse_log_det_jacobian(self.forward(x))
        raise NotImplementedError(
            f"{type(self).__name__} has no Jacobian determinant. That needs a one-to-one map "
            "with _forward_log_det_jacobian or _inverse_log_det_jacobian."
        )

    def inverse_log_det_jacobian(self, y: Tensor) -> Tensor:
        """The logarithm of the factor by which `inverse` stretches volume at `y`."""
        if hasattr(self, "_inverse_log_det_jacobian"):
            return self._inverse_log_det_jacobian(self._checked(y, self._codomain))
        return -self.forward_log_det_jacobian(self.inverse(y))

    def forward_shape(self, shape: Sizes) -> Sizes:
        """The shape of what `forward` makes of `shape`."""
        return self._forward_shape(_expect(self, "shape", shape, Sequence))

    def inverse_shape(self, shape: Sizes) -> Sizes:
        """The shape of what `inverse` makes of `shape`."""
        return self._inverse_shape(_expect(self, "shape", shape, Sequence))

    def _is_injective(self) -> bool:
        return Type.is_injective(self._type)

    def _checked(self, x: Tensor, kind: variable.Variable) -> Tensor:
        self._check_rank(_expect(self, "the input", x, Tensor)._shape, kind.event_rank)
        return x

    def _check_rank(self, shape: Sizes, rank: int) -> None:
        if len(shape) < rank:
            raise ValueError(
                f"{type(self).__name__}: expected at least {rank} axes, got shape {list(shape)}."
            )

    def _forward(self, x: Tensor) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} does not define _forward.")

    def _inverse(self, y: Tensor) -> Any:
        raise NotImplementedError(f"{type(self).__name__} does not define _inverse.")

    def _forward_shape(self, shape: Sizes) -> Sizes:
        self._check_rank(shape, self._domain.event_rank)
        return shape

    def _inverse_shape(self, shape: Sizes) -> Sizes:
        self._check_rank(shape, self._codomain.event_rank)
        return shape


def _expect(owner: object, what: str, value: Any, kind: type) -> Any:
    if not isinstance(value, kind):
        raise TypeError(
            f"{type(owner).__name__}: {what} must be a {kind.__name__}, got {type(value).__name__}."
        )
    return value


def _transforms(owner: object, transforms: Sequence[Transform]) -> Sequence[Transform]:
    for each in _expect(owner, "transforms", transforms, Sequence):
        _expect(owner, "each transform", each, Transform)
    return transforms


class AbsTransform(Transform):
    """``y = |x|``. The inverse and its Jacobian are pairs, for ``-y`` and ``y``."""

    _type, _codomain = Type.SURJECTION, variable.positive

    def _forward(self, x: Tensor) -> Tensor:
        return ops.abs(x)

    def _inverse(self, y: Tensor) -> tuple[Tensor, Tensor]:
        return -y, y

    def _inverse_log_det_jacobian(self, y: Tensor) -> tuple[Tensor, Tensor]:
        return ops.zeros([], y.dtype), ops.zeros([], y.dtype)


class AffineTransform(Transform):
    """``y = loc + scale * x``. The log determinant has the shape of `scale`."""

    _type = Type.BIJECTION

    def __init__(self, loc: Tensor, scale: Tensor) -> None:
        self._loc = _expect(self, "loc", loc, Tensor)
        self._scale = _expect(self, "scale", scale, Tensor)

    @property
    def loc(self) -> Tensor:
        return self._loc

    @property
    def scale(self) -> Tensor:
        return self._scale

    def _forward(self, x: Tensor) -> Tensor:
        return self._loc + self._scale * x

    def _inverse(self, y: Tensor) -> Tensor:
        return (y - self._loc) / self._scale

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return ops.log(ops.abs(self._scale))

    def _forward_shape(self, shape: Sizes) -> Sizes:
        return broadcast_shapes(shape, self._loc._shape, self._scale._shape)

    _inverse_shape = _forward_shape


class ExpTransform(Transform):
    """``y = exp(x)``."""

    _type, _codomain = Type.BIJECTION, variable.positive

    def _forward(self, x: Tensor) -> Tensor:
        return ops.exp(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return ops.log(y)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return x


class PowerTransform(Transform):
    """``y = x ** power``."""

    _type, _codomain = Type.BIJECTION, variable.positive

    def __init__(self, power: Tensor) -> None:
        self._power = _expect(self, "power", power, Tensor)

    @property
    def power(self) -> Tensor:
        return self._power

    def _forward(self, x: Tensor) -> Tensor:
        return x**self._power

    def _inverse(self, y: Tensor) -> Tensor:
        return y ** (1 / self._power)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return ops.log(ops.abs(self._power * x ** (self._power - 1)))

    def _forward_shape(self, shape: Sizes) -> Sizes:
        return broadcast_shapes(shape, self._power._shape)

    _inverse_shape = _forward_shape


class SigmoidTransform(Transform):
    """``y = 1 / (1 + exp(-x))``."""

    _codomain = variable.Variable(False, 0, constraint.Range(0.0, 1.0))

    def _forward(self, x: Tensor) -> Tensor:
        return ops.sigmoid(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return ops.logit(y)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return log_sigmoid(x) + log_sigmoid(-x)


class TanhTransform(Transform):
    """``y = tanh(x)``."""

    _type, _codomain = Type.BIJECTION, variable.Variable(False, 0, constraint.Range(-1.0, 1.0))

    def _forward(self, x: Tensor) -> Tensor:
        return ops.tanh(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return ops.atanh(y)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return 2 * (math.log(2) - x + log_sigmoid(2 * x))


class SoftmaxTransform(Transform):
    """The softmax of the last axis. It is not one-to-one, so it has no Jacobian determinant."""

    _type, _domain = Type.OTHER, variable.Independent(variable.real, 1)
    _codomain = variable.Variable(False, 1, constraint.simplex)

    def _forward(self, x: Tensor) -> Tensor:
        return softmax(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return ops.log(y)


class StickBreakingTransform(Transform):
    """Maps n numbers to n + 1 chances: each number breaks its share off what is left of 1."""

    _type, _domain = Type.BIJECTION, variable.Independent(variable.real, 1)
    _codomain = variable.Variable(False, 1, constraint.simplex)

    def _offset(self, x: Tensor) -> Tensor:
        """The shift that takes zeros to equal chances."""
        return ops.log(ops.arange(x._shape[-1], 0, -1, dtype=x.dtype))

    def _log_pieces(self, x: Tensor) -> Tensor:
        logits, zero = x - self._offset(x), ops.zeros((*x._shape[:-1], 1), x.dtype)
        left = ops.cumsum(log_sigmoid(-logits), -1)
        return ops.concat([log_sigmoid(logits), zero], -1) + ops.concat([zero, left], -1)

    def _forward(self, x: Tensor) -> Tensor:
        return ops.exp(self._log_pieces(x))

    def _inverse(self, y: Tensor) -> Tensor:
        left = ops.flip(ops.cumsum(ops.flip(y[..., 1:], -1), -1), -1)
        return ops.log(y[..., :-1] / left) + self._offset(left)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return ops.sum(self._log_pieces(x), -1)

    def _forward_shape(self, shape: Sizes) -> Sizes:
        self._check_rank(shape, 1)
        return (*shape[:-1], shape[-1] + 1)

    def _inverse_shape(self, shape: Sizes) -> Sizes:
        self._check_rank(shape, 1)
        return (*shape[:-1], shape[-1] - 1)


class ReshapeTransform(Transform):
    """Gives the last axes, of shape `in_event_shape`, the shape `out_event_shape`."""

    _type = Type.BIJECTION

    def __init__(self, in_event_shape: Sequence[int], out_event_shape: Sequence[int]) -> None:
        self._in = tuple(_expect(self, "in_event_shape", in_event_shape, Sequence))
        self._out = tuple(_expect(self, "out_event_shape", out_event_shape, Sequence))
        if math.prod(self._in) != math.prod(self._out):
            raise ValueError(f"ReshapeTransform: {self._in} and {self._out} differ in size.")
        self._domain = variable.Independent(variable.real, len(self._in))
        self._codomain = variable.Independent(variable.real, len(self._out))

    @property
    def in_event_shape(self) -> Sequence[int]:
        return self._in

    @property
    def out_event_shape(self) -> Sequence[int]:
        return self._out

    def _batch(self, shape: Sizes, event: Sizes) -> tuple[Any, ...]:
        cut = len(shape) - len(event)
        if cut < 0 or shapes_differ(shape[cut:], event):
            raise ValueError(f"ReshapeTransform: shape {list(shape)} must end in {list(event)}.")
        return tuple(shape[:cut])

    def _forward_shape(self, shape: Sizes) -> tuple[Any, ...]:
        return self._batch(shape, self._in) + self._out

    def _inverse_shape(self, shape: Sizes) -> tuple[Any, ...]:
        return self._batch(shape, self._out) + self._in

    def _forward(self, x: Tensor) -> Tensor:
        return with_shape(x, self._forward_shape(x._shape))

    def _inverse(self, y: Tensor) -> Tensor:
        return with_shape(y, self._inverse_shape(y._shape))

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return ops.zeros(self._batch(x._shape, self._in), x.dtype)


def _each_log_det(transform: Transform, x: Tensor) -> Tensor:
    """The log determinant for each event of `x`, even where it is the same for all."""
    found = transform.forward_log_det_jacobian(x)
    events = x._shape[: x.ndim - transform._domain.event_rank]
    return ops.expand(found, broadcast_shapes(found._shape, events))


class IndependentTransform(Transform):
    """`base` with `reinterpreted_batch_rank` more axes in each event, for the determinant."""

    def __init__(self, base: Transform, reinterpreted_batch_rank: int) -> None:
        self._base = _expect(self, "base", base, Transform)
        if (rank := reinterpreted_batch_rank) <= 0:
            raise ValueError(f"IndependentTransform: the rank must be above 0, got {rank}.")
        self._reinterpreted_batch_rank = rank
        self._domain = variable.Independent(base._domain, rank)
        self._codomain = variable.Independent(base._codomain, rank)

    def _is_injective(self) -> bool:
        return self._base._is_injective()

    def _forward(self, x: Tensor) -> Tensor:
        return self._base.forward(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return self._base.inverse(y)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return sum_last(_each_log_det(self._base, x), self._reinterpreted_batch_rank)

    def _forward_shape(self, shape: Sizes) -> Sizes:
        return self._base.forward_shape(shape)

    def _inverse_shape(self, shape: Sizes) -> Sizes:
        return self._base.inverse_shape(shape)


class ChainTransform(Transform):
    """`transforms` applied one after another."""

    def __init__(self, transforms: Sequence[Transform]) -> None:
        self.transforms = _transforms(self, transforms)
        if not transforms:
            return
        needed = gained = 0  # axes in an event of the input, and those added since
        for each in transforms:
            needed = max(needed, each._domain.event_rank - gained)
            gained += each._codomain.event_rank - each._domain.event_rank
        first, last = transforms[0]._domain, transforms[-1]._codomain
        self._domain = variable.Independent(first, needed - first.event_rank)
        self._codomain = variable.Independent(last, needed + gained - last.event_rank)

    def _is_injective(self) -> bool:
        return all(each._is_injective() for each in self.transforms)

    def _forward(self, x: Tensor) -> Tensor:
        for each in self.transforms:
            x = each.forward(x)
        return x

    def _inverse(self, y: Tensor) -> Tensor:
        for each in reversed(self.transforms):
            y = each.inverse(y)
        return y

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        total, rank = ops.zeros([], x.dtype), self._domain.event_rank
        for each in self.transforms:
            rank -= each._domain.event_rank
            total = total + sum_last(_each_log_det(each, x), rank)
            x, rank = each.forward(x), rank + each._codomain.event_rank
        return total

    def _forward_shape(self, shape: Sizes) -> Sizes:
        for each in self.transforms:
            shape = each.forward_shape(shape)
        return shape

    def _inverse_shape(self, shape: Sizes) -> Sizes:
        for each in reversed(self.transforms):
            shape = each.inverse_shape(shape)
        return shape


class StackTransform(Transform):
    """Applies one of `transforms` to each slice along `axis`."""

    def __init__(self, transforms: Sequence[Transform], axis: int = 0) -> None:
        if not _transforms(self, transforms):
            raise TypeError("StackTransform: pass at least one transform.")
        self._transforms, self._axis = transforms, _expect(self, "axis", axis, int)
        self._domain = variable.Stack([each._domain for each in transforms], axis)
        self._codomain = variable.Stack([each._codomain for each in transforms], axis)

    @property
    def transforms(self) -> Sequence[Transform]:
        return self._transforms

    @property
    def axis(self) -> int:
        return self._axis

    def _is_injective(self) -> bool:
        return all(each._is_injective() for each in self._transforms)

    def _slices(self, x: Tensor) -> list[tuple[Transform, Tensor]]:
        count, axis = len(self._transforms), self._axis
        if not -x.ndim <= axis < x.ndim or violated(x._shape[axis] != count):
            raise ValueError(
                f"StackTransform: axis {axis} needs one slice for each of {count} transforms, "
                f"got shape {list(x._shape)}."
            )
        return list(zip(self._transforms, ops.unbind(x, axis)))

    def _forward(self, x: Tensor) -> Tensor:
        return ops.stack([each.forward(part) for each, part in self._slices(x)], self._axis)

    def _inverse(self, y: Tensor) -> Tensor:
        return ops.stack([each.inverse(part) for each, part in self._slices(y)], self._axis)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        rank = max(each._domain.event_rank for each in self._transforms)
        parts = [
            sum_last(_each_log_det(each, part), rank - each._domain.event_rank)
            for each, part in self._slices(x)
        ]
        axis = self._axis % x.ndim
        if axis > parts[0].ndim or self._domain.event_rank > rank:  # the axis is inside the event
            return ops.sum(ops.stack(parts), 0)
        return ops.stack(parts, axis)
