"""The Tensor: a handle to an array (or a graph's value), a gradient edge and a storage.

Methods that are ops are added by their declarations in `oarlock.ops`. Programs replace public
methods and set attributes of their own, so the engine relies on private fields and operators only.
"""

from __future__ import annotations

import itertools
import math
import operator
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, SupportsIndex, TypeGuard

import numpy as np

from oarlock.core.dtypes import DType, dtype_of
from oarlock.core.errors import SymbolicError
from oarlock.core.places import CPU, Place, place_of
from oarlock.core.spec import Spec
from oarlock.core.state import state

if TYPE_CHECKING:
    from oarlock.autograd.nodes import Node
    from oarlock.ir.graph import Value
    from oarlock.ir.sizes import Shape
    from oarlock.ops.define.views import View

Array = np.ndarray[Any, Any]
_name_numbers = itertools.count()


class Size(list[Any]):
    """A tensor's shape: a list that also equals the tuple of its sizes."""

    def __eq__(self, other: object) -> bool:
        return list.__eq__(self, list(other) if isinstance(other, tuple) else other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __getitem__(self, index: SupportsIndex | slice) -> Any:
        item = list.__getitem__(self, index)
        return Size(item) if isinstance(index, slice) else item

    def __add__(self, other: Any) -> Any:
        return Size([*self, *other]) if isinstance(other, list | tuple) else NotImplemented

    def __radd__(self, other: Any) -> Any:
        return Size([*other, *self]) if isinstance(other, list | tuple) else NotImplemented

    def __repr__(self) -> str:
        return f"paddle.Size({list(self)})"

    def numel(self) -> int:
        return math.prod(self)


class Storage:
    """What all users of one block of memory share. It is made when there is a second user."""

    __slots__ = (
        "__weakref__",
        "derived",
        "excused",
        "exported",
        "saves",
        "shared",
        "twins",
        "version",
        "whole",
    )

    def __init__(self, shared: bool = False) -> None:
        self.version = 0  # bumped by every write
        self.excused = (0, 0)  # only `set_value` wrote between these versions
        self.shared = shared  # whether another tensor or library sees this memory
        self.exported = False  # whether another library may write to it, uncounted
        self.derived: Any = None  # see `derived.py`
        self.saves = 0  # how many tape nodes may still read it
        self.whole: Any = None  # the array that was first shared, from which offsets count
        self.twins: Any = None  # see Note [Lazy copies] in `ops/define/lazy_copies.py`

    def twin(self) -> Storage:
        """A storage for a lazy copy. Twins list each other, oldest first, while they live."""
        if (twins := self.twins) is None:
            twins = self.twins = {}
            twins[weakref.ref(self, twins.pop)] = None
        twin = Storage()
        twin.twins = twins
        twins[weakref.ref(twin, twins.pop)] = None
        return twin

    def has_twin(self) -> bool:
        return self.twins is not None and len(self.twins) > 1

    def oldest_twin(self) -> Storage:
        return (self.twins and [*self.twins][0]()) or self  # noqa: RUF015  (threads change it)


if TYPE_CHECKING:  # the methods that ops add, for editors
    from oarlock.core.methods import Methods
else:
    Methods = object


class Tensor(Methods):
    """An n-dimensional array that records how it was computed, for gradients.

    Make one with `paddle.to_tensor`. Most functions of `paddle` are also its methods.

    Args:
        stop_gradient: False makes it record gradients.

    >>> x = paddle.to_tensor([1.0, 2.0], stop_gradient=False)
    >>> (x * x).sum().backward()
    >>> x.shape, x.dtype, x.grad.tolist()
    (paddle.Size([2]), paddle.float32, [2.0, 4.0])
    """

    # Only `_data` is set on a new tensor: making one is on the path of every op.
    _data: Array | Value  # a Value while a graph is traced
    _edge: Node | None = None  # where its gradient goes
    _parked: Node | None = None  # the edge it had before stop_gradient was set
    _storage: Storage | None = None
    _view: View | None = None
    _name: str | None = None
    _pending: Any = None  # see Note [Pending tensors] in `compiler/pending.py`
    _past_writes = 0  # to storages that it no longer has
    persistable = False

    __array_priority__ = 100  # so that `array + tensor` is a tensor

    @property
    def _shape(self) -> Shape:
        """The shape as engine code needs it: a tuple, with a Dim for each unknown size."""
        return self._data.shape

    @property
    def shape(self) -> Size:
        """The size of each axis. In a static Program an unknown size reads as -1."""
        data = self._data
        if type(data) is not np.ndarray and is_symbolic(self) and self._data.tracer.hides_dims:
            return Size(size if type(size) is int else -1 for size in data.shape)
        return Size(data.shape)

    @property
    def dtype(self) -> DType:
        return dtype_of(self._data.dtype)

    @property
    def ndim(self) -> int:
        return self._data.ndim

    @property
    def place(self) -> Place:
        return self._place

    @property
    def _place(self) -> Place:
        return CPU if type(self._data) is np.ndarray else place_of(self._data)

    @property
    def name(self) -> str:
        if self._name is None:
            self._name = f"generated_tensor_{next(_name_numbers)}"
        return self._name

    @name.setter
    def name(self, name: str) -> None:
        self._name = name

    @property
    def inplace_version(self) -> int:
        """How many in-place writes this tensor and its views have had."""
        return self._past_writes + (self._storage.version if self._storage else 0)

    def __hash__(self) -> int:
        return id(self)

    if TYPE_CHECKING:  # defined with the tape, and with their ops
        stop_gradient: bool
        is_leaf: bool
        grad: Tensor | None

        def _operator(self, other: Any, /) -> Tensor: ...

        __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _operator
        __truediv__ = __rtruediv__ = __floordiv__ = __rfloordiv__ = __mod__ = _operator
        __pow__ = __rpow__ = __matmul__ = __and__ = __or__ = __xor__ = _operator
        __lt__ = __le__ = __gt__ = __ge__ = __getitem__ = _operator

        def __init__(self, *args: Any, **kwargs: Any) -> None: ...
        def __eq__(self, other: object) -> Any: ...
        def __ne__(self, other: object) -> Any: ...
        def __neg__(self) -> Tensor: ...
        def __invert__(self) -> Tensor: ...
        def __setitem__(self, index: Any, value: Any) -> None: ...
        def __getattr__(self, name: str) -> Any: ...
        def __len__(self) -> int: ...
        def __iter__(self) -> Any: ...
        def __int__(self) -> int: ...
        def __float__(self) -> float: ...


if TYPE_CHECKING:

    class SymbolicTensor(Tensor):
        """To a type checker, a tensor that is known to hold a graph's value."""

        _data: Value

else:
    SymbolicTensor = Tensor

_new = object.__new__

# `x._data` for code that knows which of the two it is. Neither checks.
graph_value: Callable[[Tensor], Value] = operator.attrgetter("_data")
memory_of: Callable[[Tensor], Array] = operator.attrgetter("_data")  # on its own device


def wrap(data: Array | Value) -> Tensor:
    """A tensor that takes over `data`. Nothing else may write to that array."""
    tensor = _new(Tensor)
    tensor._data = data
    return tensor


def edge_of(x: Tensor) -> Node | None:
    if x._view is not None:
        x._view.refresh(x)
    return x._edge


def storage_of(x: Tensor) -> Storage:
    storage = x._storage
    if storage is None:
        storage = x._storage = Storage()
    return storage


def is_symbolic(x: Tensor) -> TypeGuard[SymbolicTensor]:
    """Whether `x` stands for a value of a graph and so has no elements yet."""
    return type(x._data) is not np.ndarray and isinstance(x._data, Spec)


def array_of(x: Tensor) -> Array:
    """The elements of `x` in main memory, for reading only. Only those on a GPU are copied."""
    data: Array | Value | None = x._data
    if state.mode.traces or type(data) is not np.ndarray:
        data = state.mode.read(x)
        if data is None:
            raise SymbolicError(
                f"the elements of this {x.dtype.label} tensor of shape {list(x._shape)} are not "
                "known until its graph runs. Compute with tensor ops, or fetch it as a result."
            )
    return data
