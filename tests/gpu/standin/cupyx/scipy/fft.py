from cupy import _array
from scipy import fft as _fft

for _name in "fftn ifftn rfftn irfftn hfftn ihfftn".split():
    globals()[_name] = _array.offered(
        _name, "x!, s=None, axes=None, norm=None", getattr(_fft, _name)
    )
