"""A part of the English and French sentences of WMT 2014."""

from typing import Any

from paddle.text.datasets._corpus import numbered, text_lines
from paddle.text.datasets._translation import Translations, pairs, turned
from paddle.utils._archives import members

URL_TRAIN = "http://paddlemodels.bj.bcebos.com/wmt/wmt14.tgz"
MD5_TRAIN = "0791583d57d5beb693b9414c5b36798c"
_LONGEST = 80


class WMT14(Translations):
    """Source ids, target ids, and the next target ids. `mode` is "train", "test" or "gen".

    Each language keeps the first `dict_size` words of its list. Pairs beyond 80 ids are left out.
    """

    NAME = "wmt14"

    def __init__(
        self, data_file: Any = None, mode: str = "train", dict_size: int = -1, download: bool = True
    ) -> None:
        self.mode, self.dict_size = self._choice("mode", mode, ("train", "test", "gen")), dict_size
        if dict_size <= 0:
            raise AssertionError(f"WMT14: dict_size must be positive, got {dict_size}.")
        self.data_file = path = self._file(data_file, URL_TRAIN, MD5_TRAIN, download)
        endings = "src.dict", "trg.dict", f"{self.mode}/{self.mode}"
        files = dict(members(path, lambda name: name.endswith(endings) and "/._" not in name))
        found = [[data for name, data in files.items() if name.endswith(end)] for end in endings]
        if not all(found):
            raise ValueError(f"{path} holds no {endings[found.index([])]}. Give {URL_TRAIN}.")
        self.src_dict, self.trg_dict = (
            numbered(text_lines(each[0], path)[:dict_size]) for each in found[:2]
        )
        self._encode(
            (source, target)
            for data in found[2]
            for source, target in pairs(data, path)
            if max(len(source) + 2, len(target)) <= _LONGEST
        )

    def get_dict(self, reverse: bool = False) -> tuple[dict[Any, Any], dict[Any, Any]]:
        """The ids of the source's words and of the target's, or with `reverse` the ids' words."""
        return turned(self.src_dict, reverse), turned(self.trg_dict, reverse)
