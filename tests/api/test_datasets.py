"""Published data sets in small copies, folders of photos, and downloads from a loopback server."""

import functools
import gzip
import hashlib
import http.server
import io
import os
import pickle
import tarfile
import threading
import zipfile

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

import paddle
from paddle.utils import download
from paddle.vision import datasets, models
from paddle.vision.models import _weights

RANDOM = np.random.default_rng(0)
DIGITS = RANDOM.integers(0, 256, [3, 28, 28], np.uint8)
PLANES = RANDOM.integers(0, 256, [3, 3, 32, 32], np.uint8)
VOC = "VOCdevkit/VOC2012/"


def idx(path, array):
    header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
    path.write_bytes(gzip.compress(header + array.astype(np.uint8).tobytes()))
    return path


def archive(path, files):
    with tarfile.open(path, "w" if path.suffix == ".tar" else "w:gz") as tar:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    return path


def photo(mode, value, form):
    Image.new(mode, (5, 4), value).save(file := io.BytesIO(), form)
    return file.getvalue()


def mnist(folder):
    return idx(folder / "images.gz", DIGITS), idx(folder / "labels.gz", np.array([7, 0, 9]))


def cifar(folder, names=("data_batch_1", "data_batch_2", "test_batch"), key=b"labels"):
    batches = {
        f"cifar/{name}": pickle.dumps({b"data": PLANES[at].reshape(1, -1), key: [at + 4]}, 2)
        for at, name in reversed(list(enumerate(names)))
    }
    return [archive(folder / "cifar.tar.gz", batches | {"cifar/readme.html": b"<p>"})]


def flowers(folder, photos=(1, 2, 3)):
    files = {f"jpg/image_{n:05}.jpg": photo("RGB", (60 * n,) * 3, "JPEG") for n in photos}
    savemat(folder / "labels.mat", {"labels": [[11, 12, 13]]})
    savemat(folder / "setid.mat", {"tstid": [[3, 1]], "trnid": [[2]], "valid": [[1]]})
    return archive(folder / "photos.tgz", files), folder / "labels.mat", folder / "setid.mat"


def voc(folder):
    files = {f"{VOC}ImageSets/Segmentation/trainval.txt": b"b\r\na\r\n"}
    for n, name in enumerate("ab", 1):
        files[f"{VOC}JPEGImages/{name}.jpg"] = photo("RGB", (60 * n,) * 3, "JPEG")
        files[f"{VOC}SegmentationClass/{name}.png"] = photo("L", n, "PNG")
    return [archive(folder / "voc.tar", files)]


@pytest.mark.parametrize("backend", ["pil", "cv2"])
@pytest.mark.parametrize("kind", [datasets.MNIST, datasets.FashionMNIST])
def test_mnist(tmp_path, kind, backend):
    images, labels = zip(*kind(*mnist(tmp_path), download=False, backend=backend))
    np.testing.assert_array_equal(images, DIGITS)
    assert np.array(labels).tolist() == [[7], [0], [9]] and labels[0].dtype == np.int64
    assert np.asarray(images[0]).dtype == ("uint8" if backend == "pil" else "float32")


@pytest.mark.parametrize("mode, rows", [("train", [0, 1]), ("Test", [2])])
def test_cifar10(tmp_path, mode, rows):
    images, labels = zip(*datasets.Cifar10(*cifar(tmp_path), mode, download=False))
    np.testing.assert_array_equal(images, PLANES[rows].transpose(0, 2, 3, 1))
    assert np.array(labels).tolist() == [row + 4 for row in rows]


def test_cifar100_with_a_transform(tmp_path):
    files = cifar(tmp_path, ["train", "test"], b"fine_labels")
    ((image, label),) = datasets.Cifar100(*files, "test", paddle.vision.ToTensor(), False)
    np.testing.assert_allclose(image, PLANES[1] / 255, rtol=1e-6)
    assert label == 5


def test_cifar_calls_nothing(tmp_path):
    class Call:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    path = archive(tmp_path / "cifar.tar.gz", {"data_batch_1": pickle.dumps(Call())})
    with pytest.raises(pickle.UnpicklingError, match="mkdir"):
        datasets.Cifar10(path, download=False)
    assert os.listdir(tmp_path) == [path.name]


