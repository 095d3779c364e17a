"""The test set of CoNLL-2005's shared task, on labelling semantic roles."""

import gzip
import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from paddle.text.datasets._corpus import Corpus, Vocabulary, numbered, text_lines
from paddle.utils._archives import contents

DATA_URL = "http://paddlemodels.bj.bcebos.com/conll05st/conll05st-tests.tar.gz"
DATA_MD5 = "387719152ae52d60422c016e92a742fc"
WORDDICT_URL = "http://paddlemodels.bj.bcebos.com/conll05st%2FwordDict.txt"
WORDDICT_MD5 = "ea7fb7d4c75cc6254716f0177a506baa"
VERBDICT_URL = "http://paddlemodels.bj.bcebos.com/conll05st%2FverbDict.txt"
VERBDICT_MD5 = "0d2977293bbb6cbefab5b0f97db1e77c"
TRGDICT_URL = "http://paddlemodels.bj.bcebos.com/conll05st%2FtargetDict.txt"
TRGDICT_MD5 = "d8c7f03ceb5fc2e5a0fa7503a4353751"
EMB_URL = "http://paddlemodels.bj.bcebos.com/conll05st%2Femb"
EMB_MD5 = "bf436eb0faa1f6f9103017f8be57cdb7"
UNK_IDX = 0
_FILES = [f"conll05st-release/test.wsj/{kind}/test.wsj.{kind}.gz" for kind in ("words", "props")]


def _entries(path: Any) -> list[str]:
    return text_lines(Path(path).read_bytes(), path)


def _tags(brackets: Iterable[str]) -> Iterator[str]:
    """From "(A0*", "*", "*)", "*" to "B-A0", "I-A0", "I-A0", "O"."""
    role = None
    for mark in brackets:
        if mark.startswith("("):
            yield f"B-{(role := mark[1:].partition('*')[0])}"
        else:
            yield f"I-{role}" if role else "O"
        if mark.endswith(")"):
            role = None


def _propositions(path: Any) -> Iterator[tuple[list[str], str, list[str]]]:
    """A sentence's words, one of its predicates, and each word's tag for that one."""
    files = contents(path, _FILES)
    words, props = (text_lines(gzip.decompress(files[name]), path) for name in _FILES)
    for filled, rows in itertools.groupby(zip(words, props), lambda row: bool(row[1])):
        if filled:
            sentence, marks = zip(*rows)
            verbs, *columns = zip(*(mark.split() for mark in marks), strict=True)
            for verb, column in zip((verb for verb in verbs if verb != "-"), columns):
                yield list(sentence), verb, list(_tags(column))


class Conll05st(Corpus):
    """Nine arrays as long as a sentence, for each of its predicates.

    They are the words, each of the five words around the predicate, the predicate, a 1 for those
    five, and the tags.
    """

    NAME = "conll05st"

    def __init__(
        self,
        data_file: Any = None,
        word_dict_file: Any = None,
        verb_dict_file: Any = None,
        target_dict_file: Any = None,
        emb_file: Any = None,
        download: bool = True,
    ) -> None:
        self.data_file = self._file(data_file, DATA_URL, DATA_MD5, download)
        self.word_dict_file = self._file(word_dict_file, WORDDICT_URL, WORDDICT_MD5, download)
        self.verb_dict_file = self._file(verb_dict_file, VERBDICT_URL, VERBDICT_MD5, download)
        self.target_dict_file = self._file(target_dict_file, TRGDICT_URL, TRGDICT_MD5, download)
        self.emb_file = self._file(emb_file, EMB_URL, EMB_MD5, download)
        self.word_dict = numbered(_entries(self.word_dict_file))
        self.predicate_dict = numbered(_entries(self.verb_dict_file))
        tags = _entries(self.target_dict_file)
        roles = dict.fromkeys(tag[2:] for tag in tags if tag.startswith(("B-", "I-")))
        self.label_dict = numbered([*(f"{at}-{role}" for role in roles for at in "BI"), "O"])
        found = list(_propositions(self.data_file))
        self.sentences, self.predicates, self.labels = ([p[at] for p in found] for at in range(3))

    def _sample(self, idx: int) -> Sequence[Any]:
        words, tags = self.sentences[idx], self.labels[idx]
        verb, count = tags.index("B-V"), len(words)
        ids = [self.word_dict.get(word, UNK_IDX) for word in ["bos"] * 2 + [*words, "eos", "eos"]]
        return (
            ids[2:-2],
            *([each] * count for each in ids[verb : verb + 5]),
            [self.predicate_dict[self.predicates[idx]]] * count,
            [int(abs(at - verb) <= 2) for at in range(count)],
            [self.label_dict[tag] for tag in tags],
        )

    def __len__(self) -> int:
        return len(self.sentences)

    def get_dict(self) -> tuple[Vocabulary, Vocabulary, Vocabulary]:
        """The ids of the words, of the predicates and of the tags."""
        return self.word_dict, self.predicate_dict, self.label_dict

    def get_embedding(self) -> Any:
        """The path of the file of the words' vectors."""
        return self.emb_file
