import itertools

import numpy as np
from scipy import ndimage
from table import FLOATS, Op

import paddle.nn.functional as F

WIDE = ("float64", "float32")


def resized(x, size, source):
    for axis, new in enumerate(size, 2):
        old = x.shape[axis]
        points = source(np.arange(new), old, new)
        x = np.apply_along_axis(lambda v: np.interp(points, np.arange(len(v)), v), axis, x)  # noqa: B023
    return x


SOURCES = {
    "centers": ({"mode": "bilinear"}, lambda i, old, new: (i + 0.5) * old / new - 0.5),
    "corners": (
        {"mode": "bilinear", "align_corners": True},
        lambda i, old, new: i * (old - 1) / (new - 1),
    ),
    "start": ({"mode": "bilinear", "align_mode": 1}, lambda i, old, new: i * old / new),
    "nearest": ({}, lambda i, old, new: i * old // new),
}


def pillow(x, size, method):
    from PIL import Image

    def matrix(old, new):
        image = Image.fromarray(np.eye(old, dtype="float32"))
        return np.asarray(image.resize((old, new), Image.Resampling[method]), "float64")

    return matrix(x.shape[2], size[0]) @ x @ matrix(x.shape[3], size[1]).T


def sampled(x, grid, order, padding):
    mode = {"zeros": "grid-constant", "border": "nearest", "reflection": "mirror"}[padding]
    points = (grid[..., ::-1] + 1) / 2 * (np.array(x.shape[2:]) - 1)
    return np.array(
        [
            [
                ndimage.map_coordinates(plane, np.moveaxis(at, -1, 0), order=order, mode=mode)
                for plane in image
            ]
            for image, at in zip(x, points)
        ]
    )


def patches(x):
    x = np.pad(x, [(0, 0), (0, 0), (1, 1), (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(x, (2, 2), (2, 3))[:, :, ::2]
    return windows.transpose(0, 1, 4, 5, 2, 3).reshape(len(x), 4 * x.shape[1], -1)


def folded(x):
    image = np.zeros((1, 2, 3, 3))
    for at, (i, j) in enumerate(np.ndindex(2, 2)):
        image[..., i : i + 2, j : j + 2] += x[..., at].reshape(1, 2, 2, 2)
    return image


def pixel_shuffled(x):
    result = np.zeros((len(x), x.shape[1] // 4, 2 * x.shape[2], 2 * x.shape[3]))
    for i, j in np.ndindex(2, 2):
        result[..., i::2, j::2] = x[:, 2 * i + j :: 4]
    return result


def shifted(x):
    result = x.copy()
    result[:, :2] = 0
    result[1::2, 0], result[::2, 1] = x[::2, 0], x[1::2, 1]
    return result


def affine(theta):
    rows, columns = np.meshgrid([-1, 1], [-1, 0, 1], indexing="ij")
    return np.einsum("nij,jhw->nhwi", theta, [columns, rows, np.ones((2, 3))])


IMAGE = [([1, 2, 3, 5],)]
OPS = [
    *[
        Op(
            f"interpolate-{name}",
            lambda x, options=options: F.interpolate(x, [7, 3], **options),
            lambda x, source=source: resized(x, [7, 3], source),
            IMAGE,
            FLOATS,
        )
        for name, (options, source) in SOURCES.items()
    ],
    *[
        Op(
            f"interpolate-antialias-{mode}",
            lambda x, mode=mode: F.interpolate(x, [5, 2], mode=mode, antialias=True),
            lambda x, mode=mode: pillow(x, [5, 2], mode.upper()),
            IMAGE,
            ("float32",),
        )
        for mode in ("bilinear", "bicubic")
    ],
    Op(
        "interpolate-scale-last",
        lambda x: F.interpolate(x, scale_factor=2, data_format="NHWC"),
        lambda x: x.repeat(2, 1).repeat(2, 2),
        IMAGE,
        (*WIDE, "uint8"),
    ),
    Op(
        "interpolate-area",
        lambda x: F.interpolate(x, 2, mode="area"),
        lambda x: np.stack([x[..., :3].mean(-1), x[..., 2:].mean(-1)], -1),
        [([1, 2, 5],)],
        FLOATS,
    ),
    *[
        Op(
            f"grid_sample-{mode}-{padding}",
            lambda x, grid, options=(mode, padding): F.grid_sample(x, grid, *options),
            lambda x, grid, options=(int(mode == "bilinear"), padding): sampled(x, grid, *options),
            [([2, 2, 2, 3], [2, 2, 2, 2])],
            WIDE,
            (-1.7, 1.7),
        )
        for mode, padding in itertools.product(
            ["bilinear", "nearest"], ["zeros", "border", "reflection"]
        )
    ],
    Op(
        "affine_grid",
        lambda theta: F.affine_grid(theta, [2, 1, 2, 3]),
        affine,
        [([2, 2, 3],)],
        FLOATS,
    ),
    Op("unfold-patches", lambda x: F.unfold(x, 2, [2, 1], [1, 0]), patches, IMAGE, FLOATS),
    Op("fold", lambda x: F.fold(x, 3, 2), folded, [([1, 8, 4],)], FLOATS),
    Op("pixel_shuffle", lambda x: F.pixel_shuffle(x, 2), pixel_shuffled, [([1, 8, 1, 2],)], WIDE),
    Op(
        "pixel_unshuffle",
        lambda x: F.pixel_unshuffle(x, 2),
        lambda x: np.concatenate([x[..., i::2, j::2] for i, j in np.ndindex(2, 2)], 1),
        [([2, 1, 2, 4],)],
        WIDE,
    ),
    Op(
        "channel_shuffle",
        lambda x: F.channel_shuffle(x, 2, "NHWC"),
        lambda x: x[..., [0, 3, 1, 4, 2, 5]],
        [([1, 2, 1, 6],)],
        WIDE,
    ),
    Op(
        "temporal_shift",
        lambda x: F.temporal_shift(x, 2),
        shifted,
        [([4, 4, 1, 1],)],
        WIDE,
        unknown_dims=False,
    ),
]
