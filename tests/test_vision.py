"""Models, transforms, folders of photos, downloads and the detection ops that choose boxes."""

import functools
import hashlib
import http.server
import threading

import numpy as np
import pytest
from PIL import Image

import paddle
from paddle.utils import download
from paddle.vision import datasets, models, ops, transforms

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


def test_a_folder_takes_every_mode_and_names_a_broken_photo(tmp_path):
    (folder := tmp_path / "猫").mkdir()
    for name, mode in [("a.JPG", "CMYK"), ("b.png", "P"), ("c.Png", "LA")]:
        Image.new("RGB", (4, 3), (102, 102, 102)).convert(mode).save(folder / name)
    (folder / "Thumbs.db").write_text("stray")
    (folder / "z.jpg").write_text("not a photo")
    data = datasets.DatasetFolder(tmp_path)
    assert len(data) == 4
    np.testing.assert_allclose([data[at][0] for at in range(3)], np.full([3, 3, 4, 3], 102), atol=3)
    with pytest.raises(Exception, match=r"z\.jpg"):
        data[3]


def test_a_download_is_checked_and_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(download, "WEIGHTS_HOME", str(tmp_path / "cache"))
    (tmp_path / "weights.bin").write_bytes(content := b"weights" * 1000)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url, cache = f"http://127.0.0.1:{server.server_port}/weights.bin", tmp_path / "cache"
        try:
            with pytest.raises(Exception, match=r"(?i)md5|checksum"):
                download.get_weights_path_from_url(url, "0" * 32)
            assert not list(cache.iterdir())
            path = download.get_weights_path_from_url(url, hashlib.md5(content).hexdigest())
        finally:
            server.shutdown()
    assert download.get_weights_path_from_url(url, hashlib.md5(content).hexdigest()) == path
    assert ops.read_file(path).numpy().tobytes() == content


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
