"""Reading files and JPEG images into tensors of bytes."""

from __future__ import annotations

import io

import numpy as np

from oarlock.core.dtypes import uint8
from oarlock.core.interrupts import pass_interrupt
from oarlock.ops.define import (
    ArgumentTypeError,
    Array,
    Dim,
    DTypeAttribute,
    PlaceAttribute,
    Primitive,
    Spec,
    Tensor,
    check_choice,
    native,
)

CHANNELS = {"unchanged": None, "gray": 1, "rgb": 3}


class ReadFile(Primitive):
    runs_on_host = True
    has_effect = True  # the file may change between two runs of a graph

    def infer(self, *, filename: str) -> Spec:
        return Spec((Dim.fresh(),), uint8)

    def kernel(self, *, filename: str) -> Array:
        return np.fromfile(filename, np.uint8)


class DecodeJpeg(Primitive):
    runs_on_host = True

    def infer(self, x: Spec, *, mode: str) -> Spec:
        check_choice("mode", mode, tuple(CHANNELS))
        return Spec((CHANNELS[mode] or Dim.fresh(), Dim.fresh(), Dim.fresh()), uint8)

    def kernel(self, x: Array, *, mode: str) -> Array:
        from PIL import Image

        try:
            photo = Image.open(io.BytesIO(x.tobytes()), formats=["JPEG"])
            gray = mode == "gray" or (mode == "unchanged" and photo.mode == "L")
            pixels = np.atleast_3d(np.asarray(photo.convert("L" if gray else "RGB")))
        except OSError as error:
            pass_interrupt(error)
            raise ValueError(f"these {x.size} bytes are not a whole JPEG file.") from error
        return pixels.transpose(2, 0, 1).copy()


read_file_op, decode_jpeg_op = ReadFile(), DecodeJpeg()


@native(stands_for=read_file_op)
def read_file_native(
    filename: str, dtype: DTypeAttribute = uint8, place: PlaceAttribute = None
) -> Tensor:
    if dtype not in (None, uint8):
        raise ArgumentTypeError(f"a file is read as uint8, got {dtype.label}.")
    return read_file_op(filename=filename)


@native(stands_for=decode_jpeg_op)
def decode_jpeg_native(x: Tensor, mode: str = "unchanged", place: PlaceAttribute = None) -> Tensor:
    return decode_jpeg_op(x, mode=mode)
