"""Sound files with a label each."""

from typing import Any

from oarlock import ops
from oarlock.core.tensor import Tensor
from paddle.audio.backends.backend import load
from paddle.audio.features import MFCC, LogMelSpectrogram, MelSpectrogram, Spectrogram
from paddle.io import Dataset

feat_funcs: dict[str, Any] = {
    "raw": None,
    "melspectrogram": MelSpectrogram,
    "mfcc": MFCC,
    "logmelspectrogram": LogMelSpectrogram,
    "spectrogram": Spectrogram,
}


class AudioClassificationDataset(Dataset[Any]):
    """Pairs of features and a label. `kwargs` go to the layer that `feat_type` names.

    Each file's own rate is used, and `sample_rate` tells that of the last one read.
    """

    def __init__(
        self,
        files: list[str],
        labels: list[int],
        feat_type: str = "raw",
        sample_rate: int | None = None,
        **kwargs: Any,
    ) -> None:
        if feat_type not in feat_funcs:
            raise RuntimeError(f"feat_type must be one of {list(feat_funcs)}, got {feat_type!r}.")
        self.files, self.labels, self.sample_rate = files, labels, sample_rate
        self.feat_type, self.feat_config = feat_type, kwargs
        self._layers: dict[int, Any] = {}  # by sample rate

    def _features(self, wave: Tensor, rate: int) -> Tensor:
        if (layer := feat_funcs[self.feat_type]) is None:
            return wave
        if rate not in self._layers:
            own = {} if layer is Spectrogram else {"sr": rate}
            self._layers[rate] = layer(**own, **self.feat_config)
        return self._layers[rate](wave)

    def _convert_to_record(self, idx: int) -> dict[str, Any]:
        wave, rate = load(self.files[idx])
        self.sample_rate = rate
        return {"feat": ops.squeeze(self._features(wave, rate), 0), "label": self.labels[idx]}

    def __getitem__(self, idx: int) -> tuple[Tensor, int]:
        record = self._convert_to_record(idx)
        return record["feat"], record["label"]

    def __len__(self) -> int:
        return len(self.files)
