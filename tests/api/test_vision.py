"""Models, transforms and the detection ops that choose boxes."""

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import paddle
from paddle.vision import models, ops, transforms

T = paddle.to_tensor
PIXELS = np.random.default_rng(0).integers(0, 256, [8, 10, 3], np.uint8)


@pytest.mark.parametrize(
    "name, published",
    [("resnet18", 11_689_512), ("mobilenet_v2", 3_504_872), ("squeezenet1_1", 1_235_496)],
)
def test_models_have_their_published_sizes_and_train(name, published):
    model = getattr(models, name)()
    trained = [p for p in model.parameters() if not p.stop_gradient]
    assert sum(p.size for p in trained) == published
    logits = model(paddle.randn([2, 3, 64, 64]))
    logits.square().mean().backward()
    assert logits.shape == [2, 1000] and all(np.isfinite(p.grad.numpy()).all() for p in trained)


@pytest.mark.parametrize("form", [np.asarray, Image.fromarray])
def test_transforms_on_arrays_and_photos(form):
    steps = [
        transforms.CenterCrop((4, 6)),
        transforms.RandomHorizontalFlip(1.0),
        transforms.ToTensor(),
    ]
    got = transforms.Compose([*steps, transforms.Normalize([0.5] * 3, [0.25] * 3)])(form(PIXELS))
    want = (PIXELS[2:6, 2:8][:, ::-1].transpose(2, 0, 1) / 255 - 0.5) / 0.25
    np.testing.assert_allclose(got.numpy(), want, atol=1e-5)


FORMS = {
    "pil": Image.fromarray,
    "array": np.asarray,
    "tensor": lambda pixels: T(pixels.transpose(2, 0, 1)),
}
each_form = pytest.mark.parametrize("form", FORMS)


def warped(form, function, pixels, *args, **options):
    result = np.asarray(function(FORMS[form](pixels), *args, **options))
    return result.transpose(1, 2, 0) if form == "tensor" else result


@each_form
@pytest.mark.parametrize("turns", [1, 2, 3])
def test_right_angles_lose_no_pixel(form, turns):
    got = warped(form, transforms.rotate, PIXELS[:7], 90 * turns, expand=True)
    np.testing.assert_array_equal(got, np.rot90(PIXELS[:7], turns))
    got = warped(form, transforms.affine, PIXELS[:7, :7], 90 * turns, [0, 0], 1, 0)
    np.testing.assert_array_equal(got, np.rot90(PIXELS[:7, :7], -turns))


@each_form
@pytest.mark.parametrize("fill", [77, (1, 2, 3)])
def test_what_a_move_uncovers_is_filled(form, fill):
    want, corners = np.full_like(PIXELS, fill), np.array([[0, 0], [9, 0], [9, 7], [0, 7]])
    want[1:, 2:] = PIXELS[:-1, :-2]
    got = warped(form, transforms.affine, PIXELS, 0, [2, 1], 1, 0, fill=fill)
    np.testing.assert_array_equal(got, want)
    moved = np.add(corners, [2, 1])
    got = warped(form, transforms.perspective, PIXELS, corners, moved, fill=fill)
    np.testing.assert_array_equal(got, want)
    white = np.full_like(PIXELS, 255)
    assert (warped(form, transforms.rotate, white, 25, "bilinear", fill=255) == 255).all()


