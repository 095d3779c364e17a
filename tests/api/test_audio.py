"""Windows and features beside SciPy, sound files, and small copies of the data sets."""

import io
import wave

import numpy as np
import pytest
from scipy import fft, signal
from scipy.io import wavfile

import paddle
from paddle import audio
from paddle.audio import datasets, features
from paddle.audio import functional as AF
from paddle.static import InputSpec

close = np.testing.assert_allclose
SOUND = np.random.default_rng(0).uniform(-0.9, 0.9, [2, 100])


@pytest.mark.parametrize("periodic", [True, False])
@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("hann", np.hanning),
        ("hamming", np.hamming),
        ("blackman", np.blackman),
        ("bartlett", np.bartlett),
        ("kaiser", lambda n: np.kaiser(n, 12)),
    ],
)
def test_windows(name, reference, periodic):
    found = getattr(paddle, f"{name}_window")(7, periodic, requires_grad=True)
    assert found.dtype == paddle.float32 and not found.stop_gradient
    close(found.numpy(), want := reference(7 + periodic)[:7], atol=1e-7)
    close(AF.get_window((name, 12) if name == "kaiser" else name, 7, periodic), want, atol=1e-14)


@pytest.mark.parametrize(
    ("window", "length", "message"),
    [("hann", -1, "at least 0"), ("hanning", 4, "hamming"), ("gaussian", 4, "std"), (5, 4, "5")],
)
def test_a_wrong_window(window, length, message):
    with pytest.raises(ValueError, match=message):
        AF.get_window(window, length)


def test_mels_as_in_paddle():
    close(AF.hz_to_mel(paddle.to_tensor([0, 500, 2000])), [0, 7.5, 25.08188], 1e-6)
    close(AF.mel_to_hz(paddle.to_tensor([0.0, 5, 30])), [0, 333.33331, 2804.6438], 1e-6)
    close([AF.hz_to_mel(2000, True), AF.mel_to_hz(30, True)], [1521.359554, 18.8838608])
    close(AF.mel_frequencies(4), [0, 1119.11407, 3512.58205, 11025], 1e-6)
    close(AF.fft_frequencies(100, 5), [0, 25, 50])
    for norm, row in [(None, [0.21741, 0.90368, 0.45184]), (1, [0.13822, 0.57452, 0.28726])]:
        close(AF.compute_fbank_matrix(8000, 8, 2, norm=norm)[1], [0, *row, 0], atol=1e-5)
    close(AF.compute_fbank_matrix(8000, 4096, 4).sum(1) * 8000 / 4096, np.ones(4), 1e-4)
    close(AF.create_dct(2, 5, None), fft.dct(np.eye(5))[:, :2], atol=1e-6)


def cepstrum(sound):
    frames = np.lib.stride_tricks.sliding_window_view(
        np.pad(sound, [(0, 0), (16, 16)], "reflect"), 32, 1
    )
    power = abs(np.fft.rfft(frames[:, ::8] * signal.get_window("hann", 32))) ** 2
    mels = power @ AF.compute_fbank_matrix(8000, 32, 6, 50, dtype="float64").numpy().T
    levels = 10 * np.log10(mels / 2)
    return fft.dct(levels.clip(levels.max() - 15), norm="ortho")[..., :4].swapaxes(1, 2)


def mfcc():
    return features.MFCC(8000, 4, 32, n_mels=6, ref_value=2, top_db=15, dtype="float64")


def test_features_and_their_gradient():
    x = paddle.to_tensor(SOUND, stop_gradient=False)
    close((found := mfcc()(x)).numpy(), cepstrum(SOUND), atol=1e-9)
    found.sum().backward()
    step = 1e-6 * SOUND[::-1]
    slope = (cepstrum(SOUND + step) - cepstrum(SOUND - step)).sum() / 2
    close((x.grad.numpy() * step).sum(), slope, 1e-5)
    assert "_log_melspectrogram._melspectrogram._spectrogram.fft_window" in mfcc().state_dict()


def test_silence_has_a_finite_gradient():
    x = paddle.zeros([1, 64], requires_grad=True)
    (
        features.Spectrogram(16, 8)(x).sum() + features.MFCC(8000, 4, 32, n_mels=6)(x).sum()
    ).backward()
    assert not x.grad.numpy().any()


def test_features_in_graphs(tmp_path):
    paddle.jit.save(mfcc(), str(tmp_path / "m"), [InputSpec([None, None], "float64")])
    for layer in (paddle.jit.to_static(mfcc()), paddle.jit.load(str(tmp_path / "m"))):
        for sound in (SOUND, SOUND[:1, :40]):
            close(layer(paddle.to_tensor(sound)).numpy(), cepstrum(sound), atol=1e-9)
    paddle.enable_static()
    try:
        with paddle.static.program_guard(main := paddle.static.Program(), paddle.static.Program()):
            result = mfcc()(paddle.static.data("x", [None, None], "float64"))
        (found,) = paddle.static.Executor().run(main, {"x": SOUND}, [result])
    finally:
        paddle.disable_static()
    close(found, cepstrum(SOUND), atol=1e-9)


