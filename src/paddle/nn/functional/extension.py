"""Functions on sequences."""

from oarlock.ops.diagonals import diag_embed
from oarlock.ops.nn.decoding import gather_tree
from oarlock.ops.nn.lookup import sequence_mask
from oarlock.ops.nn.patches import temporal_shift
