"""Paddle's op types: the names of their inputs, attributes and outputs, and their functions.

Inputs, then attributes, are the positional arguments of the op. In ``axis|Axis`` the later names
are inputs that stand in for the attribute when it is a tensor. Functions are paths below `paddle`.
An attribute that the function lacks is marked ``~`` if it changes nothing once `modernized` has
read it, and ``!`` if it must be false.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from oarlock.core import dtypes
from oarlock.core.tensor import Tensor
from oarlock.ops.shaping import with_shape

# Parameters that take up a position, but are filled by their own name.
BY_OWN_NAME = ("name", "dtype", "out", "output")
DTYPE_BY_CODE = {dtype.value: dtype for dtype in dtypes.BY_NAME.values()}


def _names(slot: str) -> list[str]:
    return slot.lstrip("~!").split("|")[::-1]


class OpType(NamedTuple):
    name: str
    function: str
    inputs: tuple[str, ...]
    attributes: tuple[str, ...]
    outputs: tuple[str, ...]

    def call(self, function: Callable[..., Any], values: Mapping[str, Any]) -> Any:
        """Call `function` with inputs and attributes by position. It need not take them all."""
        values = {
            name: DTYPE_BY_CODE.get(value)
            if name.endswith("dtype") and type(value) is int
            else value
            for name, value in values.items()
        }
        given = [
            next((values[n] for n in _names(slot) if values.get(n) is not None), None)
            for slot in (*self.inputs, *self.attributes)
        ]
        args, kwargs = [], {}
        for position, p in enumerate(inspect.signature(function).parameters.values()):
            if p.kind is p.VAR_POSITIONAL:
                args += [value for value in given[position:] if value is not None]
            elif p.kind is p.KEYWORD_ONLY and values.get(p.name) is not None:
                kwargs[p.name] = values[p.name]
            elif p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD):
                optional = p.default is not p.empty
                by_name = position >= len(given) or (optional and p.name in BY_OWN_NAME)
                value = values.get(p.name) if by_name else given[position]
                args.append(p.default if value is None and optional else value)
        return function(*args, **kwargs)

    def run(self, public: Callable[..., Any], values: Mapping[str, Any]) -> Any:
        """Compute the op with the function that `self.function` names."""
        values = self.modernized(values)
        for slot in self.attributes:
            if slot.startswith("!") and values.get(slot[1:]):
                raise NotImplementedError(f"{self.name}: {slot[1:]} is not supported.")
        if values.get("out_dtype", -1) != -1:
            values["dtype"] = values["out_dtype"]
        if values.get("padding_idx") == -1:  # the op's way to say none
            values["padding_idx"] = None
        taken = tuple(slot for slot in self.attributes if slot[0] not in "~!")
        return self._replace(attributes=taken).call(public, values)

    def modernized(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """The same call without the attributes that only Paddle's legacy ops have."""
        values = dict(values)
        if self.name == "split" and values.get("num"):
            values["sections"] = None
        if any(values.get(name) for name in ("reduce_all", "flatten", "asvector")):
            values.update(dim=None, axis=None)
        x, y, axis = values.get("X"), values.get("Y"), values.get("axis", -1)
        is_pair = isinstance(x, Tensor) and isinstance(y, Tensor)
        if self.name.startswith("elementwise_") and is_pair and axis != -1:
            # The operand of lower rank is aligned at `axis`, not at the end.
            rank = max(values["X"].ndim, values["Y"].ndim)
            for name in "XY":
                if 0 < (ndim := values[name].ndim) < rank:
                    shape = (*values[name]._shape, *[1] * (rank - axis - ndim))
                    values[name] = with_shape(values[name], shape)
            del values["axis"]
        return values


