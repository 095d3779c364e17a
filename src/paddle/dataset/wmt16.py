"""English and German captions: see `text.WMT16`."""

from typing import Any

from paddle.dataset._readers import lists, reader_of
from paddle.dataset.common import Reader
from paddle.text.datasets import WMT16


def train(src_dict_size: int, trg_dict_size: int, src_lang: str = "en") -> Reader:
    """A reader of the split "train"."""
    return reader_of(WMT16(None, "train", src_dict_size, trg_dict_size, src_lang), lists)


def test(src_dict_size: int, trg_dict_size: int, src_lang: str = "en") -> Reader:
    """A reader of the split "test"."""
    return reader_of(WMT16(None, "test", src_dict_size, trg_dict_size, src_lang), lists)


def validation(src_dict_size: int, trg_dict_size: int, src_lang: str = "en") -> Reader:
    """A reader of the split "val"."""
    return reader_of(WMT16(None, "val", src_dict_size, trg_dict_size, src_lang), lists)


def get_dict(lang: str, dict_size: int, reverse: bool = False) -> dict[Any, Any]:
    """The ids of a language's words, or with `reverse` the ids' words."""
    return WMT16(None, "test", dict_size, dict_size).get_dict(lang, reverse)


def fetch() -> None:
    """Download the files into the cache."""
    get_dict("en", 1)
