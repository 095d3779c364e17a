import numpy as np
from scipy import ndimage, special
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


ANCHORS, MASK = np.array([[4, 6], [10, 8], [14, 20]]), [2, 1]
TRUTHS = [  # for a masked anchor, two for one prediction, for another head, padding, on the edge
    [[0.3, 0.6, 0.55, 0.9], [0.8, 0.2, 0.4, 0.5], [0.85, 0.3, 0.45, 0.45]],
    [[0.5, 0.5, 0.15, 0.4], [0, 0, 0, 0], [1, 1, 0.4, 0.45]],
]
TARGETS = np.array(TRUTHS), np.array([[0, 1, 0], [1, -1, 1]], "int32")
SCORES = np.array([[1, 0.5, 0.75], [1, 0, 0.25]])


def iou(a, b):
    sides = np.minimum(a[:2] + a[2:] / 2, b[:2] + b[2:] / 2)
    both = (sides - np.maximum(a[:2] - a[2:] / 2, b[:2] - b[2:] / 2)).clip(0).prod()
    return both / (a[2:].prod() + b[2:].prod() - both)


def yolo(x, truths, labels, scores=None, smooth=0.0, stretch=1.0):
    """Box by box, for 2 classes, cells of 8 pixels and an overlap of 0.3 to be ignored."""

    def bce(logit, target):
        return np.sum(np.logaddexp(0, logit) - logit * target)

    grid, losses = np.array(x.shape[:1:-1]), np.zeros(len(x))
    priors = ANCHORS / (8 * grid)
    for n, head in enumerate(x.reshape(len(x), 2, 7, *x.shape[2:]).transpose(0, 1, 3, 4, 2)):
        real, found = [at for at, box in enumerate(truths[n]) if box[2] > 0], {}
        for at in real:
            box, score = truths[n, at], 1 if scores is None else scores[n, at]
            best = np.argmax([iou(np.r_[0, 0, box[2:]], np.r_[0, 0, prior]) for prior in priors])
            if best in MASK:
                cell = np.minimum(box[:2] * grid, grid - 1).astype(int)
                found[key := (MASK.index(best), cell[1], cell[0])] = score
                place = bce(head[key][:2], box[:2] * grid - cell)
                place += np.abs(head[key][2:4] - np.log(box[2:] / priors[best])).sum()
                kind = bce(head[key][5:], np.abs(np.eye(2)[labels[n, at]] - smooth))
                losses[n] += score * (place * (2 - box[2:].prod()) + kind)
        for key in np.ndindex(head.shape[:3]):
            centre = ((special.expit(head[key][:2]) - 0.5) * stretch + 0.5 + key[:0:-1]) / grid
            guess = np.r_[centre, np.exp(head[key][2:4]) * priors[MASK[key[0]]]]
            if key in found:
                losses[n] += found[key] * bce(head[key][4], 1)
            elif all(iou(guess, truths[n, at]) <= 0.3 for at in real):
                losses[n] += bce(head[key][4], 0)
    return losses


def yolo_loss(x, truths, labels, *more, **options):
    anchors = ANCHORS.ravel().tolist()
    return ops.yolo_loss(x, truths, labels, anchors, MASK, 2, 0.3, 8, *more, **options)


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
        saves_unknown=False,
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
        "yolo_loss",
        lambda *a: yolo_loss(*a, scale_x_y=1.2),
        lambda *a: yolo(*a, smooth=1 / 40, stretch=1.2),
        [([2, 14, 2, 3], *TARGETS, SCORES)],
        WIDE,
        (-1, 1),
    ),
    Op(
        "yolo_loss_plain",
        lambda *a: yolo_loss(*a, use_label_smooth=False),
        yolo,
        [([2, 14, 2, 2], *TARGETS), ([2, 14, 1, 1], *(part[:, :0] for part in TARGETS))],
        (*WIDE, "float16"),
        (-1, 1),
        order=0,
    ),
    Op(
        "box_coder",
        lambda p, c: ops.box_coder(p, None, c, "decode_center_size"),
        decoded,
        [([3, 4], [2, 3, 4])],
        WIDE,
        labels=(0, 1),
    ),
]
