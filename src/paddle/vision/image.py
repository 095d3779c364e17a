"""Reading images, and the form in which datasets give them."""

from typing import Any

import numpy as np
from PIL import Image, ImageOps

import paddle
from oarlock.core.interrupts import pass_interrupt

_BACKENDS = ("pil", "cv2", "tensor")
_backend = "pil"


def _chosen(backend: str | None) -> str:
    if backend is not None and backend not in _BACKENDS:
        raise ValueError(f"the image backend must be one of {list(_BACKENDS)}, got {backend!r}.")
    return backend or _backend


def set_image_backend(backend: str) -> None:
    """Choose PIL images ("pil"), arrays as OpenCV gives them ("cv2") or tensors ("tensor")."""
    global _backend
    _backend = _chosen(backend)


def get_image_backend() -> str:
    """The name that `set_image_backend` last got; at first "pil"."""
    return _backend


def _read_rgb(path: Any, backend: str) -> Image.Image:
    """Only OpenCV turns a photo upright by its EXIF tag."""
    with open(path, "rb") as file:
        try:
            image: Image.Image = Image.open(file)
            if backend == "cv2":
                ImageOps.exif_transpose(image, in_place=True)
            if image.mode.startswith("I;16"):  # converting would clip these to white
                image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
            return image.convert("RGB")
        except (OSError, SyntaxError, ValueError) as error:
            pass_interrupt(error)
            raise OSError(
                f"cannot read the image {path} ({error}). Replace or remove it."
            ) from error


def image_load(path: Any, backend: str | None = None) -> Any:
    """The file as a PIL image, a BGR array of [H, W, 3], or an RGB tensor of [3, H, W]."""
    backend = _chosen(backend)
    if backend == "pil":
        return Image.open(path)
    pixels = np.asarray(_read_rgb(path, backend))
    return (
        pixels[..., ::-1].copy()
        if backend == "cv2"
        else paddle.to_tensor(pixels.transpose(2, 0, 1))
    )
