"""The ways to run a function of tensors on arrays, and to differentiate it.

A function takes and returns tensors by name. A gradient is that of the sum of the named results,
each weighted by its cotangent.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Collection, Iterator, Mapping

import paddle
from oarlock.compiler.passes import decompose, prune
from oarlock.compiler.plan import Plan
from oarlock.core.places import move
from oarlock.core.state import scoped, state
from oarlock.core.tensor import Array, Tensor, graph_value, memory_of, wrap
from oarlock.ir.graph import Graph
from oarlock.ops.tensor.conversion import to_numpy
from oarlock.ops.tensor.creation import read_array
from op_test.utils import dygraph_guard, static_guard
from paddle import jit, static

Arrays = dict[str, Array]
Tensors = dict[str, Tensor]
Function = Callable[[Tensors], Tensors]


def differentiated(function: Function, wanted: Collection[str], cotangents: Arrays) -> Function:
    def gradients(inputs: Tensors) -> Tensors:
        results = function(inputs)
        seeds = [paddle.to_tensor(cotangent) for cotangent in cotangents.values()]
        outputs, sources = [results[name] for name in cotangents], [inputs[name] for name in wanted]
        grads = paddle.grad(outputs, sources, seeds, allow_unused=True)
        return {
            name: paddle.zeros_like(inputs[name]) if grad is None else grad
            for name, grad in zip(wanted, grads)
        }

    return gradients


def eager(function: Function, arrays: Mapping[str, Array], tracked: Collection[str] = ()) -> Arrays:
    with dygraph_guard(), scoped(grad_enabled=True):
        inputs = {n: paddle.to_tensor(a, stop_gradient=n not in tracked) for n, a in arrays.items()}
        return {name: to_numpy(x) for name, x in function(inputs).items()}


@contextlib.contextmanager
def _traced(function: Function, arrays: Arrays, tracked: Collection[str]) -> Iterator[Tensors]:
    with static_guard(), static.program_guard(static.Program()), scoped(grad_enabled=True):
        inputs = {name: static.data(name, a.shape, a.dtype) for name, a in arrays.items()}
        for name in tracked:
            inputs[name].stop_gradient = False
        yield function(inputs)


def in_program(function: Function, arrays: Arrays, tracked: Collection[str] = ()) -> Arrays:
    with _traced(function, arrays, tracked) as results:
        return dict(zip(results, static.Executor().run(None, arrays, list(results.values()))))


def decomposed(
    function: Function, arrays: Arrays, tracked: Collection[str] = (), gone: Collection[str] = ()
) -> Arrays:
    """Run the primitives that the function expands to. None of them may have a name in `gone`."""
    with _traced(function, arrays, tracked) as results:
        tracer = static.default_main_program()._tracer
        outputs = [graph_value(tracer.lift(x)) for x in results.values()]
    graph = prune(decompose(Graph(tracer.graph.inputs, tracer.graph.nodes, outputs)))
    if left := sorted({node.op.name for node in graph.nodes}.intersection(gone)):
        raise AssertionError(f"{left[0]} is declared a composite, but it does not decompose.")
    plan = Plan(graph)
    outside = {graph_value(c.start): memory_of(c.source) for c in tracer.captures.values()}
    fed = [outside[v] if v in outside else read_array(arrays[str(v.name)]) for v in plan.inputs]
    fed = [move(array, state.place) for array in fed]
    with dygraph_guard():
        return {name: to_numpy(wrap(array)) for name, array in zip(results, plan(fed))}


def compiled(function: Function) -> Function:
    return jit.to_static(function, full_graph=True)
