"""The base of published data sets."""

from typing import Any

from paddle.dataset import common
from paddle.io import Dataset


class Cached(Dataset[Any]):
    """A data set whose files are given, or else downloaded into the cache."""

    NAME: str  # of its folder there

    def _file(self, path: Any, url: str, md5: str, download: bool) -> Any:
        if path is None and not download:
            raise AssertionError(
                f"{type(self).__name__}: give the path of a copy of {url}, or download=True."
            )
        return common.download(url, self.NAME, md5) if path is None else path
