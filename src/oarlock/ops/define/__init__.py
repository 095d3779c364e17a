"""What ops are made with. `docs/architecture.md` says which kind of op to choose."""

from oarlock.core.dtypes import DType, DTypeLike, as_dtype
from oarlock.core.errors import ArgumentTypeError
from oarlock.core.places import PlaceLike
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor
from oarlock.ir.sizes import Dim, Shape, Size, surely, violated
from oarlock.ops.define.arguments import (
    AxesLike,
    IntLike,
    Operand,
    ShapeLike,
    as_axes,
    as_axis,
    as_int,
    as_ints,
    as_shape,
    as_tensors,
    check_choice,
    check_index_dtype,
    truncated,
)
from oarlock.ops.define.composite import composite
from oarlock.ops.define.elementwise import elementwise, scalar
from oarlock.ops.define.kinds import (
    Bools,
    DTypeAttribute,
    Float32s,
    Float64,
    Float64s,
    FloatScalar,
    Int32s,
    Int64,
    Int64s,
    IntArray,
    IntScalar,
    ListedNumbers,
    Numbers,
    PackedInts,
    PlaceAttribute,
    Strings,
    TensorArray,
)
from oarlock.ops.define.native import Native, binary, native, unary
from oarlock.ops.define.primitive import Primitive, saves
from oarlock.ops.define.promotion import (
    BITS,
    COMPARE,
    FLOAT,
    LOGICAL,
    NUMBER,
    REAL,
    REAL_FLOAT,
    SAME,
    Rule,
)
from oarlock.ops.define.public import method, operator, public, spread
from oarlock.ops.define.views import ViewOp
