"""What the op types of optimizers share: master weights, skipped steps, and lists of parameters."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from oarlock import ops
from oarlock.ir.sizes import shapes_differ
from oarlock.ops.define import Tensor
from oarlock.ops.math.clipping import as_number


def same_slots(*names: str) -> dict[str, str]:
    """For the newer types, whose legacy inputs are named as their parameters are."""
    return {name: name for name in names}


def updating(*names: str, camel_case: bool = True) -> dict[str, Any]:
    """The `results` and `inplace` of a type that returns the next values of these inputs."""
    outs = [f"{n.title().replace('_', '')}Out" if camel_case else f"{n}_out" for n in names]
    return {"results": outs, "inplace": dict(zip(names, outs))}


def stepped(
    rule: Callable[..., Sequence[Tensor | None]],
    param: Tensor,
    grad: Tensor,
    state: Sequence[Tensor | None],
    master: Tensor | None = None,
    multi_precision: bool = False,
    skip: Tensor | None = None,
) -> Any:
    """The next parameter, state and master weight, each in its own dtype.

    `rule` maps the weight to its next value and the next state, where None means no change.
    """
    if shapes_differ(param._shape, grad._shape):
        raise ValueError(
            f"a parameter of {list(param._shape)} got a gradient of {list(grad._shape)}."
        )
    if multi_precision and master is None and param.dtype.is_narrow:
        raise ValueError("multi_precision needs master_param, the parameter in float32.")
    has_master = multi_precision and master is not None
    weight, *rest = rule(master if has_master else param)

    def settled(old: Tensor | None, new: Tensor | None) -> Tensor | None:
        if old is None or new is None:
            return old
        if shapes_differ(old._shape, new._shape):
            raise ValueError(f"a step would turn shape {list(old._shape)} into {list(new._shape)}.")
        new = ops.cast(new, old.dtype)
        return new if skip is None else ops.where(as_number(skip), old, new)

    news = [weight, *rest, weight if has_master else None]
    return tuple(settled(*pair) for pair in zip([param, *state, master], news, strict=True))


def for_each(step: Callable[..., Sequence[Any]], *lists: Sequence[Any] | None) -> Any:
    """Call `step` for each parameter, and make a list of each result. The first list has them.

    A list that is left out gives None to each call, and a list of one item gives that to each.
    """
    if not (count := len(lists[0] or ())):
        raise ValueError("the list of parameters is empty.")
    columns = [list(items or [None]) for items in lists]
    if wrong := [len(items) for items in columns if len(items) not in (1, count)]:
        raise ValueError(f"{count} parameters need lists of that length, got one of {wrong[0]}.")
    found = [step(*[items[at % len(items)] for items in columns]) for at in range(count)]
    return tuple(None if results[0] is None else list(results) for results in zip(*found))
