"""Sharing tensors with other libraries through DLPack."""

from oarlock.ops.tensor.interop import from_dlpack, to_dlpack

__all__ = ["from_dlpack", "to_dlpack"]
