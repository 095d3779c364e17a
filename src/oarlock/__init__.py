"""Oarlock: the engine behind ``import paddle``.

``__version__`` is the only public name here. Every subpackage is private and may change.
"""

from oarlock.core import backend as _backend

__version__ = "0.1.0"
__all__ = ["__version__"]

_backend.install("oarlock.cpu")
