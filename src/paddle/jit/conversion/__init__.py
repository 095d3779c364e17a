"""Rewriting Python's control flow, so that a graph can hold the part that depends on tensors.

`jumps` turns return, break and continue into flags. `liveness` finds the variables that outlive a
block. `rewrite` makes each block a function, and hands it to `flow`, which runs it as Python would
unless its condition is unknown. `calls` converts whatever converted code calls.
"""

from paddle.jit.conversion.calls import convert

__all__ = ["convert"]
