"""Learning on graphs: passing messages along edges, pooling segments, and sampling subgraphs."""

from paddle import _paths
from paddle.geometric._messages import *
from paddle.geometric._subgraphs import *

__all__ = [
    "reindex_graph",
    "reindex_heter_graph",
    "sample_neighbors",
    "segment_max",
    "segment_mean",
    "segment_min",
    "segment_sum",
    "send_u_recv",
    "send_ue_recv",
    "send_uv",
    "weighted_sample_neighbors",
]

_paths.complete(__name__)
