"""MovieLens 1M, by GroupLens: a million ratings of films."""

import re
import zipfile
from collections.abc import Sequence
from typing import Any

import numpy as np

from paddle.text.datasets._corpus import Corpus, Vocabulary, lines, numbered
from paddle.utils._archives import DAMAGED

URL = "https://dataset.bj.bcebos.com/movielens%2Fml-1m.zip"
MD5 = "c4d9eecfca2ab87c1945afe126590906"
age_table = [1, 18, 25, 35, 45, 50, 56]


class MovieInfo:
    """A film's id, genres and title."""

    def __init__(self, index: Any, categories: list[str], title: str) -> None:
        self.index, self.categories, self.title = int(index), categories, title

    def value(self, categories_dict: Vocabulary, movie_title_dict: Vocabulary) -> list[list[int]]:
        words = [movie_title_dict[word] for word in self.title.lower().split()]
        return [[self.index], [categories_dict[each] for each in self.categories], words]

    def __repr__(self) -> str:
        return f"<MovieInfo id({self.index}), title({self.title}), categories({self.categories})>"


class UserInfo:
    """A user's id, gender, place in `age_table`, and occupation."""

    def __init__(self, index: Any, gender: str, age: Any, job_id: Any) -> None:
        self.index, self.is_male = int(index), gender == "M"
        self.age, self.job_id = age_table.index(int(age)), int(job_id)

    def value(self) -> list[list[int]]:
        return [[self.index], [int(not self.is_male)], [self.age], [self.job_id]]

    def __repr__(self) -> str:
        gender, age = "FM"[self.is_male], age_table[self.age]
        return f"<UserInfo id({self.index}), gender({gender}), age({age}), job({self.job_id})>"


def _table(path: Any, name: str) -> list[list[str]]:
    try:
        with zipfile.ZipFile(path) as archive:
            data = archive.read(f"ml-1m/{name}.dat")
    except (*DAMAGED, KeyError) as error:
        raise ValueError(f"{path} is not a whole zip archive with ml-1m/{name}.dat.") from error
    return [line.decode("latin-1").strip().split("::") for line in lines(data) if line.strip()]


class Movielens(Corpus):
    """A user's id, gender, age and job, a film's id, genres and title, and ``2 * stars - 5``.

    Each rating belongs to the mode "test" with the chance `test_ratio`, and else to "train".
    """

    NAME = "movielens"

    def __init__(
        self,
        data_file: Any = None,
        mode: str = "train",
        test_ratio: float = 0.1,
        rand_seed: int = 0,
        download: bool = True,
    ) -> None:
        self.mode = self._choice("mode", mode, ("train", "test"))
        self.test_ratio, self.rand_seed = test_ratio, rand_seed
        self.data_file = path = self._file(data_file, URL, MD5, download)
        movies = [
            MovieInfo(index, genres.split("|"), re.sub(r"\(\d+\)$", "", title))
            for index, title, genres in _table(path, "movies")
        ]
        self.movie_info = {movie.index: movie for movie in movies}
        self.user_info = {int(row[0]): UserInfo(*row[:4]) for row in _table(path, "users")}
        words = {word for movie in movies for word in movie.title.lower().split()}
        self.movie_title_dict = numbered(sorted(words))
        self.categories_dict = numbered(sorted({c for movie in movies for c in movie.categories}))
        films = {m.index: m.value(self.categories_dict, self.movie_title_dict) for m in movies}
        users = {index: user.value() for index, user in self.user_info.items()}
        ratings = _table(path, "ratings")
        tested = np.random.RandomState(rand_seed).random(len(ratings)) < test_ratio
        self.data = [
            [*users[int(user)], *films[int(film)], [2 * float(stars) - 5]]
            for (user, film, stars, _), is_test in zip(ratings, tested.tolist())
            if is_test == (self.mode == "test")
        ]

    def _sample(self, idx: int) -> Sequence[Any]:
        return self.data[idx]

    def __len__(self) -> int:
        return len(self.data)
