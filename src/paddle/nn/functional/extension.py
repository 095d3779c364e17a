"""Functions on sequences."""

from oarlock.ops.nn.decoding import gather_tree
from oarlock.ops.nn.embedding import sequence_mask
from oarlock.ops.nn.patches import temporal_shift
from oarlock.ops.shape.diagonals import diag_embed
