"""The Penn Treebank: see `text.Imikolov`."""

from paddle.dataset import common
from paddle.dataset.common import Reader
from paddle.text.datasets._corpus import Vocabulary
from paddle.text.datasets.imikolov import MD5, URL, samples, vocabulary


class DataType:
    """Whether a sample is `n` words, or a sentence and its next words."""

    NGRAM = 1
    SEQ = 2


def _path() -> str:
    return common.download(URL, "imikolov", MD5)


def _reader(part: str, word_idx: Vocabulary, n: int, data_type: int) -> Reader:
    if data_type not in (DataType.NGRAM, DataType.SEQ):
        raise AssertionError(
            f"data_type must be DataType.NGRAM or DataType.SEQ, got {data_type!r}."
        )
    return lambda: samples(_path(), part, word_idx, n, data_type == DataType.NGRAM)


def build_dict(min_word_freq: int = 50) -> Vocabulary:
    """Ids for the words that were seen more than `min_word_freq` times."""
    return vocabulary(_path(), min_word_freq)


def train(word_idx: Vocabulary, n: int, data_type: int = DataType.NGRAM) -> Reader:
    """A reader of the training samples."""
    return _reader("train", word_idx, n, data_type)


def test(word_idx: Vocabulary, n: int, data_type: int = DataType.NGRAM) -> Reader:
    """A reader of the published split "valid"."""
    return _reader("valid", word_idx, n, data_type)


def fetch() -> None:
    """Download the files into the cache."""
    _path()
