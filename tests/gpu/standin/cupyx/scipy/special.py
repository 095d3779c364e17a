from cupy import _array
from scipy import special as _special

for _name in "digamma erf erfinv gammainc gammaincc gammaln i0 i0e i1 i1e".split():
    globals()[_name] = _array.ufunc(getattr(_special, _name))
polygamma = _array.offered("polygamma", "n!, x!", _special.polygamma)
