"""Semantic roles: see `text.Conll05st`."""

from paddle.dataset._readers import lists, reader_of
from paddle.dataset.common import Reader
from paddle.text.datasets import Conll05st
from paddle.text.datasets._corpus import Vocabulary


def test() -> Reader:
    """A reader of the test samples."""
    return reader_of(Conll05st(), lists)


def get_dict() -> tuple[Vocabulary, Vocabulary, Vocabulary]:
    """The ids of the words, of the predicates and of the tags."""
    return Conll05st().get_dict()


def get_embedding() -> str:
    """The path of the file of the words' vectors."""
    return Conll05st().get_embedding()


def fetch() -> None:
    """Download the files into the cache."""
    Conll05st()
