"""Models, datasets, transforms and operators for images."""

from paddle.vision import models
from paddle.vision.models import *
