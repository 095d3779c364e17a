"""The Toronto emotional speech set: two actresses say 200 words with seven emotions."""

import collections
import os
from pathlib import Path
from typing import Any

from paddle.audio.datasets.dataset import AudioClassificationDataset
from paddle.dataset.common import DATA_HOME
from paddle.utils.download import get_path_from_url

MetaInfo = collections.namedtuple("MetaInfo", "speaker word emotion")


class TESS(AudioClassificationDataset):
    """The files, in the order of their paths, are dealt in turn into folds 1 to `n_folds`.

    The mode "train" has all folds but number `split`, and "dev" has that one. The files are read
    from ``DATA_HOME/TESS_Toronto_emotional_speech_set``, and downloaded if they are not there.
    """

    archive = {
        "url": "https://bj.bcebos.com/paddleaudio/datasets/TESS_Toronto_emotional_speech_set.zip",
        "md5": "1465311b24d1de704c4c63e4ccc470c7",
    }
    label_list = ["angry", "disgust", "fear", "happy", "neutral", "ps", "sad"]
    audio_path = "TESS_Toronto_emotional_speech_set"
    meta_info = MetaInfo

    def __init__(
        self,
        mode: str = "train",
        n_folds: int = 5,
        split: int = 1,
        feat_type: str = "raw",
        archive: dict[str, str] | None = None,
        **kwargs: Any,
    ) -> None:
        if not isinstance(n_folds, int) or split not in range(1, n_folds + 1):
            raise AssertionError(f"TESS: split must be from 1 to {n_folds=}, got {split!r}.")
        self.archive = archive or self.archive
        if not (folder := Path(DATA_HOME, self.audio_path)).is_dir():
            get_path_from_url(self.archive["url"], DATA_HOME, self.archive["md5"])
        found = sorted(str(path) for path in folder.rglob("[!.]*.[wW][aA][vV]"))
        held_out = set(found[split - 1 :: n_folds])
        files = [path for path in found if (path in held_out) != (mode == "train")]
        labels = [self.label_list.index(each.emotion) for each in self._get_meta_info(files)]
        super().__init__(files, labels, feat_type, **kwargs)

    def _get_meta_info(self, files: list[str]) -> list[MetaInfo]:
        found = []
        for path in files:
            parts = os.path.splitext(os.path.basename(path))[0].split("_")
            if len(parts) != 3 or parts[2].lower() not in self.label_list:
                raise ValueError(
                    f"TESS: {path} is not named speaker_word_emotion.wav, with an emotion of "
                    f"{self.label_list}. Rename or remove it."
                )
            found.append(MetaInfo(parts[0], parts[1], parts[2].lower()))
        return found
