"""Windows by name."""

from __future__ import annotations

from typing import Any

from oarlock import ops
from oarlock.core.dtypes import DTypeLike
from oarlock.ops.define import Tensor, check_choice, public
from oarlock.ops.math.tapers import *  # noqa: F403
from oarlock.ops.math.tapers import window_values

_PLAIN = "bartlett blackman bohman cosine hamming hann nuttall taylor triang tukey".split()
_PARAMETERS = {
    "exponential": "center, tau",
    "gaussian": "std",
    "general_cosine": "weights",
    "general_gaussian": "power, std",
    "general_hamming": "alpha",
    "kaiser": "beta",
}


@public()
def get_window(
    window: str | tuple[Any, ...],
    win_length: int,
    fftbins: bool = True,
    dtype: DTypeLike = "float64",
) -> Tensor:
    """Return the window of a name, or of a tuple of a name and parameters, as SciPy has them.

    With `fftbins` it is periodic, and otherwise symmetric.

    >>> get_window("triang", 3, fftbins=False).tolist()
    [0.5, 1.0, 0.5]
    >>> get_window(("tukey", 0.0), 2).tolist()
    [1.0, 1.0]
    """
    name, *parameters = window if isinstance(window, tuple | list) else [window]
    check_choice("window", name, (*_PLAIN, *_PARAMETERS))
    if name in _PARAMETERS and not parameters:
        raise ValueError(f"this window has parameters. Pass ({name!r}, {_PARAMETERS[name]}).")
    plain = [x.tolist() if isinstance(x, Tensor) else x for x in parameters]
    return ops.to_tensor(window_values(name, win_length, fftbins, *plain), dtype)
