"""3x3 convolution by Winograd's F(4x4, 3x3), which takes a quarter of the multiplications.

With the matrices of Lavin and Gray (2015), a 4x4 tile of the result is
``A [(G w G') * (B x B')] A'`` for the 6x6 tile `x` around it. Summed over channels, each of the 36
products is a matrix product. Rounding errors are about ten times those of direct convolution.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from oarlock.codegen.language import (
    I64,
    Span,
    Value,
    divide_up,
    fma,
    loop,
    minimum,
    pointer,
    scratch,
    select,
    when,
)
from oarlock.core import dtypes
from oarlock.core.tensor import Array
from oarlock.cpu.conv import images
from oarlock.cpu.conv.images import FLOATS, Geometry, floats, is_within
from oarlock.cpu.gemm.epilogues import EPILOGUE, NO_EPILOGUE, epilogue_caller
from oarlock.cpu.gemm.matmul import NO_BIAS, gemm
from oarlock.cpu.kernels.copying import row_major
from oarlock.cpu.runtime import ArrayArgument, arguments, kernel, parallel
from oarlock.ops.math.arithmetic import add_op

B = (
    (4, 0, -5, 0, 1, 0),
    (0, -4, -4, 1, 1, 0),
    (0, 4, -4, -1, 1, 0),
    (0, -2, -1, 2, 1, 0),
    (0, 2, -1, -2, 1, 0),
    (0, 4, 0, -5, 0, 1),
)
G = (
    (1 / 4, 0, 0),
    (-1 / 6, -1 / 6, -1 / 6),
    (-1 / 6, 1 / 6, -1 / 6),
    (1 / 24, 1 / 12, 1 / 6),
    (1 / 24, -1 / 12, 1 / 6),
    (0, 0, 1),
)
A = ((1, 1, 1, 1, 1, 0), (0, 1, -1, 2, -2, 0), (0, 1, 1, 4, 4, 0), (0, 1, -1, 8, -8, 1))
LANES = 16  # a cache line of channels at a time
CHUNK = 384  # tiles that are transformed at once, to stay in the cache
Transform = tuple[tuple[float, ...], ...]


def pays(shape: Sequence[int], inputs: int, groups: int, geometry: Geometry) -> bool:
    """For a result of that shape. Few or mostly empty tiles do not repay the larger weights."""
    batch, height, width, outputs = shape
    tiles = divide_up(height, 4) * divide_up(width, 4)
    dense = geometry.stride == geometry.dilation == (1, 1)
    plain = dense and geometry.window == (3, 3) and groups == 1
    wide = min(inputs, outputs) >= LANES
    enough = 16 if inputs * outputs <= 1 << 16 else 48
    return plain and wide and batch * tiles >= enough and height * width >= 8 * tiles


def apply(matrix: Transform, square: Any) -> Any:
    """``matrix @ square @ matrix.T`` on vectors."""

    def dot(factors: Sequence[float], vectors: Sequence[Value]) -> Value:
        (factor, total), *rest = sorted(
            (p for p in zip(factors, vectors) if p[0]), key=lambda p: p[0] != 1
        )
        total = total if factor == 1 else total * float(factor)
        for factor, vector in rest:
            total = fma(vector, float(factor), total)
        return total

    half = [[dot(factors, row) for factors in matrix] for row in square]
    return [[dot(factors, column) for factors in matrix] for column in zip(*half)]  # transposed


@kernel
def transform(matrix: Transform, to_image: bool) -> None:
    """Between an image and [36, tiles, channels], for the tiles from `first` on.

    Pixels outside the image are read from, or written to, the vector `spare`.
    """
    planes, image, spare, bias, first, down, across, top, left, *rest = arguments(
        *[FLOATS] * 4, *[I64] * 5, *EPILOGUE
    )
    epilogue = epilogue_caller(image, *rest)
    size, channels, plane = len(matrix if to_image else matrix[0]), image.size(3), planes.stride(0)
    for tile in parallel(planes.size(1), 100 * channels):
        places = scratch(pointer(FLOATS.element), size * size)
        locate(places, image, spare, size, first + tile, down, across, top, left)
        for start in loop(0, channels, LANES):
            channel = minimum(start, channels - LANES)  # the last vector overlaps the one before
            at, own = Span(channel, LANES), planes + tile * channels
            if to_image:
                square = [[(own + (6 * i + j) * plane)[at] for i in range(6)] for j in range(6)]
                shift = bias[Span.up_to(channel, bias.size(0), LANES)]
                for i, row in enumerate(apply(matrix, square)):
                    for j, vector in enumerate(row):
                        places[i * size + j][at] = vector + shift
            else:
                square = [[places[i * size + j][at] for i in range(size)] for j in range(size)]
                for i, row in enumerate(apply(matrix, square)):
                    for j, vector in enumerate(row):
                        (own + (6 * i + j) * plane)[at] = vector
        if to_image:
            count = minimum(size, image.size(2) - (first + tile) % across * 4)
            for row in loop(size):
                with when(places[row * size] != spare):
                    epilogue(places[row * size], 0, count, channels)


def locate(
    places: Value,
    image: ArrayArgument,
    spare: Value,
    size: int,
    tile: Value,
    down: Value,
    across: Value,
    top: Any,
    left: Any,
) -> None:
    sample, y, x = tile // across // down, tile // across % down * 4 - top, tile % across * 4 - left
    for i in loop(size):
        for j in loop(size):
            exists = is_within(y + i, image.size(1)) & is_within(x + j, image.size(2))
            pixel = (sample * image.size(1) + y + i) * image.size(2) + x + j
            places[i * size + j] = select(exists, image + pixel * image.size(3), spare)


def _planes(tiles: int, channels: int) -> Array:
    """[36, tiles, channels], with a gap between planes so that they do not share cache sets."""
    return floats(36, tiles * channels + LANES)[:, :-LANES].reshape(36, tiles, channels)


def _to_planes(
    matrix: Transform, image: Array, tiles: range, grid: Any, padding: Any = (0, 0)
) -> Array:
    planes, zeros = _planes(len(tiles), image.shape[3]), images.zeros(image.shape[3])
    transform(matrix, False)(
        planes, image, zeros, NO_BIAS, tiles.start, *grid, *padding, *NO_EPILOGUE
    )
    return planes


def _product(a: Array, b: Array) -> Array:
    gemm(dtypes.float32)(c := _planes(a.shape[1], b.shape[2]), a, b, NO_BIAS, 36, *NO_EPILOGUE)
    return c


def _chunks(result: Array) -> Iterator[tuple[range, tuple[int, int]]]:
    grid = divide_up(result.shape[1], 4), divide_up(result.shape[2], 4)
    count = len(result) * grid[0] * grid[1]
    size = divide_up(count, divide_up(count, CHUNK))
    return ((range(first, min(first + size, count)), grid) for first in range(0, count, size))


def prepare(weight: Array) -> Array:
    """[36, inputs, outputs]. Each input channel's weights are one tile of an image."""
    image = row_major(weight[0].transpose(1, 2, 3, 0))
    return _to_planes(G, image, range(len(image)), (1, 1))


