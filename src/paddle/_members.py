"""The members of a tensor that need Paddle's Programs or parameters, which the engine lacks."""

from __future__ import annotations

from typing import Any

from oarlock.core.tensor import Tensor, is_symbolic
from oarlock.ops.define import method
from oarlock.ops.tensor.memory import is_released
from paddle.static.program import default_main_program, program_of


def _block(x: Tensor) -> Any:
    """The block of its Program. An eager tensor has the default one's, for initializers."""
    own = not is_released(x) and is_symbolic(x) and program_of(x)
    return (own or default_main_program()).global_block()


@method
def create_parameter(
    shape: Tensor,
    dtype: Any,
    name: str | None = None,
    attr: Any = None,
    is_bias: bool = False,
    default_initializer: Any = None,
) -> Any:
    """`paddle.create_parameter`, with this tensor as the shape."""
    from paddle.nn import parameter

    return parameter.create_parameter(shape, dtype, name, attr, is_bias, default_initializer)


Tensor.block = property(_block)