@pytest.fixture(params=["wave_backend", "soundfile"])
def backend(request):
    if request.param == "soundfile":
        pytest.importorskip("soundfile")
    audio.backends.set_backend(request.param)
    yield request.param
    audio.backends.set_backend("wave_backend")


def test_saving_a_wav_file(tmp_path, backend):
    sound = paddle.to_tensor([[0.5, -1, 1, 1.5], [0.25, 0, 0, -2]])
    audio.save(path := tmp_path / "猫.WAV", sound, 8000, bits_per_sample=16)
    rate, samples = wavfile.read(path)
    assert rate == 8000 and samples.T.tolist() == [
        [16384, -32768, 32767, 32767],
        [8192, 0, 0, -32768],
    ]
    assert [*vars(audio.info(path)).values()] == [8000, 4, 2, 16, "PCM_S"]
    assert audio.load(path, 1, 2, False, False)[0].tolist() == samples[1:3].tolist()
    assert [audio.load(path, offset)[0].shape for offset in (3, 9)] == [[2, 1], [2, 0]]
    for wrong, error in [(sound[0], AssertionError), (sound * np.nan, ValueError)]:
        with pytest.raises(error, match=r"audio\.save"):
            audio.save(path, wrong, 8000)
    assert wavfile.read(path)[1].tolist() == samples.tolist()


@pytest.mark.parametrize("width", [1, 2, 3, 4])
def test_samples_of_any_width(backend, width):
    half = 2 ** (8 * width - 1)
    with wave.open(file := io.BytesIO(), "wb") as writer:
        writer.setparams((1, width, 8000, 0, "NONE", ""))
        for x in (-half, 0, half // 2):
            writer.writeframes((x + 128 * (width == 1)).to_bytes(width, "little", signed=width > 1))
    assert audio.load(io.BytesIO(file.getvalue()))[0].tolist() == [[-1, 0, 0.5]]
    assert audio.load(io.BytesIO(file.getvalue()[: -width - 1]))[0].tolist() == [[-1]]


def test_other_formats_need_soundfile(tmp_path):
    wavfile.write(path := tmp_path / "floats.wav", 8000, SOUND.T.astype("float32"))
    for file in (path, io.BytesIO()):
        with pytest.raises(NotImplementedError, match="soundfile"):
            audio.load(file)
    pytest.importorskip("soundfile")
    other = audio.backends.soundfile_backend
    other.save(tmp_path / "a.ogg", other.load(path)[0], 8000)
    assert other.info(tmp_path / "a.ogg").encoding == "VORBIS"
    other.save(tmp_path / "a.flac", other.load(path)[0], 8000, bits_per_sample=24)
    close(other.load(tmp_path / "a.flac")[0], SOUND, atol=1e-6)
    assert [*vars(other.info(tmp_path / "a.flac")).values()] == [8000, 100, 2, 24, "FLAC"]


def record(path, level):
    path.parent.mkdir(parents=True, exist_ok=True)
    wavfile.write(path, 8000, np.full(64, level * 1024, np.int16))


def test_esc50(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.esc50, "DATA_HOME", str(tmp_path))
    rows = ["filename,fold,target,category,esc10,src_file,take"]
    for fold in (1, 2, 3):
        record(tmp_path / datasets.ESC50.audio_path / f"{fold}.wav", fold)
        rows.append(f"{fold}.wav,{fold},{fold + 10},dog,True,1,A")
    (table := tmp_path / datasets.ESC50.meta).parent.mkdir()
    table.write_text("\n".join(rows) + "\n\n", "utf-8-sig", newline="\r\n")
    assert [(x.tolist(), y) for x, y in datasets.ESC50(split=2)] == [
        ([1 / 32] * 64, 11),
        ([3 / 32] * 64, 13),
    ]
    ((x, y),) = datasets.ESC50("dev", 2, "mfcc", n_mfcc=4, n_fft=32, n_mels=6)
    close(x, features.MFCC(8000, 4, 32, n_mels=6)(paddle.full([64], 1 / 16)), atol=1e-4)
    assert y == 12 and len(datasets.ESC50.label_list) == 50


def test_tess(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.tess, "DATA_HOME", str(tmp_path))
    for name in (
        "a/OAF_bar_angry.wav",
        "a/._OAF_bar_angry.wav",
        "b/YAF_a_ps.WAV",
        "b/YAF_b_Sad.wav",
    ):
        record(tmp_path / datasets.TESS.audio_path / name, 1)
    assert [datasets.TESS(mode, 2).labels for mode in ("train", "dev")] == [[5], [0, 6]]
    record(tmp_path / datasets.TESS.audio_path / "stray.wav", 1)
    with pytest.raises(ValueError, match=r"stray\.wav"):
        datasets.TESS(n_folds=2)
