"""Mapped files, and standing in for `torch`."""

import numpy as np
import pytest

import paddle


def test_a_mapped_file_is_read_and_never_written(tmp_path):
    values, path = np.arange(10, dtype="int32"), tmp_path / "数据.bin"
    values.tofile(path)
    storage = paddle.MmapStorage(path, 38)
    part = storage.get_slice("int32", 1, 7, 2)
    assert part.tolist() == [1, 3, 5]
    part.zero_()
    assert storage.get_slice("int32").tolist() == [0, 0, 2, 0, 4, 0, 6, 7, 8]
    np.testing.assert_array_equal(np.fromfile(path, "int32"), values)
    with pytest.raises(ValueError, match=r"41 bytes .* has 40"):
        paddle.MmapStorage(path, 41)


def test_torch_is_paddle_only_in_scope_and_while_enabled():
    def imported(importer):
        names = {"__name__": importer}
        try:
            exec("import torch.nn.functional as F; from torch import nn", names)
        except ImportError:
            return False
        return names["F"] is paddle.nn.functional and names["nn"] is paddle.nn

    paddle.enable_compat(scope="kit", blocked_modules=["kit.old"])
    try:
        found = [imported(name) for name in ("kit.layers", "kitten", "kit.old.x")]
    finally:
        paddle.disable_compat()
    assert found == [True, False, False] and not imported("kit.layers")
