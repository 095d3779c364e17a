import contextlib as _contextlib

from cupy.linalg import _errors


@_contextlib.contextmanager
def errstate(*, linalg=None):
    before, _errors.mode = getattr(_errors, "mode", "ignore"), linalg
    try:
        yield
    finally:
        _errors.mode = before
