import numpy as np
from scipy import ndimage
from table import Op

from paddle.vision import ops

WIDE = ("float64", "float32")
BOXES, COUNTS = np.array([[0.0, 0, 3, 3], [1, 0, 4, 1], [2, 2, 3, 3]]), np.array([1, 2], "int32")
OWNERS = [0, 1, 1]


def sampled(plane, y, x):
    return ndimage.map_coordinates(plane, [y, x], order=1, mode="grid-constant")


def roi_align(x, boxes, counts):
    """One sample at the centre of each of 2 by 2 bins."""
    at, result = np.array([0.25, 0.75]), []
    for image, (left, top, right, bottom) in zip(OWNERS, boxes):
        grid = np.meshgrid(top + at * (bottom - top), left + at * (right - left), indexing="ij")
        result.append([sampled(plane, *grid) for plane in x[image]])
    return np.array(result)


def binned(x, boxes, reduce):
    crops = [x[i, :, t : b + 1, a : r + 1] for i, (a, t, r, b) in zip(OWNERS, boxes.astype(int))]
    return np.array([reduce(c.reshape(len(c), 2, c.shape[1] // 2, 2, -1), (2, 4)) for c in crops])


def deform(x, offset, weight):
    result = np.zeros((1, len(weight), 2, 3))
    rows, columns = np.indices((2, 3))
    for channel, i, j in np.ndindex(weight.shape[1:]):
        down, across = offset[0].reshape(2, 2, 2, 2, 3)[i, j]
        plane = sampled(x[0, channel], rows + i + down, columns + j + across)
        result[0] += weight[:, channel, i, j, None, None] * plane
    return result


def decoded(prior, code):
    size = prior[:, 2:] - prior[:, :2]
    centre, half = prior[:, :2] + size * (0.5 + code[..., :2]), np.exp(code[..., 2:]) * size / 2
    return np.concatenate([centre - half, centre + half], -1)


MAPS = [([2, 4, 4, 5], BOXES, COUNTS)]
OPS = [
    Op("roi_align", lambda *a: ops.roi_align(*a, 2, 1, 1, False), roi_align, MAPS, WIDE),
    Op(
        "roi_pool", lambda *a: ops.roi_pool(*a, 2), lambda x, b, _: binned(x, b, np.max), MAPS, WIDE
    ),
    Op(
        "psroi_pool",
        lambda *a: ops.psroi_pool(*a, 2),
        lambda x, b, _: np.einsum("rii->ri", binned(x, b, np.mean).reshape(3, 4, 4)).reshape(
            3, 1, 2, 2
        ),
        MAPS,
        WIDE,
    ),
    Op(
        "deform_conv2d",
        ops.deform_conv2d,
        deform,
        [([1, 2, 3, 4], [1, 8, 2, 3], [3, 2, 2, 2])],
        WIDE,
        (-1, 1),
        unknown_dims=False,
    ),
    Op(
        "box_coder",
        lambda p, c: ops.box_coder(p, None, c, "decode_center_size"),
        decoded,
        [([3, 4], [2, 3, 4])],
        WIDE,
    ),
]
