"""The op types of detectors, on boxes few enough to follow by hand, and of reading images."""

import io
import itertools
from pathlib import Path

import numpy as np
from PIL import Image
from rows.detection import ANCHORS, MAPS, MASK, SCORES, TRUTHS, binned, deform, roi_align, yolo
from scipy import special
from table import Op, Values, always, listed

import paddle
from paddle import _C_ops
from paddle.base.layer_helper import LayerHelper
from paddle.vision import ops

WIDE = ("float64", "float32")
VARIANCES = [0.125, 0.125, 0.25, 0.25]
# The first two overlap by 0.8.
BOXES = np.array([[0, 0, 10, 10], [0, 0, 10, 8], [20, 20, 30, 30]])
CLASS_SCORES = Values([[[0.5, 0.5, 0.5], [0.8, 0.9, 0.3]]])


def legacy(kind, inputs, results, **attrs):
    """`results` has a dtype for each slot."""
    helper = LayerHelper(kind)
    outputs = {slot: helper.create_variable_for_type_inference(d) for slot, d in results.items()}
    helper.append_op(type=kind, inputs=inputs, outputs=outputs, attrs=attrs)
    return list(outputs.values())


def row(name, call, ref, *case, result=None, **options):
    """`ref` may be the results themselves."""
    reference = ref if callable(ref) else lambda *_: ref
    result = result and always(result)

    def dense(*inputs):
        """Paddle cannot fetch a result that has levels of detail, which stacking drops."""
        return [paddle.stack([y, y])[0] for y in listed(call(*inputs))]

    return Op(
        name,
        dense if "fpn" in name else call,
        reference,
        [case],
        ("float32",),
        result=result,
        order=0,
        **options,
    )


def with_variances(boxes):
    return np.array(boxes), np.broadcast_to(VARIANCES, np.shape(boxes))


def around(x, y, width, height):
    return np.array([x - width / 2, y - height / 2, x + width / 2, y + height / 2])


def dense_priors(maps, image):
    """Cells of 8 pixels, with one box of size 6 and four of size 2."""
    shapes = [(6, 0, 0), *[(2, x, y) for y in (-2, 2) for x in (-2, 2)]]
    cells = itertools.product([4, 12], shapes)
    boxes = [
        around(at + x, 4 + y, size * 2, size / 2) / [16, 8, 16, 8] for at, (size, x, y) in cells
    ]
    return with_variances(np.clip(boxes, 0, 1))


def density_prior_box(maps, image):
    shapes = {"fixed_sizes": [6.0, 2.0], "fixed_ratios": [4.0], "densities": [1, 2]}
    inputs, results = {"Input": maps, "Image": image}, {"Boxes": "float32", "Variances": "float32"}
    return legacy(
        "density_prior_box", inputs, results, variances=VARIANCES, flatten_to_2d=True, **shapes
    )


def yolo_box(x, size):
    """One anchor of 10 by 6, in one row of two cells of 8 pixels."""
    x, boxes = x[0, :, 0].T, []
    for column, cell in enumerate(x):
        centre = (special.expit(cell[:2]) + np.array([column, 0])) / [2, 1]
        boxes.append(
            around(*centre, *np.exp(cell[2:4]) * [10 / 16, 6 / 8]) * np.tile(size[0, ::-1], 2)
        )
    return [boxes], [special.expit(x[:, 4:5]) * special.expit(x[:, 5:])]


PROPOSED = (
    Values(np.reshape([0.8, 0.9, 0.3], [1, 3, 1, 1])),
    Values(np.zeros([1, 12, 1, 1])),
    Values([[26, 40, 2]]),
    Values(BOXES.reshape(1, 1, 3, 4)),
    Values(np.ones([1, 1, 3, 4])),
)


