"""Elementwise functions, reductions, scans, sorting and transforms."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:  # files below these reach them at run time, as `ops.math.reductions`
    from oarlock.ops.math import reductions