# Each line: `types: inputs; attributes; outputs`. A type is `name`, or `name=function` where they
# differ; F stands for nn.functional. Lines that start with spaces continue the one above.
_TABLE = """
abs acos acosh angle asin asinh atan atanh ceil conj cos cosh digamma erf erfinv exp expm1 floor
  lgamma log log10 log1p log2 reciprocal rsqrt sigmoid sign sin sinh sqrt square tan tanh trunc
  real imag as_real as_complex assign bitwise_not logical_not isfinite_v2=isfinite isinf_v2=isinf
  isnan_v2=isnan relu=F.relu relu6=F.relu6 silu=F.silu swish=F.swish softsign=F.softsign
  logsigmoid=F.log_sigmoid tanh_shrink=F.tanhshrink hard_swish=F.hardswish mish=F.mish: X; ; Out
elementwise_add=add elementwise_sub=subtract elementwise_mul=multiply elementwise_div=divide
  elementwise_max=maximum elementwise_min=minimum elementwise_pow=pow elementwise_mod=remainder
  elementwise_floordiv=floor_divide elementwise_fmax=fmax elementwise_fmin=fmin
  elementwise_heaviside=heaviside equal not_equal less_than less_equal greater_than greater_equal
  equal_all logical_and logical_or logical_xor bitwise_and bitwise_or bitwise_xor complex bmm dot
  kron solve=linalg.solve: X Y; ; Out
atan2: X1 X2; ; Out
lerp: X Y Weight; ; Out
where: Condition X Y; ; Out
cast: X; out_dtype; Out
scale: X; scale|ScaleTensor bias bias_after_scale; Out
clip: X; min|Min max|Max; Out
pow: X; factor|FactorTensor; Out
round: X; decimals; Out
logit: X; eps; Out
stanh: X; scale_a scale_b; Out
isclose allclose: Input Other; rtol|Rtol atol|Atol equal_nan; Out
sum=add_n meshgrid multi_dot=linalg.multi_dot broadcast_tensors mean: X; ; Out
reduce_sum=sum: X; dim out_dtype keep_dim; Out
reduce_mean=mean reduce_max=max reduce_min=min reduce_amax=amax reduce_amin=amin reduce_prod=prod
  reduce_all=all reduce_any=any: X; dim keep_dim; Out
logsumexp: X; axis keepdim ~reduce_all; Out
arg_max=argmax arg_min=argmin: X; axis keepdims ~flatten dtype; Out
cumsum logcumsumexp: X; axis ~flatten !exclusive !reverse; Out
cumprod: X; dim !exclusive !reverse; Out
argsort: X; axis descending stable; Out Indices
top_k_v2=topk: X; k|K axis largest sorted; Out Indices
kthvalue: X; k axis keepdim; Out Indices
mode: X; axis keepdim; Out Indices
searchsorted: SortedSequence Values; out_int32 right; Out
bincount: X Weights; minlength; Out
where_index=nonzero: Condition; ; Out
reshape2=reshape: X; shape|ShapeTensor|Shape; Out
transpose2=transpose flip: X; axis; Out
squeeze2=squeeze: X; axes; Out
unsqueeze2=unsqueeze: X; axes|AxesTensorList|AxesTensor; Out
flatten_contiguous_range=flatten: X; start_axis stop_axis; Out
expand_v2=expand: X; shape|expand_shapes_tensor|Shape; Out
expand_as_v2=expand_as: X Y; ~target_shape; Out
tile: X; repeat_times|repeat_times_tensor|RepeatTimes; Out
roll: X; shifts|ShiftsTensor axis; Out
concat: X; axis|AxisTensor; Out
stack: X; axis; Y
unstack: X; axis num; Y
unbind softmax=F.softmax log_softmax=F.log_softmax: X; axis; Out
split: X; num|sections|SectionsTensorList axis|AxisTensor; Out
slice: Input; axes starts|StartsTensorList|StartsTensor ends|EndsTensorList|EndsTensor; Out
strided_slice: Input; axes starts|StartsTensorList|StartsTensor ends|EndsTensorList|EndsTensor
  strides|StridesTensorList|StridesTensor; Out
shape size=numel determinant=linalg.det slogdeterminant=linalg.slogdet: Input; ; Out
tril triu: X; diagonal; Out
diag_v2=diag: X; offset padding_value; Out
diag_embed: Input; offset dim1 dim2; Out
diagonal trace: Input; offset axis1 axis2; Out
fill_any_like=full_like: X; value dtype; Out
fill_constant=full: ; shape|ShapeTensorList|ShapeTensor value|ValueTensor dtype; Out
range=arange: Start End Step; ; Out
linspace: Start Stop Num; dtype; Out
eye: ; num_rows num_columns dtype; Out
gather: X Index; axis|Axis; Out
gather_nd index_sample: X Index; ; Out
index_select: X Index; dim; Out
masked_select: X Mask; ; Y
take_along_axis: Input Index; Axis; Result
put_along_axis: Input Index Value; Axis Reduce Include_self; Result
scatter: X Ids Updates; overwrite; Out
scatter_nd_add: X Index Updates; ; Out
matmul_v2=matmul: X Y; trans_x trans_y; Out
mv: X Vec; ; Out
addmm baddbmm: Input X Y; Beta Alpha; Out
cross: X Y; dim; Out
dist: X Y; p; Out
p_norm=linalg.vector_norm: X; porder axis ~epsilon keepdim ~asvector; Out
inverse: Input; ; Output
cholesky: X; upper; Out
cholesky_solve=linalg.cholesky_solve: X Y; upper; Out
triangular_solve=linalg.triangular_solve: X Y; upper transpose unitriangular; Out
matrix_power=linalg.matrix_power: X; n; Out
svd=linalg.svd: X; full_matrices; U S VH
qr=linalg.qr: X; mode; Q R
lu=linalg.lu: X; pivots; Out Pivots Infos
eig=linalg.eig: X; ; Eigenvalues Eigenvectors
eigh=linalg.eigh: X; UPLO; Eigenvalues Eigenvectors
eigvalsh: X; UPLO; Eigenvalues
gelu=F.gelu: X; approximate; Out
elu=F.elu celu=F.celu leaky_relu=F.leaky_relu: X; alpha; Out
selu=F.selu: X; scale alpha; Out
hard_sigmoid=F.hardsigmoid: X; slope offset; Out
hard_shrink=F.hardshrink thresholded_relu=F.thresholded_relu: X; threshold; Out
softshrink=F.softshrink: X; lambda; Out
softplus=F.softplus: X; beta threshold; Out
brelu=F.hardtanh: X; t_min t_max; Out
prelu=F.prelu: X Alpha; data_format ~mode; Out
one_hot_v2=F.one_hot: X; depth|depth_tensor; Out
lookup_table_v2=F.embedding: Ids W; padding_idx; Out
pixel_shuffle=F.pixel_shuffle: X; upscale_factor data_format; Out
"""


def _parse(table: str) -> dict[str, OpType]:
    found = {}
    for line in table.replace("\n  ", " ").strip().splitlines():
        types, _, signature = line.partition(":")
        inputs, attributes, outputs = (tuple(part.split()) for part in signature.split(";"))
        for entry in types.replace("=F.", "=nn.functional.").split():
            name, _, function = entry.partition("=")
            found[name] = OpType(name, function or name, inputs, attributes, outputs)
    return found


OP_TYPES = _parse(_TABLE)
