import numpy as np
import scipy.fft
from table import COMPLEXES, Op, to_real

import paddle
from paddle import fft, signal

REAL = ("float64", "float32")
WIDE = (*REAL, *COMPLEXES)


def to_complex(dtype):
    return "complex128" if to_real(dtype) == "float64" else "complex64"


def transforms(stem, dtypes, result):
    forms = [
        ("", (), [([2, 4],), ([5],), ([0, 3],)]),
        ("", (5, 0, "ortho"), [([2, 2],), ([6],)]),
        ("2", (), [([3, 4],)]),
        ("n", ((2, 3), (2, 0), "forward"), [([2, 1, 3],)]),
    ]
    return [
        Op(
            f"{stem}{end}-{len(args)}",
            lambda x, end=end, args=args: getattr(fft, stem + end)(x, *args),
            lambda x, end=end, args=args: getattr(scipy.fft, stem + end)(x, *args),
            cases,
            dtypes,
            result=result,
            order=2 if end == "n" else 1,
        )
        for end, args, cases in forms
    ]


def frames(x, length, hop):
    return np.stack(
        [x[..., at : at + length] for at in range(0, x.shape[-1] - length + 1, hop)], -1
    )


def overlap_add(x, hop):
    length, count = x.shape[-2:]
    total = np.zeros((*x.shape[:-2], (count - 1) * hop + length), x.dtype)
    for at in range(count):
        total[..., at * hop : at * hop + length] += x[..., at]
    return total


def stft(x, window, mode):
    x = np.pad(x, [(0, 0)] * (x.ndim - 1) + [(3, 3)], mode)
    transform = np.fft.fft if x.dtype.kind == "c" else np.fft.rfft
    return transform(frames(x, 6, 2) * np.pad(window, 1)[:, None], axis=-2, norm="ortho")


def round_trip(x, window):
    options = {"window": window, "onesided": not x.is_complex()}
    spectra = signal.stft(x, 4, 1, **options)
    return signal.istft(spectra, 4, 1, **options, length=7, return_complex=x.is_complex())


OPS = [
    *transforms("fft", WIDE, to_complex),
    *transforms("ifft", WIDE, to_complex),
    *transforms("rfft", REAL, to_complex),
    *transforms("ihfft", REAL, to_complex),
    *transforms("irfft", WIDE, to_real),
    *transforms("hfft", WIDE, to_real),
    Op("fftshift", fft.fftshift, np.fft.fftshift, [([3, 4],)]),
    Op("ifftshift", lambda x: fft.ifftshift(x, 0), lambda x: np.fft.ifftshift(x, 0), [([3, 4],)]),
    Op(
        "fftfreq",
        lambda x: [f(paddle.numel(x), 0.5, x.dtype) for f in (fft.fftfreq, fft.rfftfreq)],
        lambda x: [f(x.size, 0.5) for f in (np.fft.fftfreq, np.fft.rfftfreq)],
        [([4],), ([5],)],
        REAL,
        order=0,
    ),
    Op("frame", lambda x: signal.frame(x, 3, 2), lambda x: frames(x, 3, 2), [([2, 6],), ([3],)]),
    Op("frame-0", lambda x: signal.frame(x, 2, 3, 0), lambda x: frames(x.T, 2, 3).T, [([6, 2],)]),
    Op(
        "overlap_add",
        lambda x: signal.overlap_add(x, 2),
        lambda x: overlap_add(x, 2),
        [([2, 3, 2],), ([1, 3],)],
        WIDE,
    ),
    Op(
        "overlap_add-0",
        lambda x: signal.overlap_add(x, 1, 0),
        lambda x: overlap_add(x.T, 1).T,
        [([2, 3, 2],)],
        WIDE,
    ),
    *[
        Op(
            f"stft-{mode}",
            lambda x, w, mode=mode: signal.stft(x, 6, 2, 4, w, True, mode, True),
            lambda x, w, mode=mode: stft(x, w, mode),
            [([7], [4]), ([2, 4], [4])],
            WIDE,
            result=to_complex,
            order=1,
        )
        for mode in ("reflect", "constant")
    ],
    Op("istft", round_trip, lambda x, window: x, [([2, 7], [4])], WIDE, order=1),
]
