"""The table of Paddle's op types, which loading, saving and `op_test` share.

Each line is ``types: inputs; attributes; outputs``, and lines that start with spaces continue it.

A type is ``legacy/pir=function``. One name serves both formats, and an empty one means that the
format lacks the op. A function lies in `oarlock.ops`, or in the module that its prefix names, and
has the PIR name unless another is given. It takes the inputs and then the attributes by position.

An input or output marked ``*`` is a list, and an input marked ``@`` is passed as numbers if they
are known. A last output such as ``+tv`` gives further PIR results that only gradients read.

An attribute is ``legacy/pir|Input:kind=default``, where the inputs stand in for it in legacy files.
Kinds are b bool, i int32, l int64, f float32, d float64, s string and t dtype. Capitals are lists,
and A is PIR's own list of integers. The marks are:

    @  PIR has it as a further input       ~  the function does not take it
    ^  only legacy files have it           !  it must be false
"""

MODULES = {
    "": "oarlock.ops",
    "F": "oarlock.ops.nn.activation",
    "T": "oarlock.formats.adapters.tensors",
    "N": "oarlock.formats.adapters.layers",
    "D": "oarlock.formats.adapters.detection",
}

TABLE = """
abs acos acosh angle asin asinh atan atanh ceil conj cos cosh digamma erf erfinv exp expm1 floor
  lgamma log log10 log1p log2 reciprocal rsqrt sigmoid sign sin sinh sqrt square tan tanh trunc
  real imag as_real as_complex assign share_data=assign bitwise_not logical_not isfinite_v2/isfinite
  isinf_v2/isinf isnan_v2/isnan relu=F. relu6=F. silu=F. swish=F. softsign=F. i0 i0e i1 i1e
  logsigmoid=F.log_sigmoid tanh_shrink=F.tanhshrink hard_swish/hardswish=F. is_empty
  fill_zeros_like/=zeros_like mean/mean_all=mean: X; ; Out
elementwise_add/add elementwise_sub/subtract elementwise_mul/multiply elementwise_div/divide=T.
  elementwise_max/maximum elementwise_min/minimum elementwise_pow=pow elementwise_mod/remainder
  elementwise_floordiv/floor_divide elementwise_fmax/fmax elementwise_fmin/fmin
  elementwise_heaviside/heaviside: X Y; ^axis:i; Out
equal not_equal less_than less_equal greater_than greater_equal equal_all logical_and logical_or
  logical_xor bitwise_and bitwise_or bitwise_xor complex bmm dot kron solve=linalg. /copysign
  /swiglu=F.: X Y; ; Out
atan2: X1 X2; ; Out
lerp: X Y Weight; ; Out
where: Condition X Y; ; Out
/masked_fill: X Mask Value; ; Out
cast: X; out_dtype/dtype:t; Out
scale=T.: X; @scale|ScaleTensor:d=1.0 bias:f=0.0 bias_after_scale:b=true; Out
increment=T.: X; step/value:f=1.0; Out
clip=T.: X; @min|Min:d @max|Max:d; Out
pow=T.power: X; factor/y|FactorTensor:f; Out
round: X; decimals:i=0; Out
logit: X; eps:d; Out
stanh: X; scale_a:f scale_b:f; Out
isclose allclose: Input Other; @rtol|Rtol:d @atol|Atol:d equal_nan:b; Out
sum/add_n: X*; ; Out
multi_dot=linalg.: X*; ; Out
meshgrid broadcast_tensors: X*; ; Out*
reduce_sum/sum: X; @dim/axis:L out_dtype/dtype:t keep_dim/keepdim:b ^reduce_all:b; Out
reduce_mean/mean reduce_max/max reduce_min/min: X; @dim/axis:L keep_dim/keepdim:b ^reduce_all:b; Out
reduce_prod/prod: X; @dim/axis:L keep_dim/keepdim:b ~reduce_all:b=false; Out
reduce_amax/amax reduce_amin/amin reduce_all/all reduce_any/any: X; dim/axis:L keep_dim/keepdim:b
  ^reduce_all:b; Out
frobenius_norm=T.: X; @dim/axis:L keep_dim:b ~reduce_all:b=false; Out
logsumexp: X; axis:I keepdim:b ~reduce_all:b=false; Out
arg_max/argmax arg_min/argmin: X; @axis:l keepdims:b ~flatten:b=false dtype:t; Out
cumsum: X; @axis:i ~flatten:b=false !exclusive:b=false !reverse:b=false; Out
logcumsumexp: X; axis:i ~flatten:b=false !exclusive:b=false !reverse:b=false; Out
cummax cummin: x; axis:i dtype:t; out indices
/median=T.: X; axis:A keepdim:b mode:s; Out Indices
cumprod: X; dim:i !exclusive:b=false !reverse:b=false; Out
argsort=T.: X; axis:i=-1 descending:b=false stable:b=false; Out Indices
top_k_v2/topk top_k/=topk: X; @k|K:i axis:i largest:b=true sorted:b=true; Out Indices
kthvalue: X; k:l axis:i keepdim:b; Out Indices
mode: X; axis:i keepdim:b; Out Indices
unique=T.: X; ~return_index:b ~return_inverse:b ~return_counts:b axis:I dtype:t ~is_sorted:b=true;
  Out Indices Index Counts
searchsorted: SortedSequence Values; out_int32:b right:b; Out
bincount: X Weights; @minlength:i; Out
where_index/nonzero: Condition; ; Out
reshape2/reshape reshape/: X; @shape|ShapeTensor|Shape:L; Out
transpose2/transpose transpose/: X; axis/perm:I; Out
flip reverse/=flip: X; axis:I; Out
squeeze2/squeeze=T. squeeze/=T.: X; @axes/axis:L; Out
unsqueeze2/unsqueeze unsqueeze/: X; @axes/axis|AxesTensorList|AxesTensor:L; Out
flatten_contiguous_range/flatten: X; start_axis:i stop_axis:i; Out
flatten2/=T.as_matrix flatten/=T.as_matrix: X; axis:i=1; Out
expand_v2/expand: X; @shape|expand_shapes_tensor|Shape:L; Out
expand_as_v2/expand_as=T.: X Y; target_shape:L; Out
tile: X; @repeat_times|repeat_times_tensor|RepeatTimes:L; Out
expand/=tile: X; expand_times|expand_times_tensor|ExpandTimes:L; Out
repeat_interleave: X; Repeats/repeats|RepeatsTensor:i dim/axis:i ~output_size:l=-1; Out
/repeat_interleave_with_tensor_index=repeat_interleave: X Repeats; axis:i ~output_size:l=-1; Out
roll=T.: X; @shifts|ShiftsTensor:L axis:L; Out
concat=T.: X*; @axis|AxisTensor:i; Out
stack: X*; axis:i; Y
unstack: X; axis:i num:i; Y*
unbind: X; axis:i; Out*
split=T.: X; @sections|SectionsTensorList:L @axis|AxisTensor:i ^num:i; Out*
/split_with_num=T.split: X; num:i @axis:i; Out*
slice=T.sliced: Input; axes:L @starts|StartsTensorList|StartsTensor:L
  @ends|EndsTensorList|EndsTensor:L ~infer_flags:L=[] decrease_axis:L=[]; Out
strided_slice=T.: Input; axes:I @starts|StartsTensorList|StartsTensor:L
  @ends|EndsTensorList|EndsTensor:L @strides|StridesTensorList|StridesTensor:L ^decrease_axis:L; Out
crop_tensor/crop: X; @shape|ShapeTensor|Shape:L @offsets|OffsetsTensor|Offsets:L; Out
set_value=T.: Input; @starts|StartsTensorList:L @ends|EndsTensorList:L @steps|StepsTensorList:L
  axes:L decrease_axes:L=[] none_axes:L=[] shape:L values:D; Out
set_value_with_tensor=T.: Input ValueTensor; @starts|StartsTensorList:L @ends|EndsTensorList:L
  @steps|StepsTensorList:L axes:L decrease_axes:L=[] none_axes:L=[]; Out
shape/shape=T. shape64=shape size/numel determinant/det=linalg. slogdeterminant/slogdet=linalg.:
  Input; ; Out
tril triu: X; diagonal:i; Out
diag_v2/diag: X; offset:i padding_value:f; Out
diag_embed: Input; offset:i dim1:i dim2:i; Out
diagonal trace: Input; offset:i axis1:i axis2:i; Out
fill_any_like/full_like: X; @value:d dtype:t; Out
/empty_like: X; dtype:t; Out
empty: ; @shape|ShapeTensorList|ShapeTensor:L dtype:t; Out
fill_constant/full: ; shape|ShapeTensorList|ShapeTensor:A value|ValueTensor:d dtype:t; Out
/full_with_tensor=T.: @Value; @shape:L dtype:t; Out
/full_int_array=T.: ; value:L dtype:t; Out
fill_constant_batch_size_like/full_batch_size_like=T.: Input; shape:I dtype:t value:d
  input_dim_idx:i=0 output_dim_idx:i=0; Out
assign_value=T.: ; shape:I dtype:t values:D; Out
/assign_value_=T.: @Output; shape:I dtype:t values:D; Out
/assign_out_=T.: X @Output; ; Out
range/arange: Start End Step; dtype:t; Out
linspace: @Start @Stop @Num; dtype:t; Out
eye=T.: ; @num_rows:l @num_columns:l dtype:t; Out
uniform_random/uniform: ; @shape|ShapeTensorList|ShapeTensor:L dtype:t @min:f @max:f seed:i=0; Out
gaussian_random/gaussian=T.: ; @shape|ShapeTensorList|ShapeTensor:L mean:f std:f ~seed:i=0 dtype:t;
  Out
randint: ; low:i high:i @shape|ShapeTensorList|ShapeTensor:L dtype:t; Out
gather: X Index; @axis|Axis:i; Out
gather_nd index_sample: X Index; ; Out
index_select: X Index; dim/axis:i; Out
index_put: x indices* value; accumulate:b; out
index_add=T.: X Index AddValue; axis:i; Out
masked_select: X Mask; ; Y
take_along_axis=T.: Input Index; Axis/axis:i; Result
put_along_axis=T.: Input Index Value; Axis/axis:i Reduce/reduce:s=assign
  Include_self/include_self:b=true; Result
scatter: X Ids Updates; overwrite:b; Out
scatter_nd_add: X Index Updates; ; Out
create_array=T.: ; ~dtype:t; Out
/array_write_=T.: Array X; @index:l; Out
read_from_array/array_read=T.: X; @index|I:l; Out
/slice_array_dense=T.array_item /slice_array=T.array_item: X; @starts:L @ends:L; Out
lod_array_length/array_length=T.: X; ; Out
tensor_array_to_tensor/array_to_tensor=T.: X; axis:i use_stack:b; Out OutIndex
select_input=T.: X* @Mask; ; Out
matmul_v2/matmul: X Y; trans_x/transpose_x:b trans_y/transpose_y:b; Out
matmul/=T.scaled_matmul: X Y; transpose_X:b=false transpose_Y:b=false alpha:f=1.0; Out
mul/=T.flat_matmul: X Y; x_num_col_dims:i=1 y_num_col_dims:i=1; Out
einsum=T.: Operands*; equation:s; Out +vv
mv: X Vec; ; Out
addmm baddbmm: Input X Y; Beta/beta:f Alpha/alpha:f; Out
cross: X Y; dim/axis:i; Out
dist: X Y; p:f; Out
p_norm=linalg.vector_norm: X; porder:f axis:i ~epsilon:f=1e-12 keepdim:b ~asvector:b=false; Out
norm=N.unit_length: X; axis:i epsilon:f=1e-10; Out +t
inverse: Input; ; Output
cholesky: X; upper:b; Out
cholesky_solve=linalg.: X Y; upper:b; Out
triangular_solve=linalg.: X Y; upper:b transpose:b unitriangular:b; Out
matrix_power=linalg.: X; n:i; Out
svd=linalg.: X; full_matrices:b; U S VH
qr=T.: X; mode:s; Q R
lu=linalg.: X; pivots/pivot:b; Out Pivots Infos
eig=linalg.: X; ; Eigenvalues Eigenvectors
eigh=linalg.: X; UPLO:s; Eigenvalues Eigenvectors
eigvalsh: X; UPLO/uplo:s; Eigenvalues
softmax=nn.softmax. log_softmax=nn.softmax.: X; axis:i; Out
gelu=F.: X; approximate:b; Out
mish=F.: X; ~threshold/lambda:f=20.0; Out
elu=F. celu=F.: X; alpha:f; Out
leaky_relu=F.: X; alpha/negative_slope:d; Out
selu=F.: X; scale:f alpha:f; Out
hard_sigmoid/hardsigmoid=F.: X; slope:f=0.2 offset:f=0.5; Out
hard_shrink/hardshrink=F.: X; threshold:f; Out
thresholded_relu=F.: X; threshold:f value:f=0.0; Out
softshrink=F.: X; lambda/threshold:f; Out
softplus=F.: X; beta:d threshold:d; Out
brelu/hardtanh=F.: X; t_min:f t_max:f; Out
maxout=F.: X; groups:i axis:i; Out
prelu=N.: X Alpha; data_format:s=NCHW mode:s=channel; Out
one_hot_v2/one_hot=nn.lookup.: X; @depth/num_classes|depth_tensor:i; Out
lookup_table_v2/embedding=nn.lookup.: Ids W; padding_idx:l ~is_sparse/sparse:b=false; Out
lookup_table/=N.column_embedding: Ids W; padding_idx:l; Out
sequence_mask=N.: X; @maxlen|MaxLenTensor:i out_dtype:t; Y
gather_tree=nn.decoding.: Ids Parents; ; Out
pixel_shuffle=nn.patches.: X; upscale_factor:i data_format:s; Out
pixel_unshuffle=nn.patches.: X; downscale_factor:i data_format:s; Out
channel_shuffle=nn.patches.: X; groups:i data_format:s; Out
shuffle_channel=nn.patches.channel_shuffle: X; group:i; Out
temporal_shift=nn.patches.: X; seg_num:i shift_ratio:f data_format:s; Out
unfold=nn.patches.: X; kernel_sizes:I strides:I paddings:I dilations:I; Y
fold=nn.patches.: X; output_sizes:I kernel_sizes:I strides:I paddings:I dilations:I; Y
grid_sampler/grid_sample=nn.warping.: X Grid; mode:s padding_mode:s align_corners:b; Output
affine_grid=nn.warping.: Theta; @output_shape|OutputShape:L align_corners:b; Output
conv2d=N.conv depthwise_conv2d=N.conv conv3d=N.conv: Input Filter; strides:I paddings:I
  padding_algorithm:s=EXPLICIT dilations:I groups:i=1 data_format:s=NCHW; Output
conv2d_transpose=N.conv_transpose depthwise_conv2d_transpose=N.conv_transpose: Input Filter;
  strides:I paddings:I output_padding:I=[] @output_size:L=[] padding_algorithm:s=EXPLICIT groups:i=1
  dilations:I data_format:s=NCHW; Output
conv3d_transpose=N.conv_transpose: Input Filter; strides:I paddings:I output_padding:I=[]
  output_size:I=[] padding_algorithm:s=EXPLICIT groups:i=1 dilations:I data_format:s=NCHW; Output
pool2d=N.pool: X; @ksize/kernel_size:L strides:L paddings:L ceil_mode:b=false exclusive:b=true
  data_format:s=NCHW pooling_type:s global_pooling:b=false adaptive:b=false
  padding_algorithm:s=EXPLICIT; Out
pool3d=N.pool: X; ksize/kernel_size:L strides:L paddings:L ceil_mode:b=false exclusive:b=true
  data_format:s=NCDHW pooling_type:s global_pooling:b=false adaptive:b=false
  padding_algorithm:s=EXPLICIT; Out
max_pool2d_with_index=N.indexed_pool max_pool3d_with_index=N.indexed_pool: X; ksize/kernel_size:I
  strides:I paddings:I global_pooling:b=false adaptive:b=false ceil_mode:b=false; Out Mask
batch_norm=N. sync_batch_norm=N.batch_norm: X Mean Variance Scale Bias; is_test:b=true
  momentum:f=0.9 epsilon:f=1e-5 data_layout/data_format:s=NCHW use_global_stats:b=false
  trainable_statistics:b=false; Y +ttttt
layer_norm=N.: X Scale Bias; epsilon:f=1e-5 begin_norm_axis:i=1; Y +tt
group_norm=N.: X Scale Bias; epsilon:d=1e-5 groups:i data_layout/data_format:s=NCHW; Y +tt
instance_norm=N.: X Scale Bias; epsilon:f=1e-5; Y +tt
affine_channel=N.: X Scale Bias; data_layout:s=NCHW; Out
lrn=N.: X; n:i k:f alpha:f beta:f data_format:s=NCHW; Out +t
dropout=N.: X Seed; @dropout_prob/p:d is_test:b=true
  dropout_implementation/mode:s=downgrade_in_infer ~seed:i=0 ~fix_seed:b=false; Out +t
nearest_interp_v2/nearest_interp=N.resize bilinear_interp_v2/bilinear_interp=N.resize
  bicubic_interp_v2/bicubic_interp=N.resize linear_interp_v2/linear_interp=N.resize
  trilinear_interp_v2/trilinear_interp=N.resize: X @OutSize @SizeTensor* @Scale;
  data_layout/data_format:s=NCHW out_d:i=-1 out_h:i=-1 out_w:i=-1 scale:D=[] interp_method:s
  align_corners:b=false align_mode:i=1; Out
nearest_interp/=N.early_resize bilinear_interp/=N.early_resize: X @OutSize @SizeTensor* @Scale;
  data_layout:s=NCHW out_d:i=-1 out_h:i=-1 out_w:i=-1 scale:D=[] interp_method:s
  align_corners:b=true align_mode:i=1; Out
pad=N.: X; paddings:I @pad_value:d=0.0; Out
pad3d=N.: X; @paddings|Paddings:L mode:s=constant value/pad_value:d=0.0 data_format:s=NCDHW; Out
pad2d/=N.: X; paddings|Paddings:L mode:s=constant pad_value:d=0.0 data_format:s=NCHW; Out
rnn=N.: Input PreState* WeightList* SequenceLength DropoutStateIn; dropout_prob:f=0.0 is_bidirec:b
  ~input_size:i ~hidden_size:i num_layers:i mode:s ~seed:i=0 is_test:b=true;
  Out DropoutState State* +t
softmax_with_cross_entropy/cross_entropy_with_softmax=N.: Logits Label; soft_label:b=false
  use_softmax:b=true ~numeric_stable_mode:b=true ignore_index:i=-100 axis:i=-1; Softmax Loss
bilinear_tensor_product/bilinear=nn.linear.: X Y Weight Bias; ; Out
roi_align=D.: X ROIs RoisNum; pooled_height:i pooled_width:i spatial_scale:f sampling_ratio:i
  aligned:b=false; Out
roi_pool=D.: X ROIs RoisNum; pooled_height:i pooled_width:i spatial_scale:f; Out Argmax
psroi_pool=D.: X ROIs RoisNum; pooled_height:i pooled_width:i ~output_channels:i spatial_scale:f;
  Out
deformable_conv=D. deformable_conv_v1/=D.deformable_conv: Input Offset Filter Mask; strides:I
  paddings:I dilations:I deformable_groups:i groups:i ~im2col_step:i=1; Output
box_coder=D.: PriorBox PriorBoxVar TargetBox; code_type:s box_normalized:b axis:i=0 variance:F=[];
  OutputBox
prior_box=D.: Input Image; min_sizes:F max_sizes:F aspect_ratios:F variances:F flip:b clip:b
  step_w:f step_h:f offset:f min_max_aspect_ratios_order:b=false; Boxes Variances
yolo_box=D.: X ImgSize; anchors:I class_num:i conf_thresh:f downsample_ratio:i clip_bbox:b=true
  scale_x_y:f=1.0 iou_aware:b=false iou_aware_factor:f=0.5; Boxes Scores
nms=detection.selection.: Boxes; iou_threshold/threshold:f; KeepBoxesIdxs
matrix_nms=D.: BBoxes Scores; score_threshold:f nms_top_k:i keep_top_k:i post_threshold:f
  use_gaussian:b gaussian_sigma:f background_label:i normalized:b; Out Index RoisNum
multiclass_nms3=D. multiclass_nms2/=D.multiclass_nms3 multiclass_nms/=D.multiclass_nms3:
  BBoxes Scores RoisNum; score_threshold:f nms_top_k:i keep_top_k:i nms_threshold:f normalized:b
  nms_eta:f background_label:i; Out Index NmsRoisNum
generate_proposals_v2/generate_proposals=D.: Scores BboxDeltas ImShape Anchors Variances;
  pre_nms_topN/pre_nms_top_n:i post_nms_topN/post_nms_top_n:i nms_thresh:f min_size:f eta:f
  pixel_offset:b=true; RpnRois RpnRoiProbs RpnRoisNum
distribute_fpn_proposals=D.: FpnRois RoisNum; min_level:i max_level:i refer_level:i refer_scale:i
  pixel_offset:b=true; MultiFpnRois* MultiLevelRoIsNum* RestoreIndex
"""
