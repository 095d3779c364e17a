"""The few of Paddle's native ops whose positional arguments are those of a function here."""

from oarlock.ops import add, cast, divide, matmul, multiply, subtract
from oarlock.ops.nn.activation import relu, swiglu

__all__ = ["add", "cast", "divide", "matmul", "multiply", "relu", "subtract", "swiglu"]
