"""Models, datasets, transforms and operators for images."""

from paddle.vision import datasets, models, ops, transforms
from paddle.vision.datasets import *
from paddle.vision.image import get_image_backend, image_load, set_image_backend
from paddle.vision.models import *
from paddle.vision.transforms import *

__all__ = ["get_image_backend", "image_load", "set_image_backend"]