@each_form
def test_warps_sample_where_scipy_does(form):
    def check(got, matrix):
        """`matrix` takes (x, y, 1) to its source. Arrays count from the first pixel's centre."""
        half = 0.5 * (form != "array")
        y, x = np.indices(got.shape[:2]) + half
        u, v, w = np.tensordot(matrix, [x, y, np.ones_like(x)], 1)
        planes = PIXELS.transpose(2, 0, 1).astype(float)
        at = [v / w - half, u / w - half]
        want = np.dstack([ndimage.map_coordinates(p, at, order=1, cval=np.nan) for p in planes])
        inside = ~np.isnan(want)
        assert inside.mean() > 0.3
        np.testing.assert_allclose(got[inside], want[inside], atol=1.01)

    def about(x, y, linear):
        return np.vstack([np.c_[linear, [x, y] - linear @ [x, y]], [0, 0, 1]])

    cos, sin = np.cos(np.radians(25)), np.sin(np.radians(25))
    turn = np.array([[cos, -sin], [sin, cos]])
    check(warped(form, transforms.rotate, PIXELS, 25, "bilinear", center=(4, 3)), about(4, 3, turn))
    got = warped(form, transforms.affine, PIXELS, 25, [0, 0], 1.25, 45, "bilinear", center=(4, 3))
    check(got, np.linalg.inv(about(4, 3, 1.25 * turn @ [[1, -1], [0, 1]])))
    matrix = np.array([[1.1, 0.1, -0.5], [0.05, 1, 0.2], [0.02, -0.01, 1]])
    ends = np.array([[0, 0, 1], [9, 0, 1], [9, 7, 1], [0, 7, 1]])
    starts = ends @ matrix[:2].T / (ends @ matrix[2:].T)
    check(warped(form, transforms.perspective, PIXELS, starts, ends[:, :2], "bilinear"), matrix)


@pytest.mark.parametrize("interpolation", ["bicubic", "lanczos", "area"])
def test_arrays_take_the_filters_of_opencv(interpolation):
    ramp = np.tile(np.arange(16, dtype="float32"), (12, 1))
    got = transforms.affine(ramp, 0, [0.5, 0], 1, 0, interpolation)
    assert got.dtype == ramp.dtype
    np.testing.assert_allclose(got[:, 4:-4], ramp[:, 4:-4] - 0.5, atol=1e-5)


@pytest.mark.parametrize(
    "form, paddles", [("pil", (33, 38)), ("array", (33, 38)), ("tensor", (32, 38))]
)
def test_an_expanded_rotation_has_paddles_size(form, paddles):
    got = warped(form, transforms.rotate, np.zeros([21, 30, 3], np.uint8), 25, expand=True)
    assert got.shape[:2] == paddles


def test_jpeg_decoding(tmp_path):
    Image.new("RGB", (5, 4), (200, 30, 60)).save(tmp_path / "a.jpg")
    data = ops.read_file(tmp_path / "a.jpg")
    np.testing.assert_allclose(
        ops.decode_jpeg(data).numpy().T, np.full([5, 4, 3], [200, 30, 60]), atol=3
    )
    with pytest.raises(ValueError, match="not a whole JPEG"):
        ops.decode_jpeg(data[:-20])


BOXES = [[0.0, 0, 4, 4], [0, 1, 4, 5], [10, 10, 12, 12]]  # the first two overlap by 0.6


def test_suppression():
    scores = T([0.5, 0.9, 0.7])
    assert ops.nms(T(BOXES), 0.5, scores).tolist() == [1, 2]
    for dtype in ("float32", "float64"):  # the best box has no other to be suppressed by
        assert ops.nms(T(BOXES).astype(dtype), -0.5, scores).tolist() == [1]
    assert ops.nms(T(BOXES), 0.5, scores, T([0, 1, 1]), [0, 1]).tolist() == [1, 2, 0]
    rows, counts, _ = ops.matrix_nms(
        T([BOXES]), scores[None, None], 0, 0, -1, -1, background_label=-1
    )
    assert rows[:, 1].tolist() == pytest.approx([0.9, 0.7, 0.5 * 0.4]) and counts.tolist() == [3]
    anchors, still = T(BOXES).reshape([1, 1, 3, 4]), paddle.zeros([1, 12, 1, 1])
    found = ops.generate_proposals(
        scores.reshape([1, 3, 1, 1]), still, T([[11.0, 20]]), anchors, anchors
    )
    assert found[0].tolist() == [BOXES[1], [10, 10, 12, 11]]


