"""Exception classes, and the labelling that puts an op's name on every error.

Engine code raises plain messages ("axis 3 is out of range..."). Each op that an error passes
through relabels it, so the user sees the name of the function that they called.
"""

from __future__ import annotations

import traceback
from typing import TypeVar

E = TypeVar("E", bound=BaseException)
LIBRARIES = ("oarlock", "paddle", "numpy", "scipy", "opt_einsum", "cupy", "cupyx", "cupy_backends")


# Paddle raises different classes for one mistake, depending on whether its Python or its C++
# notices first. These are all of them at once, so that existing `except` clauses still match.


class AxisError(ValueError, IndexError, AssertionError):
    """An axis that the tensor does not have."""


class ArgumentTypeError(TypeError, ValueError):
    """An argument of the wrong type or dtype."""


class NotScalarError(ValueError, TypeError, AssertionError):
    """A tensor of several elements, or of none, where one number is needed."""


class GradientError(RuntimeError, SystemError):
    """Backward needs a value that was overwritten or freed."""


class DeviceError(ValueError, RuntimeError):
    """A device that cannot be used, or operands on two devices."""


class NegativeSizeError(ValueError):
    """A graph took a computed integer for a size, and it has turned out to be negative."""


class SymbolicError(TypeError, RuntimeError):
    """Python needs a value that is not known until the graph runs."""


def verbatim(error: E) -> E:
    """Keep this message exactly as it is, because programs match it. Its op goes in a note."""
    error.__dict__["_message"] = None
    return error


def unlabelled(error: Exception) -> str:
    """The message without the op's name that `label` has put before it."""
    return error.__dict__.get("_message") or str(error)


def in_library(module: str) -> bool:
    return module.partition(".")[0] in LIBRARIES


def label(error: Exception, op: str, call: str = "") -> None:
    """Start the message with the op's name, and note its arguments, in place of earlier labels."""
    frames = traceback.walk_tb(error.__traceback__)
    if not all(in_library(frame.f_globals.get("__name__", "")) for frame, _ in frames):
        return  # it comes from the user's own callback
    if len(error.args) == 1 and isinstance(error.args[0], str):
        message = error.__dict__.setdefault("_message", error.args[0])
        if message is not None and not message.startswith(f"{op}:"):
            error.args = (f"{op}: {message}",)
    if call:
        notes = getattr(error, "__notes__", [])
        error.__notes__ = [note for note in notes if not note.startswith("In the call ")]
        error.add_note(f"In the call {op}({call})")
