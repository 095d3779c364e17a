"""Multi30k, the English and German captions of WMT 2016."""

from collections import Counter
from typing import Any

from paddle.text.datasets._corpus import Vocabulary, numbered
from paddle.text.datasets._translation import MARKS, Translations, pairs, turned
from paddle.utils._archives import contents

DATA_URL = "http://paddlemodels.bj.bcebos.com/wmt/wmt16.tar.gz"
DATA_MD5 = "0c38be43600334966403524a40dcd81e"
TOTAL_EN_WORDS, TOTAL_DE_WORDS = 11250, 19220


class WMT16(Translations):
    """Source ids, target ids, and the next target ids. `mode` is "train", "test" or "val".

    `lang` is the source's, "en" or "de". A vocabulary has three marks and then the commonest words.
    """

    NAME = "wmt16"

    def __init__(
        self,
        data_file: Any = None,
        mode: str = "train",
        src_dict_size: int = -1,
        trg_dict_size: int = -1,
        lang: str = "en",
        download: bool = True,
    ) -> None:
        self.mode = self._choice("mode", mode, ("train", "test", "val"))
        self.lang = self._choice("lang", lang, ("en", "de"))
        if min(src_dict_size, trg_dict_size) <= 0:
            raise AssertionError(
                f"WMT16: src_dict_size and trg_dict_size must be positive, got {src_dict_size} "
                f"and {trg_dict_size}."
            )
        self.data_file = path = self._file(data_file, DATA_URL, DATA_MD5, download)
        files = contents(path, ["wmt16/train", f"wmt16/{self.mode}"])
        order = 1 if self.lang == "en" else -1
        training, own = (
            [pair[::order] for pair in pairs(files[f"wmt16/{part}"], path)]
            for part in ("train", self.mode)
        )

        def vocabulary(side: int, size: int) -> Vocabulary:
            counts = Counter(word for pair in training for word in pair[side] if word not in MARKS)
            return numbered([*MARKS, *dict(counts.most_common(max(size - len(MARKS), 0)))])

        limits = (TOTAL_EN_WORDS, TOTAL_DE_WORDS)[::order]
        self.src_dict_size, self.trg_dict_size = map(min, (src_dict_size, trg_dict_size), limits)
        self.src_dict = vocabulary(0, self.src_dict_size)
        self.trg_dict = vocabulary(1, self.trg_dict_size)
        self._encode(own)

    def get_dict(self, lang: str, reverse: bool = False) -> dict[Any, Any]:
        """The ids of a language's words, or with `reverse` the ids' words."""
        is_source = self._choice("lang", lang, ("en", "de")) == self.lang
        return turned(self.src_dict if is_source else self.trg_dict, reverse)
