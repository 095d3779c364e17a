"""Running a saved model: make a `Config`, then `create_predictor`."""

from paddle import _paths
from paddle.inference.config import Config, PlaceType, PrecisionType
from paddle.inference.predictor import (
    DataType,
    Predictor,
    PredictorPool,
    Tensor,
    create_predictor,
    get_num_bytes_of_data_type,
    get_version,
)

__all__ = [
    "Config",
    "DataType",
    "PlaceType",
    "PrecisionType",
    "Predictor",
    "PredictorPool",
    "Tensor",
    "create_predictor",
    "get_num_bytes_of_data_type",
    "get_version",
]


_paths.complete(__name__)
