"""English and French sentences: see `text.WMT14`."""

from typing import Any

from paddle.dataset._readers import lists, reader_of
from paddle.dataset.common import Reader
from paddle.text.datasets import WMT14


def train(dict_size: int) -> Reader:
    """A reader of the split "train"."""
    return reader_of(WMT14(mode="train", dict_size=dict_size), lists)


def test(dict_size: int) -> Reader:
    """A reader of the split "test"."""
    return reader_of(WMT14(mode="test", dict_size=dict_size), lists)


def gen(dict_size: int) -> Reader:
    """A reader of the split "gen"."""
    return reader_of(WMT14(mode="gen", dict_size=dict_size), lists)


def get_dict(dict_size: int, reverse: bool = True) -> tuple[dict[Any, Any], dict[Any, Any]]:
    """The words of the source's ids and of the target's, or without `reverse` the words' ids."""
    return WMT14(mode="test", dict_size=dict_size).get_dict(reverse)


def fetch() -> None:
    """Download the files into the cache."""
    get_dict(1)
