"""Reviews of films: the ids of the words, and 0 if it is positive or 1 if negative."""

import re
from collections import Counter
from collections.abc import Iterator

from paddle.dataset import common
from paddle.dataset.common import Reader
from paddle.text.datasets._corpus import Vocabulary, frequent
from paddle.text.datasets.imdb import MD5, REVIEWS, URL, reviews


def _reader(mode: str, word_idx: Vocabulary) -> Reader:
    good, bad = (re.compile(rf"aclImdb/{mode}/{kind}/[^.].*\.txt$") for kind in ("pos", "neg"))
    return reader_creator(good, bad, word_idx)


def tokenize(pattern: re.Pattern[str]) -> Iterator[list[bytes]]:
    """The words of each file whose name in the archive matches."""
    return (words for _, words in reviews(common.download(URL, "imdb", MD5), pattern))


def build_dict(pattern: re.Pattern[str], cutoff: int) -> Vocabulary:
    """Ids for the words that the matching files hold more than `cutoff` times."""
    return frequent(Counter(word for words in tokenize(pattern) for word in words), cutoff)


def word_dict() -> Vocabulary:
    """Ids for the words that all reviews hold more than 150 times."""
    return build_dict(REVIEWS, 150)


def reader_creator(
    pos_pattern: re.Pattern[str], neg_pattern: re.Pattern[str], word_idx: Vocabulary
) -> Reader:
    """A reader of the files that match either pattern."""
    samples = [
        ([word_idx.get(word, word_idx["<unk>"]) for word in words], label)
        for label, pattern in enumerate([pos_pattern, neg_pattern])
        for words in tokenize(pattern)
    ]
    return lambda: iter(samples)


def train(word_idx: Vocabulary) -> Reader:
    """A reader of the training samples."""
    return _reader("train", word_idx)


def test(word_idx: Vocabulary) -> Reader:
    """A reader of the test samples."""
    return _reader("test", word_idx)


def fetch() -> None:
    """Download the files into the cache."""
    common.download(URL, "imdb", MD5)