def from_panels(panels: Array, outputs: int) -> Array:
    """`prepare`, for a weight that is packed as [1, panels, taps, inputs, columns]."""
    image = row_major(panels[0].transpose(2, 1, 0, 3)).reshape(panels.shape[3], 3, 3, -1)
    return _to_planes(G, image, range(len(image)), (1, 1))[..., :outputs]


def convolve(
    out: Array, x: Array, weights: Array, bias: Array, geometry: Geometry, epilogue_args: Any
) -> None:
    for tiles, grid in _chunks(out):
        products = _product(_to_planes(B, x, tiles, grid, geometry.padding), weights)
        transform(A, True)(
            products, out, floats(out.shape[3]), bias, tiles.start, *grid, 0, 0, *epilogue_args
        )


def weight_gradient(x: Array, y: Array, groups: int, geometry: Geometry) -> Array:
    """The same steps, transposed."""
    total = None
    for tiles, grid in _chunks(y):
        inputs, grads = (
            _to_planes(B, x, tiles, grid, geometry.padding),
            _to_planes(tuple(zip(*A)), y, tiles, grid),
        )
        sums = _product(inputs.mT, grads)
        total = sums if total is None else add_op.run([total, sums], {})
    image = floats(x.shape[3], 3, 3, y.shape[3])
    transform(tuple(zip(*G)), True)(
        total, image, floats(y.shape[3]), NO_BIAS, 0, 1, 1, 0, 0, *NO_EPILOGUE
    )
    return image.transpose(3, 0, 1, 2)
