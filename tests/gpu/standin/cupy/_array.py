"""The array. It holds a NumPy array that only `get`, `item` and the like let out."""

import ctypes
import inspect
import operator
import sys
import types
import weakref

import numpy as np

SCALARS = (bool, int, float, complex, np.generic)

# CuPy calls its bfloat16 experimental, so it is trusted only to move it, and in elementwise steps.
FOR_BFLOAT16 = (
    "as_strided ascontiguousarray astype broadcast_to concatenate conj copy copyto empty_like fill "
    "flip imag matmul may_share_memory moveaxis put_along_axis ravel real reshape shares_memory "
    "sliding_window_view split stack swapaxes take_along_axis transpose tril triu view where "
    "zeros_like"
).split()


class OutOfMemoryError(MemoryError):
    pass


class MemoryPool:
    def __init__(self):
        self._used = self._total = self._limit = 0
        self._owners = set()

    def malloc(self, size):
        if self._used + size > (self._limit or 1 << 33):
            raise OutOfMemoryError(f"Out of memory allocating {size:,} bytes.")
        self._used += size
        self._total = max(self._total, self._used)

    def _free(self, key, size):
        self._owners.discard(key)
        self._used -= size

    def used_bytes(self):
        return self._used

    def total_bytes(self):
        return self._total

    def free_all_blocks(self):
        self._total = self._used

    def set_limit(self, size=None):
        self._limit = size


pool = MemoryPool()
allocator = [pool.malloc]


def _owner(array):
    while getattr(array, "base", None) is not None:
        array = array.base
    return array


def wrap(value):
    """What CuPy returns where NumPy returned `value`: even a single number is on the device."""
    if isinstance(value, tuple | list):
        return (list if type(value) is list else tuple)(map(wrap, value))
    if not isinstance(value, np.ndarray | np.generic):
        return value
    x = object.__new__(ndarray)
    x._a = np.asarray(value)
    if x._a.dtype.kind in "OSUMm" or x._a.dtype.name.startswith(("float8", "void")):
        raise ValueError(f"Unsupported dtype {x._a.dtype}")
    if id(owner := _owner(x._a)) not in pool._owners and isinstance(owner, np.ndarray):
        allocator[0](owner.nbytes)
        pool._owners.add(id(owner))
        weakref.finalize(owner, pool._free, id(owner), owner.nbytes).atexit = False
    return x


def unwrap(value):
    if type(value) is ndarray:
        return value._a
    if isinstance(value, np.ndarray):
        raise TypeError("Unsupported type <class 'numpy.ndarray'>")
    return type(value)(map(unwrap, value)) if type(value) in (tuple, list) else value


def _check_not_bfloat16(name, *args):
    if any(type(x) is ndarray and x.dtype.kind == "V" for x in args):
        raise TypeError(f"nothing shows that CuPy's {name} takes bfloat16")


def offered(name, parameters, function):
    """`function` on device arrays, with only these parameters.

    Those that end in `!` must be arrays, where NumPy would take a list or a number too.
    """
    signature = inspect.signature(eval(f"lambda {parameters.replace('!', '')}: 0"))
    arrays = [p.strip(" !") for p in parameters.split(",") if p.endswith("!")]

    def call(*args, **kwargs):
        given = signature.bind(*args, **kwargs).arguments
        if name not in FOR_BFLOAT16:
            _check_not_bfloat16(name, *args)
        for parameter in arrays:
            if type(given[parameter]) is not ndarray:
                raise TypeError(f"{name} needs a cupy.ndarray, got {type(given[parameter])}")
        with np.errstate(all="ignore"):
            result = function(*unwrap(args), **{k: unwrap(v) for k, v in kwargs.items()})
        return (
            next((x for x in args if type(x) is ndarray and x._a is result), None)
            if any(type(x) is ndarray and x._a is result for x in args)
            else wrap(result)
        )

    call.__name__, call.__signature__ = name, signature
    return call


class ufunc:
    def __init__(self, function):
        self._function = function

    def __call__(self, *args, out=None):
        for x in args:
            if not isinstance(x, (ndarray, *SCALARS)):
                raise TypeError(f"Unsupported type {type(x)}")
        if self._function.__name__ == "erf" and np.iscomplexobj(unwrap(args[0])):
            raise TypeError("Wrong type of arguments for cupyx_scipy_erf")
        with np.errstate(all="ignore"):
            result = self._function(*unwrap(args), **({} if out is None else {"out": unwrap(out)}))
        return wrap(result) if out is None else out

    def at(self, a, indices, b=None):
        if self._function is not np.add or a.dtype.name not in ("float32", "float64", "int32"):
            raise NotImplementedError("CuPy has `at` for few functions and dtypes")
        np.add.at(a._a, a._key(indices), unwrap(b))


