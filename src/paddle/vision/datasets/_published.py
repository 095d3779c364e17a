"""What the published datasets share."""

from collections.abc import Collection
from typing import Any

import numpy as np
from PIL import Image

import paddle
from paddle.dataset._cached import Cached
from paddle.vision.image import _chosen


class Published(Cached):
    """A dataset that gives its images in the form of `backend`, after `transform`."""

    def __init__(
        self, mode: str, modes: Collection[str], transform: Any, backend: str | None
    ) -> None:
        if mode.lower() not in modes:
            raise AssertionError(
                f"{type(self).__name__}: mode must be one of {list(modes)}, got {mode!r}."
            )
        self.mode, self.transform, self.backend = mode.lower(), transform, _chosen(backend)
        if self.backend == "tensor":
            raise ValueError(
                f"{type(self).__name__}: backend must be 'pil' or 'cv2'. For tensors, use ToTensor."
            )
        self.dtype = paddle.get_default_dtype()

    def _image(self, pixels: np.ndarray) -> Any:
        image: Any = (
            Image.fromarray(pixels.astype(np.uint8, copy=False))
            if self.backend == "pil"
            else pixels
        )
        if self.transform is not None:
            image = self.transform(image)
        return image if self.backend == "pil" else image.astype(self.dtype)
