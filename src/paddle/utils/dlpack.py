"""Sharing tensors with other libraries through DLPack."""

from oarlock.ops.exchange import from_dlpack, to_dlpack

__all__ = ["from_dlpack", "to_dlpack"]
