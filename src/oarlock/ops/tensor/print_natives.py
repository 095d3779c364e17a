"""The op type that prints a tensor each time that a model runs."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

from oarlock.core.tensor import edge_of
from oarlock.ops.define import Array, Primitive, Spec, Tensor, check_choice, native
from oarlock.ops.define.views import copy_op


class Show(Primitive):
    """Prints its lines and then some elements, as long as `turns` has items left."""

    runs_on_host = True
    has_effect = True

    def infer(self, x: Spec, **attrs: Any) -> tuple[()]:
        return ()

    def kernel(self, x: Array, *, lines: Any, count: int, turns: Iterator[int]) -> tuple[()]:
        if next(turns, None) is not None:
            elements = " ".join(map(str, x.ravel()[: None if count < 0 else count]))
            shown = [f"  - shape: {list(x.shape)}" if line is None else line for line in lines]
            print(*shown, f"  - data: [{elements}]", sep="\n")
        return ()


show_op = Show()


@native(slots={"in_": "In"})
def print_native(
    in_: Tensor,
    first_n: int = -1,
    message: str = "",
    summarize: int = 20,
    print_tensor_name: bool = True,
    print_tensor_type: bool = True,
    print_tensor_shape: bool = True,
    print_tensor_layout: bool = True,
    print_tensor_lod: bool = True,
    print_phase: str = "BOTH",
    is_forward: bool = True,
) -> Tensor:
    """Return a copy. The "BACKWARD" phase prints its gradient. No tensor has levels of detail."""
    check_choice("print_phase", phase := print_phase.lower(), ("forward", "backward", "both"))

    def printer(name: str) -> Any:
        lines = [
            (print_tensor_name, f"Variable: {name}"),
            (message, f"  - message: {message}"),
            (print_tensor_shape, None),
            (print_tensor_layout, "  - layout: NCHW"),
            (print_tensor_type, f"  - dtype: {in_.dtype.label}"),
        ]
        shown = tuple(line for wanted, line in lines if wanted)
        turns = itertools.count() if first_n < 0 else iter(range(first_n))

        def show(x: Tensor) -> None:
            show_op(x, lines=shown, count=summarize, turns=turns)

        return show

    result = copy_op(in_)
    if phase != ("backward" if is_forward else "forward"):
        printer(in_.name)(in_)
    if phase != "forward" and (edge := edge_of(result)) is not None:
        edge.hooks = {-1: printer(f"{in_.name}@GRAD")}
    return result
