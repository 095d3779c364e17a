"""Functions on sequences."""

from oarlock.ops.diagonals import diag_embed
from oarlock.ops.nn.lookup import sequence_mask
