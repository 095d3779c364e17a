"""Linear maps, dropout and padding."""

from oarlock.ops.nn.distances import cosine_similarity
from oarlock.ops.nn.dropout import *
from oarlock.ops.nn.embedding import label_smooth
from oarlock.ops.nn.interpolate import *
from oarlock.ops.nn.linear import *
from oarlock.ops.nn.padding import *
from oarlock.ops.nn.patches import fold, unfold
from paddle import _paths

_paths.complete(__name__)