def test_levels_priors_and_yolo_boxes():
    levels, restore, _ = ops.distribute_fpn_proposals(T(BOXES), 1, 2, 2, 4)
    assert [level.tolist() for level in levels] == [BOXES[2:], BOXES[:2]]
    assert restore.tolist() == [[1], [2], [0]]
    priors, _ = ops.prior_box(paddle.zeros([1, 1, 1, 2]), paddle.zeros([1, 3, 8, 16]), [4.0])
    assert priors.tolist() == [[[[0.125, 0.25, 0.375, 0.75]], [[0.625, 0.25, 0.875, 0.75]]]]
    boxes, scores = ops.yolo_box(paddle.zeros([1, 6, 1, 1]), T([[32, 64]]), [8, 4], 1, 0.1, 16)
    assert (boxes.tolist(), scores.tolist()) == ([[[16, 12, 48, 20]]], [[[0.25]]])


@pytest.mark.parametrize(
    "box, label, mask, message",
    [
        ([100.0, 60, 30, 30], 0, [0], "shares of the image"),
        ([-0.1, 0.5, 0.2, 0.2], 0, [0], "shares of the image"),
        ([0.5, 0.5, 0.2, 0.2], 2, [0], "gt_label must be from 0 to 1, got 2"),
        ([0.5, 0.5, 0.2, 0.2], 0, [1], "anchor_mask"),
        ([0.5, 0.5, 0.2, 0.2], 0, [0, 0], r"x must be \[N, 14"),
        ([0.5, 0.5, 0.2], 0, [0], "gt_box must be"),
    ],
)
def test_yolo_loss_refuses(box, label, mask, message):
    with pytest.raises((ValueError, IndexError), match=f"yolo_loss: .*{message}"):
        ops.yolo_loss(paddle.zeros([1, 7, 2, 2]), T([[box]]), T([[label]]), [8, 8], mask, 2, 0.7, 8)


def test_only_the_cv2_backend_turns_a_photo_upright(tmp_path):
    tags = Image.Exif()
    tags[274] = 6  # the camera was turned by a quarter
    Image.fromarray(PIXELS).save(tmp_path / "photo.png", exif=tags)
    upright = paddle.vision.image_load(tmp_path / "photo.png", "cv2")
    np.testing.assert_array_equal(upright[..., ::-1], np.rot90(PIXELS, -1))
    np.testing.assert_array_equal(paddle.vision.image_load(tmp_path / "photo.png", "pil"), PIXELS)


def test_what_libraries_build_their_own_transforms_from():
    from paddle.vision.transforms import functional, transforms

    check = transforms._check_input
    assert [check(x, "hue") for x in (0.5, 2, 0, (1, 1))] == [[0.5, 1.5], [0, 3], None, None]
    assert check(0.9, "hue", 0, (-0.5, 0.5), False) == [-0.9, 0.9]
    for wrong in (-1, [2, 1], [-1, 1]):
        with pytest.raises(ValueError, match="hue must be"):
            check(wrong, "hue")
    array, tensor = np.zeros((2, 3, 4)), paddle.zeros([2, 3, 4])
    assert [*map(transforms._get_image_size, (array, tensor))] == [(3, 2), (4, 3)]
    assert [*map(functional._is_tensor_image, (array, tensor))] == [False, True]


def test_a_convolution_with_its_normalization_and_activation():
    whole = paddle.vision.ops.ConvNormActivation(2, 4, dilation=2)
    assert [type(part).__name__ for part in whole] == ["Conv2D", "BatchNorm2D", "ReLU"]
    assert whole[0].bias is None and whole(paddle.ones([1, 2, 5, 5])).shape == [1, 4, 5, 5]
    bare = paddle.vision.ops.ConvNormActivation(2, 4, 5, 2, None, 2, None, None)
    assert list(bare.state_dict()) == ["0.weight", "0.bias"]
    assert bare(paddle.ones([1, 2, 5, 5])).shape == [1, 4, 3, 3]
