"""Lists of tensors that the branches and loops of a graph can read and write."""

from oarlock.ops.tensor.array import array_length, array_read, array_write, create_array

__all__ = ["array_length", "array_read", "array_write", "create_array"]
