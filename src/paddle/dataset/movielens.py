"""Ratings of films: see `text.Movielens`. Single ids are plain numbers here."""

import functools

from paddle.dataset._readers import reader_of
from paddle.dataset.common import Reader
from paddle.text.datasets._corpus import Vocabulary
from paddle.text.datasets.movielens import MovieInfo, Movielens, UserInfo
from paddle.text.datasets.movielens import age_table as age_table


@functools.cache
def _tables() -> Movielens:
    return Movielens(mode="test", test_ratio=0)


def _reader(mode: str, test_ratio: float, rand_seed: int) -> Reader:
    rows = Movielens(None, mode, test_ratio, rand_seed).data
    return reader_of(rows, lambda *row: [*(one for (one,) in row[:5]), *map(list, row[5:])])


def train(*, rand_seed: int = 0, test_ratio: float = 0.1) -> Reader:
    """A reader of the training samples."""
    return _reader("train", test_ratio, rand_seed)


def test(*, rand_seed: int = 0, test_ratio: float = 0.1) -> Reader:
    """A reader of the test samples."""
    return _reader("test", test_ratio, rand_seed)


def get_movie_title_dict() -> Vocabulary:
    """The ids of the titles' words."""
    return _tables().movie_title_dict


def movie_categories() -> Vocabulary:
    """The ids of the genres."""
    return _tables().categories_dict


def movie_info() -> dict[int, MovieInfo]:
    """The films by id."""
    return _tables().movie_info


def user_info() -> dict[int, UserInfo]:
    """The users by id."""
    return _tables().user_info


def max_movie_id() -> int:
    """The highest id of a film."""
    return max(movie_info())


def max_user_id() -> int:
    """The highest id of a user."""
    return max(user_info())


def max_job_id() -> int:
    """The highest id of an occupation."""
    return max(user.job_id for user in user_info().values())


def fetch() -> None:
    """Download the files into the cache."""
    _tables()
