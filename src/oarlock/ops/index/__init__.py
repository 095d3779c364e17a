"""Reading and writing elements at positions that come from data."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:  # files below these reach them at run time, as `ops.index.scatter`
    from oarlock.ops.index import scatter
