"""Datasets of the image files under a folder."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np

from paddle.io import Dataset
from paddle.vision import image

IMG_EXTENSIONS = (".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp")
Function = Callable[[Any], Any] | None


def default_loader(path: str) -> Any:
    """The image in RGB, in the form of the current backend."""
    backend = image.get_image_backend()
    if backend == "tensor":
        return image.image_load(path)
    photo = image._read_rgb(path, backend)
    return np.array(photo) if backend == "cv2" else photo


def _files(root: str, extensions: Any, is_valid_file: Function) -> list[str]:
    """Without `is_valid_file`, the `._name` files in which macOS keeps attributes are left out."""
    endings = tuple(
        e.lower() for e in ([extensions] if isinstance(extensions, str) else extensions)
    )

    def wanted(path: str) -> bool:
        return path.lower().endswith(endings) and not os.path.basename(path).startswith("._")

    paths = [
        os.path.join(folder, name)
        for folder, _, names in sorted(os.walk(root, followlinks=True))
        for name in sorted(names)
    ]
    return list(filter(is_valid_file or wanted, paths))


class _Folder(Dataset[Any]):
    samples: list[Any]

    def __init__(
        self,
        root: Any,
        loader: Function = None,
        extensions: Any = None,
        transform: Function = None,
        is_valid_file: Function = None,
    ) -> None:
        self.root, self.transform = root, transform
        self.loader = loader or default_loader
        self.extensions = extensions or IMG_EXTENSIONS
        self.samples = self._find(os.path.expanduser(root), is_valid_file)
        if not self.samples:
            raise RuntimeError(
                f"{type(self).__name__}: found no samples under {root}. Check the path, "
                f"and that the names end in one of {self.extensions}."
            )

    def _find(self, root: str, is_valid_file: Function) -> list[Any]:
        return _files(root, self.extensions, is_valid_file)

    def _load(self, path: str) -> Any:
        return self.loader(path) if self.transform is None else self.transform(self.loader(path))

    def __len__(self) -> int:
        return len(self.samples)


class DatasetFolder(_Folder):
    """(image, label) pairs. Each subfolder is a class, numbered in the order of the names."""

    def _find(self, root: str, is_valid_file: Function) -> list[Any]:
        self.classes = sorted(entry.name for entry in os.scandir(root) if entry.is_dir())
        self.class_to_idx = {name: label for label, name in enumerate(self.classes)}
        samples = [
            (path, label)
            for name, label in self.class_to_idx.items()
            for path in _files(os.path.join(root, name), self.extensions, is_valid_file)
        ]
        self.targets = [label for _, label in samples]
        return samples

    def __getitem__(self, index: int) -> tuple[Any, int]:
        path, label = self.samples[index]
        return self._load(path), label


class ImageFolder(_Folder):
    """The images at any depth under `root`, each alone in a list."""

    def __getitem__(self, index: int) -> list[Any]:
        return [self._load(self.samples[index])]
