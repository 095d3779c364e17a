"""What the data sets of text share."""

import codecs
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from paddle.dataset._cached import Cached

Vocabulary = dict[Any, int]


class Corpus(Cached):
    """Each sample is a tuple of arrays, made from the lists that `_sample` gives."""

    def _choice(self, what: str, value: str, choices: Sequence[str]) -> str:
        for choice in choices:
            if choice.lower() == value.lower():
                return choice
        raise AssertionError(
            f"{type(self).__name__}: {what} must be one of {list(choices)}, got {value!r}."
        )

    def _sample(self, idx: int) -> Sequence[Any]:
        raise NotImplementedError

    def __getitem__(self, idx: int) -> tuple[np.ndarray, ...]:
        return tuple(np.array(part, None if len(part) else np.int64) for part in self._sample(idx))


def lines(data: bytes) -> list[bytes]:
    return data.removeprefix(codecs.BOM_UTF8).splitlines()


def text_lines(data: bytes, source: Any) -> list[str]:
    try:
        return [line.decode().strip() for line in lines(data)]
    except UnicodeDecodeError as error:
        raise ValueError(f"{source} holds text that is not UTF-8 ({error}).") from None


def numbered(words: Iterable[Any]) -> Vocabulary:
    return {word: number for number, word in enumerate(words)}


def frequent(counts: Counter[Any], cutoff: int) -> Vocabulary:
    """The words seen more than `cutoff` times, the commonest first, and then "<unk>"."""
    kept = [word for word, count in counts.items() if count > cutoff]
    return numbered([*sorted(kept, key=lambda w: (-counts[w], os.fsencode(w))), "<unk>"])
