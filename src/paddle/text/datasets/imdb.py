"""The Large Movie Review Dataset of Maas and others."""

import codecs
import re
import string
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from paddle.text.datasets._corpus import Corpus, frequent
from paddle.utils._archives import members

URL = "https://dataset.bj.bcebos.com/imdb%2FaclImdb_v1.tar.gz"
MD5 = "7c2ac02c03563afcf9b574c7e56c153a"
REVIEWS = re.compile(r"aclImdb/(train|test)/(pos|neg)/[^.].*\.txt$")


def reviews(path: Any, pattern: re.Pattern[str]) -> Iterator[tuple[str, list[bytes]]]:
    """The names and words of the files that match, in lower case and without punctuation."""
    for name, data in members(path, lambda name: bool(pattern.match(name.removeprefix("./")))):
        text = data.removeprefix(codecs.BOM_UTF8).translate(None, string.punctuation.encode())
        yield name, text.lower().split()


class Imdb(Corpus):
    """The ids of a review's words, and [0] if it is positive or [1] if negative.

    `word_idx` has the words, as bytes, that both modes hold more than `cutoff` times in all.
    """

    NAME = "imdb"

    def __init__(
        self, data_file: Any = None, mode: str = "train", cutoff: int = 150, download: bool = True
    ) -> None:
        self.mode = self._choice("mode", mode, ("train", "test"))
        self.data_file = self._file(data_file, URL, MD5, download)
        counts: Counter[bytes] = Counter()
        own: dict[str, list[list[bytes]]] = {"pos": [], "neg": []}
        for name, words in reviews(self.data_file, REVIEWS):
            counts.update(words)
            if (parts := name.split("/"))[1] == self.mode:
                own[parts[2]].append(words)
        if not any(own.values()):
            raise ValueError(f"{self.data_file} holds no aclImdb/{self.mode}. Give {URL}.")
        self.word_idx = frequent(counts, cutoff)
        unknown = self.word_idx["<unk>"]
        self.docs = [
            [self.word_idx.get(w, unknown) for w in doc] for doc in own["pos"] + own["neg"]
        ]
        self.labels = [0] * len(own["pos"]) + [1] * len(own["neg"])

    def _sample(self, idx: int) -> Sequence[Any]:
        return self.docs[idx], [self.labels[idx]]

    def __len__(self) -> int:
        return len(self.docs)