def _set_part(name):
    def store(self, value):
        getattr(self._a, name)[...] = unwrap(value)

    return property(lambda self: wrap(getattr(self._a, name)), store)


def _dlpack_device(capsule):
    """Where a capsule says on which kind of device its memory is."""
    api = ctypes.pythonapi
    name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", api))(capsule)
    pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    start = pointer(("PyCapsule_GetPointer", api))(capsule, name)
    return ctypes.c_int32.from_address(start + (8 if name == b"dltensor" else 40))


def from_dlpack(array):
    capsule = array.__dlpack__(max_version=(1, 0)) if hasattr(array, "__dlpack__") else array
    if (device := _dlpack_device(capsule)).value != 2:
        raise TypeError("CPU arrays cannot be directly imported to CuPy.")
    device.value = 1
    found = np.from_dlpack(types.SimpleNamespace(__dlpack__=lambda **options: capsule))
    interface = found.__array_interface__ | {"data": (found.ctypes.data, False)}
    return wrap(np.asarray(types.SimpleNamespace(__array_interface__=interface, owner=found)))


class ndarray:
    __slots__ = ("_a",)
    __array_priority__ = 100
    __hash__ = None
    real, imag = _set_part("real"), _set_part("imag")

    def __new__(cls, shape, dtype=float):
        return sys.modules["cupy"].empty(shape, dtype)

    def __array__(self, dtype=None, copy=None):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Please use `.get()`.")

    def __array_ufunc__(self, function, method, *inputs, **kwargs):
        own = getattr(sys.modules["cupy"], function.__name__, None)
        if not isinstance(own, ufunc) or not hasattr(own, method):
            return NotImplemented
        if "out" in kwargs:
            (kwargs["out"],) = kwargs["out"]
        return getattr(own, method)(*inputs, **kwargs)

    def __array_function__(self, function, kinds, args, kwargs):
        own = sys.modules["cupy"]
        for name in (*function.__module__.split(".")[1:], function.__name__):
            own = getattr(own, name, None)
        return NotImplemented if own is None else own(*args, **kwargs)

    @property
    def __cuda_array_interface__(self):
        return self._a.__array_interface__ | {"stream": 1}

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        capsule = self._a.__dlpack__(max_version=max_version, copy=copy)
        _dlpack_device(capsule).value = 2
        return capsule

    def __dlpack_device__(self):
        return 2, 0

    @property
    def flags(self):
        flags = self._a.flags
        return types.SimpleNamespace(c_contiguous=flags.c_contiguous, forc=flags.forc)

    @property
    def base(self):
        return None if self._a.base is None else wrap(np.asarray(_owner(self._a)))

    @property
    def data(self):
        memory = types.SimpleNamespace(ptr=id(_owner(self._a)) if self.size else 0)
        return types.SimpleNamespace(ptr=self._a.ctypes.data, mem=memory)

    @property
    def flat(self):
        return self.ravel()

    def get(self):
        return self._a.copy()

    def tolist(self):
        return self.get().tolist()

    def item(self):
        return self._a.item()

    def __bool__(self):
        return bool(self.item())

    def __int__(self):
        return int(self._number())

    def __float__(self):
        return float(self._number())

    def _number(self):
        if self.ndim:
            raise TypeError("only 0-dimensional arrays can be converted to Python scalars")
        return self.item()

    def __format__(self, spec):
        return format(self.get(), spec)

    def __len__(self):
        return len(self._a)

    def __iter__(self):
        return (self[at] for at in range(len(self)))

    def _key(self, key):
        """As in CuPy, an array of indices wraps around and is never checked."""
        items = [*unwrap(key if type(key) is tuple else (key,))]
        masks = [x for x in items if isinstance(x, np.ndarray) and x.dtype == bool]
        if masks and sum(isinstance(x, np.ndarray) for x in items) > 1:
            raise NotImplementedError("a mask must be the only array in a key")
        used = sum(x is not None and x is not ... for x in items)
        axis = 0
        for at, x in enumerate(items if not masks else ()):
            if isinstance(x, np.ndarray) and self.shape[axis]:
                items[at] = np.asarray(x % self.shape[axis])
            axis += self.ndim - used if x is ... else x is not None
        return tuple(items) if any(x is ... for x in items) else (*items, ...)

    def __getitem__(self, key):
        return wrap(self._a[self._key(key)])

    def __setitem__(self, key, value):
        if not isinstance(value, (ndarray, *SCALARS)):
            raise TypeError(f"Unsupported type {type(value)}")
        key = self._key(key)
        self._a[key] = unwrap(value)
        if any(isinstance(x, np.ndarray) and x.dtype != bool for x in key):
            # Which value a repeated index keeps is undefined, so here it is the first.
            targets = np.arange(self.size).reshape(self.shape)[key]
            values = np.broadcast_to(unwrap(value), targets.shape)
            self._a.flat[targets.ravel()[::-1].copy()] = values.ravel()[::-1].copy()

    def __matmul__(self, other):
        return sys.modules["cupy"].matmul(self, other)

    def diagonal(self, offset=0, axis1=0, axis2=1):
        return wrap(writable(self._a.diagonal(offset, axis1, axis2)))

    def take(self, indices, axis=None):
        return wrap(self._a.take(unwrap(indices), axis, mode="wrap"))

    def put(self, indices, values):
        self._a.put(unwrap(indices), unwrap(values), mode="wrap")

    def argmax(self, axis=None, *, keepdims=False):
        _check_not_bfloat16("argmax", self)
        return wrap(self._a.argmax(axis, keepdims=keepdims))

    def sort(self, axis=-1):
        if not self._a.flags.c_contiguous:
            raise NotImplementedError("Sorting non-contiguous array is not supported.")
        self._a.sort(axis, "stable")

    def argsort(self, axis=-1, kind=None):
        if kind not in (None, "stable"):
            raise ValueError("kind can only be None or 'stable'")
        _check_not_bfloat16("argsort", self)
        return wrap(self._a.argsort(axis, "stable"))


