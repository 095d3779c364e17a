"""Pairs of sentences in two languages."""

from collections.abc import Iterable, Sequence
from typing import Any

from paddle.text.datasets._corpus import Corpus, Vocabulary, text_lines

START, END, UNK = MARKS = "<s>", "<e>", "<unk>"
UNK_IDX = 2


def pairs(data: bytes, source: Any) -> list[list[list[str]]]:
    """The words on both sides of each line's tab. Other lines are no pairs."""
    sides = (line.split("\t") for line in text_lines(data, source))
    return [[side.split() for side in both] for both in sides if len(both) == 2]


def turned(vocabulary: Vocabulary, reverse: bool) -> dict[Any, Any]:
    return {number: word for word, number in vocabulary.items()} if reverse else vocabulary


class Translations(Corpus):
    """A sample is the source between both marks, the target after <s>, and it before <e>."""

    src_dict: Vocabulary
    trg_dict: Vocabulary

    def _encode(self, sentences: Iterable[Sequence[list[str]]]) -> None:
        self.src_ids: list[list[int]] = []
        self.trg_ids: list[list[int]] = []
        self.trg_ids_next: list[list[int]] = []
        for source, target in sentences:
            self.src_ids.append([self.src_dict.get(w, UNK_IDX) for w in (START, *source, END)])
            ids = [self.trg_dict.get(word, UNK_IDX) for word in (START, *target, END)]
            self.trg_ids.append(ids[:-1])
            self.trg_ids_next.append(ids[1:])

    def _sample(self, idx: int) -> Sequence[Any]:
        return self.src_ids[idx], self.trg_ids[idx], self.trg_ids_next[idx]

    def __len__(self) -> int:
        return len(self.src_ids)