def proposals_v1(*inputs):
    """Clipping leaves the third box 6 pixels high, which were 3.5 before scaling."""
    inputs = dict(zip(["Scores", "BboxDeltas", "ImInfo", "Anchors", "Variances"], inputs))
    results = {"RpnRois": "float32", "RpnRoiProbs": "float32", "RpnRoisNum": "int32"}
    limits = {"pre_nms_topN": 9, "post_nms_topN": 9, "nms_thresh": 0.5, "min_size": 4.0, "eta": 1.0}
    return legacy("generate_proposals", inputs, results, **limits)


def distributed(boxes, counts):
    levels, restore, counts = ops.distribute_fpn_proposals(boxes, 2, 3, 3, 10, rois_num=counts)
    return *levels, restore, *counts


def jpeg():
    Image.new("L", (3, 2), 128).save(file := io.BytesIO(), "JPEG")
    return np.frombuffer(file.getvalue(), "uint8").copy()


REGIONS = MAPS[0][0], Values(MAPS[0][1]), MAPS[0][2]
COUNTED = ["float32", "float32", "int32"]
OPS = [
    row(
        "anchor_generator",
        lambda x: _C_ops.anchor_generator(x, [32.0], [1.0, 4.0], VARIANCES, [16.0, 16.0], 0.5),
        with_variances([[[around(x, 7.5, 31, 31), around(x, 7.5, 15, 63)] for x in (7.5, 23.5)]]),
        [1, 1, 1, 2],
    ),
    row(
        "prior_box",
        lambda x, image: _C_ops.prior_box(
            x, image, [2.0], [8.0], [4.0], VARIANCES, False, False, 0.0, 0.0, 0.5, False
        ),
        with_variances([[[around(4, 4, *sides) / 8 for sides in [(2, 2), (4, 1), (4, 4)]]]]),
        [1, 1, 1, 1],
        [1, 1, 8, 8],
    ),
    row("density_prior_box", density_prior_box, dense_priors, [1, 1, 1, 2], [1, 1, 8, 16]),
    row(
        "box_clip",
        lambda *given: _C_ops.box_clip(*given),
        np.array([[[0, 2, 4, 10]], [[0, 2, 29, 19]]]),
        Values([[[-1, 2, 30, 40]]] * 2),
        Values([[21, 10, 2], [20, 30, 1]]),
    ),
    row(
        "native_box_coder",
        lambda prior, target: _C_ops.box_coder(
            prior, None, target, "encode_center_size", True, 0, VARIANCES
        ),
        np.array([[[0, -0.1, 0, np.log(0.8)]]]) / VARIANCES,
        Values(BOXES[:1]),
        Values(BOXES[1:2]),
    ),
    row(
        "yolo_box",
        lambda x, size: _C_ops.yolo_box(x, size, [10, 6], 2, 0.0, 8, False, 1.0, False, 0.5),
        yolo_box,
        [1, 7, 1, 2],
        np.int32([[20, 30]]),
    ),
    row(
        "iou_similarity",
        lambda x, y: legacy("iou_similarity", {"X": x, "Y": y}, {"Out": "float32"}),
        np.array([[1, 0.8, 0], [0.8, 1, 0]]),
        Values(BOXES[:2]),
        Values(BOXES),
    ),
    row(
        "bipartite_match",
        lambda x: _C_ops.bipartite_match(x, "per_prediction", 0.5),
        [[[-1, 0, 1, 1]], [[0, 0.9, 0.7, 0.6]]],
        Values([[0.1, 0.9, 0.8, 0], [0.2, 0.85, 0.7, 0.6]]),
        result=["int32", "float32"],
    ),
    row("nms", lambda x: _C_ops.nms(x, 0.5), np.array([0, 2]), Values(BOXES), result="int64"),
    row(
        "matrix_nms",
        lambda *a: _C_ops.matrix_nms(*a, 0.1, 9, 9, 0.0, False, 2.0, 0, True),
        [np.c_[[1, 1, 1], [0.9, 0.3, 0.16], BOXES[[1, 2, 0]]], [[1], [2], [0]], [3]],
        Values([BOXES]),
        CLASS_SCORES,
        result=["float32", "int32", "int32"],
    ),
    row(
        "multiclass_nms3",
        lambda *a: _C_ops.multiclass_nms3(*a, None, 0.1, 9, 9, 0.5, True, 1.0, 0),
        [np.c_[[1, 1], [0.9, 0.3], BOXES[1:]], [[1], [2]], [2]],
        Values([BOXES]),
        CLASS_SCORES,
        result=["float32", "int32", "int32"],
    ),
    row(
        "generate_proposals",
        lambda scores, deltas, info, *anchors: ops.generate_proposals(
            scores, deltas, info[:, :2], *anchors, 9, 9, 0.5, 4.0, 1.0, True, True
        ),
        [[BOXES[1], [20, 20, 30, 25]], [[0.9], [0.3]], [2]],
        *PROPOSED,
        result=COUNTED,
    ),
    row(
        "generate_proposals_v1", proposals_v1, [BOXES[1:2], [[0.9]], [1]], *PROPOSED, result=COUNTED
    ),
    row(
        "distribute_fpn_proposals",
        distributed,
        [BOXES[1:2], BOXES[::2], [[1], [0], [2]], [1, 0], [1, 1]],
        Values(BOXES),
        np.int32([2, 1]),
        result=[*COUNTED, "int32", "int32"],
    ),
    row(
        "native_distribute_fpn_proposals",
        lambda *a: (r := _C_ops.distribute_fpn_proposals(*a, 2, 3, 3, 10, False))[0] + r[1],
        [BOXES[1:2], BOXES[::2], [1, 0], [1, 1]],
        Values(BOXES),
        np.int32([2, 1]),
        result=[*COUNTED, "int32"],
    ),
    row(
        "collect_fpn_proposals",
        lambda a, b, x, y, counts: _C_ops.collect_fpn_proposals([a, b], [x, y], [counts] * 2, 3),
        lambda a, b, *_: ([b[0], a[1], b[1]], [1, 2]),
        [2, 4],
        [2, 4],
        Values([[0.1], [0.9]]),
        Values([[0.5], [0.3]]),
        np.int32([1, 1]),
        result=["float32", "int32"],
    ),
    Op(
        "native_yolo_loss",
        lambda *a: _C_ops.yolo_loss(*a, ANCHORS.ravel().tolist(), MASK, 2, 0.3, 8, False, 1.0),
        yolo,
        [([1, 14, 3, 3], Values(TRUTHS[:1]), np.int32([[0, 1, 0]]), Values(SCORES[:1]))],
        WIDE,
        (-1, 1),
        order=0,
    ),
    row(
        "native_roi_align",
        lambda *a: _C_ops.roi_align(*a, 2, 2, 1.0, 1, False),
        roi_align,
        *REGIONS,
    ),
    row(
        "native_psroi_pool",
        lambda x, *boxes: _C_ops.psroi_pool(x, *boxes, 1, 2, 2, 1.0),
        lambda x, *_: np.array(
            [[[[x[0, c, :, :2].mean(), x[0, c + 1, :, 2:].mean()]] for c in (0, 2)]]
        ),
        [1, 4, 2, 4],
        Values([[0, 0, 3, 1]]),
        np.int32([1]),
    ),
    row(
        "native_roi_pool",
        lambda *a: _C_ops.roi_pool(*a, 2, 2, 1.0),
        lambda x, boxes, _: binned(x, boxes, np.max),
        *REGIONS,
    ),
    row(
        "deformable_conv",
        lambda *a: _C_ops.deformable_conv(*a, None, [1, 1], [0, 0], [1, 1], 1, 1, 1),
        deform,
        *([1, 2, 3, 4], [1, 8, 2, 3], [3, 2, 2, 2]),
        unknown_dims=False,
    ),
    row(
        "read_file",
        lambda x: ops.read_file(__file__)[:3].astype(x.dtype) + x,
        lambda x: x + list(Path(__file__).read_bytes()[:3]),
        [3],
    ),
    row(
        "decode_jpeg",
        lambda x: ops.decode_jpeg(x, "rgb"),
        np.full([3, 2, 3], 128),
        jpeg(),
        result="uint8",
    ),
]
