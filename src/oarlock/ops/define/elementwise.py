"""Elementwise ops: each call is one kernel and one tape node, however many steps it has.

An op is traced once for each combination of operand types into a flat `Expression`, with all casts
explicit: operands go to the dtype of its `Rule` (float32 for narrower floats), and the result is
rounded once. Its gradient is another elementwise op, so that is fused too, at every order.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.autograd.nodes import Node, Output, next_order
from oarlock.autograd.saved import Saved, SavingNode
from oarlock.autograd.tape import attach, pullback
from oarlock.core import dtypes
from oarlock.core.backend import Kernel
from oarlock.core.cache import BoundedCache
from oarlock.core.devices import Device
from oarlock.core.dispatch import CACHE_SIZE, Attrs, Op, explain
from oarlock.core.dtypes import OF_PYTHON, DType, dtype_of, widened
from oarlock.core.modes import eagerly, within
from oarlock.core.places import CPU, common_place
from oarlock.core.spec import Spec
from oarlock.core.state import state
from oarlock.core.tensor import Tensor, edge_of, wrap
from oarlock.ir.expression import Expression, ExpressionBuilder, Term
from oarlock.ir.graph import Graph, Value
from oarlock.ir.sizes import Dim, broadcast_shapes, number_type, same_shape
from oarlock.ir.tracer import Tracer, expand
from oarlock.ops.define.arguments import as_operand
from oarlock.ops.define.promotion import PYTHON_NUMBER, TENSOR, ZERO_DIM, OperandType, Rule


class Elementwise(Op):
    """Operands are tensors that broadcast, or Python numbers, which are run-time inputs too."""

    def __init__(
        self, name: str, rule: Rule, body: Any, vjp: Any = None, holomorphic: bool = True
    ) -> None:
        self.name, self.rule, self.body = name, rule, body
        self.vjp = vjp  # (grad, out, *operands, **attrs); without one, it is derived from the body
        self.holomorphic = holomorphic  # if so, `vjp` is written as for reals and conjugated here
        self._variants: dict[tuple[Any, ...], Variant] = BoundedCache(CACHE_SIZE)
        self._by_types: dict[tuple[Any, ...], tuple[Variant, Kernel]] = BoundedCache(CACHE_SIZE)
        self.shortcuts = BoundedCache(CACHE_SIZE)

    def gradient(self, vjp: Callable[..., Any]) -> Callable[..., Any]:
        """Decorates a gradient to use in place of the derived one."""
        self.vjp = vjp
        return vjp

    def operands(self, inputs: Sequence[Any]) -> Sequence[Any]:
        return [*map(as_operand, inputs)]

    def eager(self, operands: Sequence[Any], attrs: Attrs) -> Any:
        arrays = [x._data if isinstance(x, Tensor) else x for x in operands]
        key = _types(operands, attrs)
        try:
            found = self._by_types.get(key)
            if found is None:
                if any(as_operand(x) is not x for x in operands):
                    return self.eager(self.operands(operands), attrs)
                found = self._remember(key, arrays, attrs)
            variant, kernel = found
            data = kernel(*arrays)
        except Exception as error:
            return self._recover(error, operands, arrays, attrs)
        result = tuple(map(wrap, data)) if type(data) is tuple else wrap(data)
        if state.grad_enabled:
            variant.record(operands, result)
        return result

    def shortcut(self, inputs: Sequence[Any], attrs: Attrs) -> tuple[Kernel, Any] | None:
        found = self._by_types.get(_types(inputs, attrs))
        return None if found is None else (found[1], found[0].record)

    def _remember(self, key: Any, arrays: Sequence[Any], attrs: Attrs) -> tuple[Variant, Kernel]:
        variant, types = self.variant(arrays, attrs), set(map(type, arrays))
        on_host = types - OF_PYTHON.keys() == {np.ndarray}  # or else each call finds its place
        found = variant, variant.kernels[CPU.device] if on_host else variant.kernels.run
        self._by_types[key] = found
        return found

    def _recover(self, error: Exception, operands: Any, arrays: Any, attrs: Attrs) -> Any:
        huge = [type(x) is int and not -(2**63) <= x < 2**63 for x in operands]
        if any(huge) and any(isinstance(x, Tensor) and x.dtype.is_inexact for x in operands):
            return self(*[float(x) if big else x for x, big in zip(operands, huge)], **attrs)
        try:
            broadcast_shapes(*(x._shape for x in operands if isinstance(x, Tensor)))
        except ValueError as mismatch:
            error = mismatch
        raise explain(error, self.name, operands) from None

    def _rank_matters(self, kinds: Sequence[OperandType]) -> bool:
        promoted = kinds[self.rule.conditions :]
        return len({kind.dtype for kind in promoted if kind.strength != PYTHON_NUMBER}) > 1

    def variant(self, operands: Sequence[Any], attrs: Attrs) -> Variant:
        """The op for these arrays, specs or numbers."""
        kinds = [_kind(x) for x in operands]
        if not self._rank_matters(kinds):
            kinds = [k._replace(strength=TENSOR) if k.strength == ZERO_DIM else k for k in kinds]
        key = (*kinds, *attrs.items())
        if (variant := self._variants.get(key)) is None:
            variant = self._variants[key] = Variant(self, tuple(kinds), attrs)
        return variant

    def infer(self, *operands: Any, **attrs: Any) -> Any:
        shape = broadcast_shapes(*(x.shape for x in operands if isinstance(x, Spec)))
        specs = [Spec(shape, dtype) for dtype in self.variant(operands, attrs).results]
        return specs[0] if len(specs) == 1 else tuple(specs)

    def run(self, arrays: Sequence[Any], attrs: Attrs) -> Any:
        with eagerly(grad_enabled=False):
            result = self(*[x if type(x) in OF_PYTHON else wrap(x) for x in arrays], **attrs)
        return tuple(x._data for x in result) if type(result) is tuple else result._data

    def kernel_for(self, arrays: Sequence[Any], attrs: Attrs) -> Kernel:
        if any(type(x) is int and not -(2**63) <= x < 2**63 for x in arrays):
            return super().kernel_for(arrays, attrs)
        broadcast_shapes(*(x.shape for x in arrays if type(x) not in OF_PYTHON))
        return self.variant(arrays, attrs).kernels.for_operands(arrays)

    def record(self, inputs: Sequence[Any], result: Any, attrs: Attrs) -> None:
        operands = [x._data if isinstance(x, Tensor) else x for x in inputs]
        self.variant(operands, attrs).record(inputs, result)

    def unfused(self, operands: Sequence[Any], attrs: Attrs) -> Graph:
        """The body as a graph of other ops, whose inputs are the operands that are not numbers."""
        variant = self.variant(operands, attrs)
        shape = broadcast_shapes(*(x.shape for x in operands if isinstance(x, Spec)))

        def body(*tensors: Tensor) -> Any:
            given = iter(tensors)
            values = [
                ops.cast(next(given), dtype) if isinstance(x, Spec) else ops.full([], x, dtype)
                for x, dtype in zip(operands, variant.compute)
            ]
            found = self.body(*values, **attrs)
            return tuple(
                ops.tensor.creation.filled(shape, x, dtype)
                if not isinstance(x, Tensor)
                else ops.shape.broadcast.broadcast(ops.cast(x, dtype), shape)
                for x, dtype in zip(found if isinstance(found, tuple) else [found], variant.results)
            )

        return expand(body, [x for x in operands if isinstance(x, Spec)]).body

    # How a variant's expression is made.

    def compute_dtypes(self, kinds: Sequence[OperandType]) -> list[DType]:
        conditions = min(self.rule.conditions, len(kinds))
        common = widened(self.rule.common(kinds))
        return [dtypes.bool] * conditions + [common] * (len(kinds) - conditions)

    def steps(self, tracer: ScalarTracer, operands: list[int], attrs: Attrs) -> list[int]:
        with within(tracer, grad_enabled=False, saved_hooks=None):
            result = self.body(*map(tracer.tensor, operands), **attrs)
        return [tracer.term(x) for x in (result if isinstance(result, tuple) else [result])]

    def result_dtypes(self, kinds: Sequence[OperandType], computed: Sequence[DType]) -> list[DType]:
        common = self.rule.common(kinds)
        return [common if dtype is widened(common) else dtype for dtype in computed]


class Scalar(Elementwise):
    """A single step, whose body is a NumPy function. Code generators know some of these by name."""

    def steps(self, tracer: ScalarTracer, operands: list[int], attrs: Attrs) -> list[int]:
        dtype = self.rule.result(tracer.builder.terms[operands[-1]].dtype)
        function = functools.partial(self.body, **attrs) if attrs else self.body
        return [tracer.builder.add(Term(self.name, tuple(operands), dtype, function))]


class Cast(Elementwise):
    def compute_dtypes(self, kinds: Sequence[OperandType]) -> list[DType]:
        return [kinds[0].dtype]

    def steps(self, tracer: ScalarTracer, operands: list[int], attrs: Attrs) -> list[int]:
        return [tracer.builder.cast(operands[0], attrs["dtype"])]

    def result_dtypes(self, kinds: Sequence[OperandType], computed: Sequence[DType]) -> list[DType]:
        return list(computed)


cast_op = Cast("cast", Rule(), None, lambda grad, out, x, dtype: grad, holomorphic=False)


def scalar(
    name: str, rule: Rule, kernel: Any, vjp: Any = None, holomorphic: bool = True
) -> Elementwise:
    """An elementwise primitive. Without a `vjp` its gradient is zero."""
    return Scalar(name, rule, kernel, vjp or (lambda *args, **attrs: ()), holomorphic)


def elementwise(rule: Rule, holomorphic: bool = True) -> Callable[[Any], Elementwise]:
    """Declare an elementwise composite. Its body gets every operand as a tensor of one dtype."""
    return lambda body: Elementwise(
        body.__name__.removesuffix("_op"), rule, body, None, holomorphic
    )


def _types(operands: Sequence[Any], attrs: Attrs) -> tuple[Any, ...]:
    key: tuple[Any, ...] = (*attrs.items(),)
    for x in operands:
        if isinstance(x, Tensor):  # a 0-d one counts less in promotion
            key += ((data := x._data).dtype, type(data), not data.ndim)
        else:
            key += (type(x),)
    return key


def _kind(operand: Any) -> OperandType:
    if type(operand) in OF_PYTHON:
        return OperandType(OF_PYTHON[type(operand)], PYTHON_NUMBER)
    if isinstance(operand, Dim):
        return OperandType(OF_PYTHON[number_type(operand)], PYTHON_NUMBER)
    return OperandType(dtype_of(operand.dtype), TENSOR if operand.ndim else ZERO_DIM)


class ScalarTracer(Tracer):
    """Inlines each elementwise op into one expression. Its tensors are 0-d."""

    def __init__(self) -> None:
        super().__init__()
        self.builder = ExpressionBuilder()
        self._terms: dict[Value, int] = {}

    def value(self, term: int) -> Value:
        value = Value((), self.builder.terms[term].dtype, self)
        self._terms[value] = term
        return value

    def tensor(self, term: int) -> Tensor:
        return wrap(self.value(term))

    def term(self, x: Any) -> int:
        x = x._data if isinstance(x, Tensor) else x
        if type(x) in OF_PYTHON:
            return self.builder.add(Term("constant", (), OF_PYTHON[type(x)], x))
        if not isinstance(x, Value) or x not in self._terms:
            raise TypeError("an elementwise op must take every tensor that it uses as an operand.")
        return self._terms[x]

    def emit(self, op: Op, inputs: Sequence[Any], attrs: Attrs) -> Any:
        if not isinstance(op, Elementwise):
            raise TypeError("this op is not elementwise, so an elementwise op cannot use it.")
        expression = op.variant(inputs, attrs).expression
        values = [*map(self.value, self.builder.inline(expression, [*map(self.term, inputs)]))]
        return values[0] if len(values) == 1 else tuple(values)


class Kernels(dict[Device, Kernel]):
    """The kernel of one expression on each device, chosen when it is first needed there."""

    def __init__(self, name: str, expression: Expression) -> None:
        self.name, self.expression = name, expression

    def __missing__(self, device: Device) -> Kernel:
        return self.setdefault(device, device.elementwise(self.name, self.expression))

    def for_operands(self, operands: Sequence[Any]) -> Kernel:
        device = common_place(operands).device
        return device.accepting(self[device], operands)

    def run(self, *operands: Any) -> Any:
        return self.for_operands(operands)(*operands)


class Variant:
    """An elementwise op for one combination of operand types and attributes."""

    def __init__(self, op: Elementwise, kinds: tuple[OperandType, ...], attrs: Attrs) -> None:
        self.op, self.kinds, self.attrs = op, kinds, attrs
        self.compute = op.compute_dtypes(kinds)
        tracer = ScalarTracer()
        builder = tracer.builder
        operands = [builder.add(Term("input", (), k.dtype, at)) for at, k in enumerate(kinds)]
        if op.rule.compares:  # 0.1 equals a float16 0.1 only if it is rounded as that was
            operands = [builder.cast(term, op.rule.common(kinds)) for term in operands]
        outputs = op.steps(tracer, [*map(builder.cast, operands, self.compute)], attrs)
        self.results = op.result_dtypes(kinds, [builder.terms[term].dtype for term in outputs])
        self.expression: Expression = builder.finish(
            [kind.dtype for kind in kinds],
            [kind.strength == PYTHON_NUMBER for kind in kinds],
            [*map(builder.cast, outputs, self.results)],
        )
        differentiable = any(dtype.is_inexact for dtype in self.results)
        self._takes_gradient = [
            differentiable and kind.dtype.is_inexact and kind.strength != PYTHON_NUMBER
            for kind in kinds
        ]
        self._backwards: dict[tuple[bool, ...], Backward] = BoundedCache(CACHE_SIZE)
        self.kernels = Kernels(op.name, self.expression)

    def backward(self, needs: tuple[bool, ...]) -> Backward:
        if (backward := self._backwards.get(needs)) is None:
            backward = self._backwards[needs] = Backward(self, needs)
        return backward

    def record(self, operands: Sequence[Any], result: Any) -> None:
        edges, needs = [], []
        for x, takes in zip(operands, self._takes_gradient):
            edge = (x._edge if x._view is None else edge_of(x)) if takes else None
            edges.append(edge)
            needs.append(edge is not None)
        if True in needs:
            backward = self.backward(tuple(needs))
            attach(ElementwiseNode(self, backward, edges, operands, result), result)


class ElementwiseGradient(Elementwise):
    """Maps (grads, results, operands) of a variant to the gradients of some of its operands."""

    def __init__(self, variant: Variant, wanted: Sequence[int]) -> None:
        super().__init__(f"{variant.op.name}_grad", Rule(), self._body, holomorphic=False)
        self.of, self.wanted = variant, wanted

    def _rank_matters(self, kinds: Sequence[OperandType]) -> bool:
        return False

    def compute_dtypes(self, kinds: Sequence[OperandType]) -> list[DType]:
        return [*map(widened, self.of.results * 2), *self.of.compute]

    def result_dtypes(self, kinds: Sequence[OperandType], computed: Sequence[DType]) -> list[DType]:
        return [self.of.kinds[position].dtype for position in self.wanted]

    def _body(self, *args: Tensor) -> tuple[Any, ...]:
        op, attrs, count = self.of.op, self.of.attrs, len(self.of.results)
        grads, results, operands = args[:count], args[count : 2 * count], args[2 * count :]
        if op.vjp is None:
            needs = [position in self.wanted for position in range(len(operands))]
            parts = pullback(functools.partial(op.body, **attrs), operands, needs, grads)
        else:
            conj = ops.conj if op.holomorphic else lambda x: x
            grads = tuple(map(conj, grads))
            given = (grads, results) if count > 1 else (*grads, *results)
            found = op.vjp(*given, *operands, **attrs)
            found = found if isinstance(found, tuple) else (found,)
            parts = [None if part is None else conj(part) for part in found]
        known = dict(enumerate(parts))
        return tuple(0.0 if known.get(at) is None else known[at] for at in self.wanted)


class Backward:
    """How a variant gets the gradients of the operands in `needs`, and what that must save."""

    def __init__(self, variant: Variant, needs: tuple[bool, ...]) -> None:
        wanted = [position for position, need in enumerate(needs) if need]
        types = [*variant.results * 2, *(kind.dtype for kind in variant.kinds)]
        specs = [Spec((), dtype) for dtype in types]
        whole = ElementwiseGradient(variant, wanted).variant(specs, {}).expression
        count = len(variant.results)
        terms = [whole.terms[output] for output in whole.outputs]
        # The gradient of a sum's operand is the incoming one, which needs no kernel.
        computed = [at for at, term in zip(wanted, terms) if count > 1 or term[::3] != ("input", 0)]
        self.wanted, self.op = wanted, ElementwiseGradient(variant, computed)
        self.used = sorted(
            at - count for at in whole.used_inputs if at >= count
        )  # results, then operands


class ElementwiseNode(SavingNode):
    def __init__(
        self,
        variant: Variant,
        backward: Backward,
        edges: Sequence[Node | None],
        operands: Sequence[Any],
        result: Any,
    ) -> None:
        self.variant, self.name, self.edges = variant, variant.op.name, edges
        self.order = next_order()
        self.shapes: list[Any] = [None] * len(edges)
        for position in backward.wanted:
            self.shapes[position] = operands[position]._data.shape
        values = (*result, *operands) if type(result) is tuple else (result, *operands)
        saved: list[Any] = [False] * len(values)  # False stands in for what is not used
        for position in backward.used:
            x = values[position]
            saved[position] = Saved(x) if isinstance(x, Tensor) else x
        self.saved = saved

    def backward(self, grad: Any, needs: Sequence[bool]) -> Sequence[Any]:
        backward = self.variant.backward(tuple(needs))
        parts: list[Any] = [grad] * len(needs)
        if computed := backward.op.wanted:
            count, saved = len(self.variant.results), self.take_saved()
            if count == 1:
                grads, edges = [grad], (self, *self.edges)
            else:
                grads = [grad.get(at, False) for at in range(count)]
                edges = (*[Output(self, at) for at in range(count)], *self.edges)
            values: list[Any] = [False] * len(saved)
            for position in backward.used:
                item = saved[position]
                values[position] = (
                    item.restore(self.name, edges[position]) if type(item) is Saved else item
                )
            found = backward.op(*grads, *values)
            for position, part in zip(computed, found if type(found) is tuple else [found]):
                parts[position] = part
        for position in backward.wanted:
            if not same_shape(parts[position]._data.shape, shape := self.shapes[position]):
                parts[position] = ops.math.reductions.sum_to_op(parts[position], shape=shape)
        return parts
