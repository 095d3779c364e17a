"""Ops that only rearrange elements: reshaping, slicing, joining and repeating."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:  # files below these reach them at run time, as `ops.shape.broadcast`
    from oarlock.ops.shape import broadcast