def test_flowers(tmp_path):
    images, labels = zip(*datasets.Flowers(*flowers(tmp_path), download=False))
    assert [image.getpixel((0, 0)) for image in images] == [(180,) * 3, (60,) * 3]
    assert np.array(labels).tolist() == [[13], [11]]
    with pytest.raises(ValueError, match=r"photos.tgz holds no jpg/image_00003"):
        datasets.Flowers(*flowers(tmp_path, [1, 2]), download=False)


@pytest.mark.parametrize("backend", ["pil", "cv2"])
def test_voc(tmp_path, backend):
    images, labels = zip(*datasets.VOC2012(*voc(tmp_path), download=False, backend=backend))
    np.testing.assert_array_equal(images, [np.full([4, 5, 3], grey) for grey in (120, 60)])
    np.testing.assert_array_equal(labels, [np.full([4, 5], label) for label in (2, 1)])
    with pytest.raises(ValueError, match=r"voc.tar holds no .*/val.txt"):
        datasets.VOC2012(*voc(tmp_path), "valid", download=False)


@pytest.mark.parametrize(
    "kind, make",
    [("MNIST", mnist), ("Cifar10", cifar), ("Flowers", flowers), ("VOC2012", voc)],
)
def test_a_damaged_file_is_named(tmp_path, kind, make):
    for path in (files := make(tmp_path)):
        data = path.read_bytes()
        size = len(data.rstrip(b"\0"))
        damaged = [b"", b"<html>404</html>" * 20, data[: size // 2]]
        if path.suffix.endswith("gz"):
            damaged += [
                data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :] for at in (-6, size // 2)
            ]
        if path.suffix == ".tar":  # cut between two members
            damaged.append(data[:1024])
        for content in damaged:
            path.write_bytes(content)
            with pytest.raises(ValueError, match=path.name):
                getattr(datasets, kind)(*files, download=False)
        path.write_bytes(data)


def test_a_folder_takes_every_mode_and_names_a_broken_photo(tmp_path):
    (folder := tmp_path / "猫").mkdir()
    for name, mode in [("a.JPG", "CMYK"), ("b.png", "P"), ("c.Png", "LA")]:
        Image.new("RGB", (4, 3), (102, 102, 102)).convert(mode).save(folder / name)
    (folder / "Thumbs.db").write_text("stray")
    (folder / "z.jpg").write_text("not a photo")
    data = datasets.DatasetFolder(tmp_path)
    assert len(data) == 4
    np.testing.assert_allclose([data[at][0] for at in range(3)], np.full([3, 3, 4, 3], 102), atol=3)
    with pytest.raises(OSError, match=r"z\.jpg"):
        data[3]


def test_folders_are_read_in_order_and_at_any_depth(tmp_path):
    for grey, name in enumerate(["cat/a.png", "dog/a.png", "dog/trip 1/b.png"]):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.fromarray(np.full([2, 2], grey << 8, np.uint16)).save(tmp_path / name)
    (tmp_path / "cat" / "._a.png").write_text("attributes")
    labelled = datasets.DatasetFolder(tmp_path)
    assert labelled.classes == ["cat", "dog"]
    assert [(x.getpixel((0, 0))[0], y) for x, y in labelled] == [(0, 0), (1, 1), (2, 1)]
    assert [x.getpixel((0, 0))[0] for (x,) in datasets.ImageFolder(tmp_path)] == [0, 1, 2]
    with pytest.raises(RuntimeError, match="found no samples"):
        datasets.ImageFolder(tmp_path, extensions=".gif")


class Handler(http.server.SimpleHTTPRequestHandler):
    def copyfile(self, source, target):
        target.write(source.read(10 if self.path.endswith("?cut") else -1))


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Gives the address and checksum of a file in `tmp_path`. Downloads go to its `cache`."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(download, "WEIGHTS_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(paddle.dataset.common, "DATA_HOME", str(tmp_path / "cache"))
    handler = functools.partial(Handler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield lambda path: (
            f"http://127.0.0.1:{server.server_port}/{path.name}",
            hashlib.md5(path.read_bytes()).hexdigest(),
        )
        server.shutdown()


def test_a_download_is_checked_mended_and_kept(tmp_path, publish):
    (source := tmp_path / "weights.bin").write_bytes(content := b"weights" * 1000)
    url, md5 = publish(source)
    for arguments, message in [
        ((url, "0" * 32), "checksum"),
        ((url + "?cut",), "closed after 10 of 7000"),
        ((url + ".gone",), "404"),
    ]:
        with pytest.raises(RuntimeError, match=message):
            download.get_weights_path_from_url(*arguments)
        assert not os.listdir(tmp_path / "cache")
    (path := tmp_path / "cache" / source.name).write_bytes(b"damaged")
    assert download.get_weights_path_from_url(url, md5) == str(path)
    source.unlink()
    assert download.get_weights_path_from_url(url, md5) == str(path)
    assert paddle.vision.ops.read_file(path).numpy().tobytes() == content


def test_a_data_set_downloads_itself(tmp_path, publish, monkeypatch, capsys):
    for name, value in zip(["data_url", "data_md5"], publish(*cifar(tmp_path))):
        monkeypatch.setattr(datasets.Cifar10, name, value)
    with pytest.raises(AssertionError, match="download=True"):
        datasets.Cifar10(download=False)
    assert len(datasets.Cifar10()) == 2 and "100%" in capsys.readouterr().err
    assert os.listdir(tmp_path / "cache" / "cifar") == ["cifar.tar.gz"]


def test_pretrained_weights_are_downloaded_and_loaded(tmp_path, publish, monkeypatch):
    paddle.save(state := models.squeezenet1_1().state_dict(), path := tmp_path / "net.pdparams")
    monkeypatch.setattr(_weights, "PUBLISHED", {"squeezenet1_1": publish(path)})
    for name, value in models.squeezenet1_1(pretrained=True).state_dict().items():
        np.testing.assert_array_equal(value, state[name])


def packed(path, names):
    """An archive whose files each hold their own name."""
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            for name in names:
                archive.writestr(name, name)
        return path
    with tarfile.open(path, "w:gz") as archive:
        for name in names:
            (member := tarfile.TarInfo(name)).size = len(name.encode())
            archive.addfile(member, io.BytesIO(name.encode()))
    return path


@pytest.mark.parametrize("name", ["data.zip", "data.tgz"])
@pytest.mark.parametrize(
    ("names", "found", "folder"),
    [(["a.txt"], "a.txt", ""), (["猫/a", "猫/e/b"], "猫", ""), (["d/a", "b"], "data", "data")],
)
def test_a_downloaded_archive_is_unpacked(tmp_path, publish, name, names, found, folder):
    url, md5 = publish(packed(tmp_path / name, names))
    root = tmp_path / "root"
    assert download.get_path_from_url(url, root, md5, decompress=False) == str(root / name)
    for _ in range(2):
        assert download.get_path_from_url(url, root, md5) == str(root / found)
        assert [(root / folder / each).read_text("utf-8") for each in names] == names
    assert sorted(os.listdir(root)) == sorted([name, found])


@pytest.mark.parametrize("name", ["data.zip", "data.tgz"])
def test_a_bad_archive_leaves_nothing(tmp_path, name):
    (folder := tmp_path / "inner").mkdir()
    for outside in ("../x", "a/../../x", str(tmp_path / "x"), "..\\x"):
        with pytest.raises(ValueError, match="outside its folder"):
            download._decompress(packed(folder / name, ["good", outside]))
    (folder / name).write_text("a web page")
    with pytest.raises(TypeError, match="neither a zip nor a tar"):
        download._decompress(folder / name)
    assert os.listdir(tmp_path) == ["inner"] and os.listdir(folder) == [name]


def test_links_in_an_archive_become_copies_or_are_refused(tmp_path):
    def unpacked(target):
        with tarfile.open(tmp_path / "links.tar", "w") as archive:
            (file := tarfile.TarInfo("d/a")).size = 1
            archive.addfile(file, io.BytesIO(b"1"))
            link = tarfile.TarInfo("d/b")
            link.type, link.linkname = tarfile.SYMTYPE, target
            archive.addfile(link)
        return download._decompress(tmp_path / "links.tar")

    with pytest.raises(ValueError, match="link to a file in"):
        unpacked(str(tmp_path))
    assert unpacked("a") == str(tmp_path / "d") and (tmp_path / "d" / "b").read_text() == "1"


def test_the_cache_of_data_sets(tmp_path, publish):
    (source := tmp_path / "words.txt").write_text("words")
    url, md5 = publish(source)
    path = paddle.dataset.common.download(url, "mine", md5, "w.txt")
    assert path == str(tmp_path / "cache" / "mine" / "w.txt")
    assert paddle.dataset.common.md5file(path) == md5
    assert download._get_unique_endpoints(["b:2", "a:2", "b:1", "a:1"]) == {"a:1", "b:1"}


@pytest.mark.parametrize("crop", ["center_crop", "random_crop"])
def test_a_crop_must_fit(crop):
    image, cut = np.arange(16).reshape(4, 4), getattr(paddle.dataset.image, crop)
    np.testing.assert_array_equal(cut(image, 4), image)
    with pytest.raises(ValueError, match="does not fit"):
        cut(image, 6)


def test_the_readers_of_images(tmp_path, monkeypatch):
    made = {"cifar": cifar(tmp_path), "mnist": mnist(tmp_path), "voc2012": voc(tmp_path)}
    monkeypatch.setattr(
        paddle.dataset.common, "download", lambda url, name, md5: made[name]["labels" in url]
    )
    for read, data, want in [
        (paddle.dataset.mnist.train, datasets.MNIST, lambda x: x.ravel() / 127.5 - 1),
        (
            paddle.dataset.cifar.train10,
            datasets.Cifar10,
            lambda x: x.transpose(2, 0, 1).ravel() / 255,
        ),
        (paddle.dataset.voc2012.train, datasets.VOC2012, lambda x: x),
    ]:
        samples = list(read()())[:: -1 if data is datasets.Cifar10 else 1]  # the archive's order
        for (x, y), (image, label) in zip(samples, data(backend="cv2"), strict=True):
            np.testing.assert_allclose(x, want(image), atol=1e-6)
            np.testing.assert_array_equal(np.ravel(y), np.ravel(label))


HUBCONF = '''
dependencies = ["numpy"]
from hub_sizes import WIDTH as _width

def net(outputs=1):
    """A layer."""
    import paddle
    return paddle.nn.Linear(_width, outputs)
'''


def test_the_hub(tmp_path, publish, monkeypatch):
    with zipfile.ZipFile(source := tmp_path / "me-nets-main.zip", "w") as archive:
        archive.writestr("nets-main/hubconf.py", HUBCONF)
        archive.writestr("nets-main/hub_sizes.py", "WIDTH = 3")
    address = publish(source)[0].replace(source.name, "{}-{}-{}.zip")
    monkeypatch.setattr(paddle.hapi.hub, "_HOSTS", {"github": (address, "main")})
    monkeypatch.setattr(paddle.hapi.hub, "HUB_DIR", str(tmp_path / "hub"))
    assert paddle.hub.list("me/nets") == ["net"]
    source.unlink()
    with pytest.raises(RuntimeError, match="404"):
        paddle.hub.list("me/nets", force_reload=True)
    assert paddle.hub.help("me/nets:main", "net") == "A layer."
    folder = tmp_path / "hub" / "me_nets_main"
    assert paddle.hub.load(folder, "net", "local", outputs=2).weight.shape == [3, 2]
    with pytest.raises(RuntimeError, match=r"It has \['net'\]"):
        paddle.hub.load(folder, "nets", "local")
    (folder / "hubconf.py").write_text("dependencies = ['numpy', 'no_such.package']")
    with pytest.raises(RuntimeError, match="dependencies: no_such"):
        paddle.hub.list(folder, "local")


def test_weights_from_an_address(tmp_path, publish):
    paddle.save({"w": paddle.ones([2])}, path := tmp_path / "w.pdparams")
    with zipfile.ZipFile(tmp_path / "w.zip", "w") as archive:
        archive.write(path, path.name)
    load = functools.partial(paddle.hub.load_state_dict_from_url, model_dir=tmp_path / "cache")
    assert load(publish(tmp_path / "w.zip")[0], map_location="cpu")["w"].tolist() == [1, 1]
    path = path.rename(tmp_path / f"w-{hashlib.sha256(path.read_bytes()).hexdigest()[:8]}.pdparams")
    assert isinstance(load(publish(path)[0], check_hash=True, map_location="np")["w"], np.ndarray)
    with pytest.raises(RuntimeError, match="SHA-256"):
        load(publish(path.rename(tmp_path / "w-00000000.pdparams"))[0], check_hash=True)
