"""ESC-50, by Karol Piczak: 2,000 recordings of the environment, in 50 classes and 5 folds."""

import collections
import csv
import os
from typing import Any

from paddle.audio.datasets.dataset import AudioClassificationDataset
from paddle.dataset.common import DATA_HOME
from paddle.utils.download import get_path_from_url

_LABELS = """
Dog; Rooster; Pig; Cow; Frog; Cat; Hen; Insects (flying); Sheep; Crow; Rain; Sea waves;
Crackling fire; Crickets; Chirping birds; Water drops; Wind; Pouring water; Toilet flush;
Thunderstorm; Crying baby; Sneezing; Clapping; Breathing; Coughing; Footsteps; Laughing;
Brushing teeth; Snoring; Drinking, sipping; Door knock; Mouse click; Keyboard typing;
Door, wood creaks; Can opening; Washing machine; Vacuum cleaner; Clock alarm; Clock tick;
Glass breaking; Helicopter; Chainsaw; Siren; Car horn; Engine; Train; Church bells; Airplane;
Fireworks; Hand saw
"""

MetaInfo = collections.namedtuple("MetaInfo", "filename fold target category esc10 src_file take")


class ESC50(AudioClassificationDataset):
    """The mode "train" has all folds but number `split`, and "dev" has that one.

    The files are read from ``DATA_HOME/ESC-50-master``, and downloaded if they are not there.
    """

    archive = {
        "url": "https://paddleaudio.bj.bcebos.com/datasets/ESC-50-master.zip",
        "md5": "7771e4b9d86d0945acce719c7a59305a",
    }
    label_list = [label.strip() for label in _LABELS.split(";")]
    meta = os.path.join("ESC-50-master", "meta", "esc50.csv")
    audio_path = os.path.join("ESC-50-master", "audio")
    meta_info = MetaInfo

    def __init__(
        self,
        mode: str = "train",
        split: int = 1,
        feat_type: str = "raw",
        archive: dict[str, str] | None = None,
        **kwargs: Any,
    ) -> None:
        if split not in range(1, 6):
            raise AssertionError(f"ESC50: split must be a fold from 1 to 5, got {split!r}.")
        self.archive = archive or self.archive
        folder, table = (os.path.join(DATA_HOME, path) for path in (self.audio_path, self.meta))
        if not (os.path.isdir(folder) and os.path.isfile(table)):
            get_path_from_url(self.archive["url"], DATA_HOME, self.archive["md5"])
        rows = [r for r in self._get_meta_info() if (int(r.fold) != split) == (mode == "train")]
        files = [os.path.join(folder, row.filename) for row in rows]
        super().__init__(files, [int(row.target) for row in rows], feat_type, **kwargs)

    def _get_meta_info(self) -> list[MetaInfo]:
        with open(os.path.join(DATA_HOME, self.meta), encoding="utf-8-sig", newline="") as file:
            return [MetaInfo(*row) for row in list(csv.reader(file))[1:] if row]