def writable(view):
    """CuPy has no read-only arrays."""
    view.flags.writeable = True
    return view


for _name in ("shape", "dtype", "ndim", "size", "strides", "itemsize", "nbytes", "T", "mT"):
    _get = operator.attrgetter(f"_a.{_name}")
    setattr(ndarray, _name, property((lambda x, get=_get: wrap(get(x))) if "T" in _name else _get))

REDUCING = "axis=None, *, keepdims=False"
METHODS = {
    **dict.fromkeys(["all", "any", "max", "min", "argmin"], REDUCING),
    **dict.fromkeys(["sum", "prod"], "axis=None, dtype=None, *, keepdims=False"),
    **dict.fromkeys(["cumsum", "cumprod"], "axis=None, dtype=None"),
    **dict.fromkeys(["conj", "nonzero", "ravel"], ""),
    "astype": "dtype, order='K', *, copy=True",
    "clip": "min=None, max=None",
    "copy": "order='C'",
    "fill": "value",
    "reshape": "*shape, copy=None",
    "searchsorted": "v!, side='left'",
    "swapaxes": "axis1, axis2",
    "transpose": "*axes",
    "view": "dtype=None",
}
for _name, _parameters in METHODS.items():
    setattr(ndarray, _name, offered(_name, f"self, {_parameters}", getattr(np.ndarray, _name)))

OPERATORS = {
    "add": np.add, "sub": np.subtract, "mul": np.multiply, "truediv": np.divide, "pow": np.power,
    "floordiv": np.floor_divide, "mod": np.remainder, "and": np.bitwise_and, "or": np.bitwise_or,
    "xor": np.bitwise_xor, "lshift": np.left_shift, "rshift": np.right_shift,
}  # fmt: skip
COMPARISONS = {
    "eq": np.equal, "ne": np.not_equal, "lt": np.less, "le": np.less_equal, "gt": np.greater,
    "ge": np.greater_equal,
}  # fmt: skip
for _name, _function in (OPERATORS | COMPARISONS).items():
    setattr(ndarray, f"__{_name}__", lambda x, y, f=ufunc(_function): f(x, y))
for _name, _function in OPERATORS.items():
    setattr(ndarray, f"__r{_name}__", lambda x, y, f=ufunc(_function): f(y, x))
    setattr(ndarray, f"__i{_name}__", lambda x, y, f=ufunc(_function): f(x, y, out=x))
for _name, _function in {"neg": np.negative, "abs": np.absolute, "invert": np.invert}.items():
    setattr(ndarray, f"__{_name}__", lambda x, f=ufunc(_function): f(x))
