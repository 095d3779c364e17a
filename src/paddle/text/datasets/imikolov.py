"""The Penn Treebank, as Tomas Mikolov prepared it for language models."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from paddle.text.datasets._corpus import Corpus, Vocabulary, frequent, lines
from paddle.utils._archives import contents

URL = "https://dataset.bj.bcebos.com/imikolov%2Fsimple-examples.tgz"
MD5 = "30177ea32e27c525793142b6bf2c8e2d"


def sentences(path: Any, *parts: str) -> Iterator[list[Any]]:
    """The words, as bytes, between the marks "<s>" and "<e>"."""
    for data in contents(path, [f"simple-examples/data/ptb.{p}.txt" for p in parts]).values():
        yield from (["<s>", *line.split(), "<e>"] for line in lines(data))


def vocabulary(path: Any, cutoff: int) -> Vocabulary:
    return frequent(Counter(w for each in sentences(path, "train", "valid") for w in each), cutoff)


def samples(path: Any, part: str, word_idx: Vocabulary, size: int, ngrams: bool) -> Iterator[Any]:
    if ngrams and size < 1:
        raise AssertionError(f"Imikolov: n-grams need a positive window_size, got {size}.")
    for words in sentences(path, part):
        ids = [word_idx.get(word, word_idx["<unk>"]) for word in words]
        if ngrams:
            yield from (tuple(ids[at : at + size]) for at in range(len(ids) - size + 1))
        elif size <= 0 or len(ids) - 1 <= size:
            yield ids[:-1], ids[1:]


class Imikolov(Corpus):
    """For "NGRAM", each run of `window_size` ids. For "SEQ", a sentence's ids and the next ones.

    A positive `window_size` leaves longer sentences out. `word_idx` has the words that were seen
    more than `min_word_freq` times.
    """

    NAME = "imikolov"

    def __init__(
        self,
        data_file: Any = None,
        data_type: str = "NGRAM",
        window_size: int = -1,
        mode: str = "train",
        min_word_freq: int = 50,
        download: bool = True,
    ) -> None:
        self.data_type = self._choice("data_type", data_type, ("NGRAM", "SEQ"))
        self.mode = self._choice("mode", mode, ("train", "test"))
        self.window_size, self.min_word_freq = window_size, min_word_freq
        self.data_file = path = self._file(data_file, URL, MD5, download)
        self.word_idx = vocabulary(path, min_word_freq)
        ngrams = self.data_type == "NGRAM"
        self.data = list(samples(path, self.mode, self.word_idx, window_size, ngrams))

    def __getitem__(self, idx: int) -> tuple[np.ndarray, ...]:
        return tuple(map(np.array, self.data[idx]))

    def __len__(self) -> int:
        return len(self.data)
