# Written by tools/stubs.py. Do not edit.
from typing import Any
from . import amp as amp
from . import audio as audio
from . import autograd as autograd
from . import base as base
from . import callbacks as callbacks
from . import compat as compat
from . import core as core
from . import cuda as cuda
from . import dataset as dataset
from . import device as device
from . import distributed as distributed
from . import distribution as distribution
from . import fft as fft
from . import framework as framework
from . import functional as functional
from . import geometric as geometric
from . import hapi as hapi
from . import hub as hub
from . import incubate as incubate
from . import inference as inference
from . import io as io
from . import jit as jit
from . import linalg as linalg
from . import metric as metric
from . import nn as nn
from . import onnx as onnx
from . import optimizer as optimizer
from . import pir as pir
from . import pir_utils as pir_utils
from . import profiler as profiler
from . import quantization as quantization
from . import reader as reader
from . import regularizer as regularizer
from . import signal as signal
from . import sparse as sparse
from . import special as special
from . import static as static
from . import tensor as tensor
from . import text as text
from . import utils as utils
from . import version as version
from . import vision as vision
from oarlock.core.places import CPUPlace as CPUPlace
from oarlock.core.places import CUDAPlace as CUDAPlace
from paddle.distributed.parallel import DataParallel as DataParallel
from paddle.device._streams import Event as Event
from oarlock.ops.random.generator import Generator as Generator
from paddle.nn.initializer.lazy_init import LazyGuard as LazyGuard
from paddle._mapping import MmapStorage as MmapStorage
from paddle.hapi.model import Model as Model
from paddle.nn.parameter import ParamAttr as ParamAttr
from oarlock.core.tensor import Size as Size
from paddle.device._streams import Stream as Stream
from oarlock.core.tensor import Tensor as Tensor
from oarlock.ops.math.arithmetic import abs as abs
from oarlock.ops.math.arithmetic import abs as _abs_
from oarlock.ops.math.trigonometric import acos as acos
from oarlock.ops.math.trigonometric import acos as _acos_
from oarlock.ops.math.trigonometric import acosh as acosh
from oarlock.ops.math.trigonometric import acosh as _acosh_
from oarlock.ops.nn.adaptive_pooling import adaptive_avg_pool1d as adaptive_avg_pool1d
from oarlock.ops.math.arithmetic import add as add
from oarlock.ops.math.arithmetic import add as _add_
from oarlock.ops.math.arithmetic import add_n as add_n
from oarlock.ops.linalg.matmul import addmm as addmm
from oarlock.ops.linalg.matmul import addmm as _addmm_
from oarlock.ops.math.reductions import all as all
from oarlock.ops.math.logic import allclose as allclose
from oarlock.ops.math.reductions import max as _amax
from oarlock.ops.math.reductions import min as _amin
from oarlock.ops.math.complex_numbers import angle as angle
from oarlock.ops.math.reductions import any as any
from oarlock.ops.tensor.creation import arange as arange
from oarlock.ops.math.searching import argmax as argmax
from oarlock.ops.math.searching import argmin as argmin
from oarlock.ops.math.sorting import argsort as argsort
from oarlock.ops.math.searching import argwhere as argwhere
from oarlock.ops.math.complex_numbers import as_complex as as_complex
from oarlock.ops.math.complex_numbers import as_real as as_real
from oarlock.ops.shape.strided import as_strided as as_strided
from oarlock.ops.tensor.interop import as_tensor as as_tensor
from oarlock.ops.tensor.interop import asarray as asarray
from oarlock.ops.math.trigonometric import asin as asin
from oarlock.ops.math.trigonometric import asin as _asin_
from oarlock.ops.math.trigonometric import asinh as asinh
from oarlock.ops.math.trigonometric import asinh as _asinh_
from oarlock.ops.tensor.assignment import assign as assign
from paddle.framework.io import async_save as async_save
from oarlock.ops.math.trigonometric import atan as atan
from oarlock.ops.math.trigonometric import atan2 as atan2
from oarlock.ops.math.trigonometric import atan as _atan_
from oarlock.ops.math.trigonometric import atanh as atanh
from oarlock.ops.math.trigonometric import atanh as _atanh_
from oarlock.ops.shape.reshape import atleast_1d as atleast_1d
from oarlock.ops.shape.reshape import atleast_2d as atleast_2d
from oarlock.ops.shape.reshape import atleast_3d as atleast_3d
from paddle.amp._casting import autocast as autocast
from oarlock.ops.linalg.matmul import baddbmm as baddbmm
from oarlock.ops.linalg.matmul import baddbmm as _baddbmm_
from oarlock.ops.math.tapers import bartlett_window as bartlett_window
from paddle._legacy import batch as batch
from oarlock.ops.random.discrete import bernoulli as bernoulli
from oarlock.ops.random.discrete import bernoulli_ as bernoulli_
from oarlock.ops.math.histograms import bincount as bincount
from oarlock.ops.random.discrete import binomial as binomial
from oarlock.ops.math.logic import bitwise_and as bitwise_and
from oarlock.ops.math.logic import bitwise_and as _bitwise_and_
from oarlock.ops.math.logic import bitwise_not as _bitwise_invert
from oarlock.ops.math.logic import bitwise_not as _bitwise_invert_
from oarlock.ops.math.bits import bitwise_left_shift as bitwise_left_shift
from oarlock.ops.math.bits import bitwise_left_shift_ as bitwise_left_shift_
from oarlock.ops.math.logic import bitwise_not as bitwise_not
from oarlock.ops.math.logic import bitwise_not as _bitwise_not_
from oarlock.ops.math.logic import bitwise_or as bitwise_or
from oarlock.ops.math.logic import bitwise_or as _bitwise_or_
from oarlock.ops.math.bits import bitwise_right_shift as bitwise_right_shift
from oarlock.ops.math.bits import bitwise_right_shift_ as bitwise_right_shift_
from oarlock.ops.math.logic import bitwise_xor as bitwise_xor
from oarlock.ops.math.logic import bitwise_xor as _bitwise_xor_
from oarlock.ops.math.tapers import blackman_window as blackman_window
from oarlock.ops.shape.diagonals import block_diag as block_diag
from oarlock.ops.linalg.matmul import bmm as bmm
from oarlock.ops.shape.broadcast import broadcast_shape as broadcast_shape
from oarlock.ops.shape.broadcast import broadcast_shapes as broadcast_shapes
from oarlock.ops.shape.broadcast import broadcast_tensors as broadcast_tensors
from oarlock.ops.shape.broadcast import expand as _broadcast_to
from oarlock.ops.math.searching import bucketize as bucketize
from oarlock.ops.shape.meshgrid import cartesian_prod as cartesian_prod
from oarlock.ops.tensor.public_casts import cast as cast
from oarlock.ops.tensor.public_casts import cast as _cast_
from oarlock.ops.shape.concat import concat as _cat
from oarlock.ops.random.sampling import cauchy_ as cauchy_
from oarlock.ops.linalg.norms import cdist as cdist
from oarlock.ops.math.arithmetic import ceil as ceil
from oarlock.ops.math.arithmetic import ceil as _ceil_
from paddle.base.data_feeder import check_shape as check_shape
from oarlock.ops.linalg.factors import cholesky as cholesky
from oarlock.ops.shape.split import chunk as chunk
from oarlock.ops.math.clipping import clip as _clamp
from oarlock.ops.math.clipping import clip_ as _clamp_
from paddle.framework.io import clear_async_save_task_queue as clear_async_save_task_queue
from oarlock.ops.math.clipping import clip as clip
from oarlock.ops.math.clipping import clip_ as clip_
from oarlock.ops.tensor.casts import clone as clone
from oarlock.ops.shape.concat import column_stack as column_stack
from oarlock.ops.index.select import combinations as combinations
from oarlock.ops.math.complex_numbers import complex as complex
from oarlock.ops.shape.concat import concat as concat
from oarlock.ops.shape.concat import concat as _concatenate
from oarlock.ops.tensor.public_casts import conj as conj
from oarlock.ops.nn.convolution import conv1d as conv1d
from oarlock.ops.nn.convolution import conv2d as conv2d
from oarlock.ops.nn.convolution import conv3d as conv3d
from oarlock.ops.math.bits import copysign as copysign
from oarlock.ops.math.bits import copysign as _copysign_
from oarlock.ops.math.trigonometric import cos as cos
from oarlock.ops.math.trigonometric import cos as _cos_
from oarlock.ops.math.trigonometric import cosh as cosh
from oarlock.ops.math.trigonometric import cosh as _cosh_
from oarlock.ops.math.statistics import count_nonzero as count_nonzero
from paddle.nn.parameter import create_parameter as create_parameter
from oarlock.ops.shape.slice import crop as crop
from oarlock.ops.linalg.matmul import cross as cross
from oarlock.ops.math.scans import cummax as cummax
from oarlock.ops.math.scans import cummin as cummin
from oarlock.ops.math.scans import cumprod as cumprod
from oarlock.ops.math.scans import cumprod_ as cumprod_
from oarlock.ops.math.scans import cumsum as cumsum
from oarlock.ops.math.scans import cumsum_ as cumsum_
from oarlock.ops.math.scans import cumulative_trapezoid as cumulative_trapezoid
from oarlock.ops.math.trigonometric import deg2rad as deg2rad
from paddle.device import device_guard as device_guard
from oarlock.ops.shape.diagonals import diag as diag
from oarlock.ops.shape.diagonals import diag_embed as diag_embed
from oarlock.ops.shape.diagonals import diagflat as diagflat
from oarlock.ops.shape.diagonals import diagonal as diagonal
from oarlock.ops.shape.diagonals import diagonal_scatter as diagonal_scatter
from oarlock.ops.math.scans import diff as diff
from oarlock.ops.math.special import digamma as digamma
from oarlock.ops.math.special import digamma as _digamma_
from paddle.compat.proxy import disable_compat as disable_compat
from paddle._legacy import disable_signal_handler as disable_signal_handler
from paddle.static.program import disable_static as disable_static
from oarlock.ops.linalg.norms import dist as dist
from oarlock.ops.math.arithmetic import divide as _div
from oarlock.ops.math.arithmetic import divide as _div_
from oarlock.ops.math.arithmetic import divide as divide
from oarlock.ops.math.arithmetic import divide as _divide_
from oarlock.ops.linalg.matmul import dot as dot
from oarlock.ops.shape.split import dsplit as dsplit
from oarlock.ops.shape.concat import dstack as dstack
from oarlock.core.dtypes import DType as _dtype
from oarlock.ops.linalg.spectra import eigvalsh as eigvalsh
from oarlock.ops.linalg.einsum import einsum as einsum
from oarlock.ops.tensor.creation import empty as empty
from oarlock.ops.tensor.constructors import empty_like as empty_like
from paddle.compat.proxy import enable_compat as enable_compat
from oarlock.ops.tensor.gradients import enable_grad as enable_grad
from paddle.static.program import enable_static as enable_static
from oarlock.ops.math.logic import equal as _eq
from oarlock.ops.math.logic import equal as equal
from oarlock.ops.math.logic import equal as _equal_
from oarlock.ops.math.logic import equal_all as equal_all
from oarlock.ops.math.special import erf as erf
from oarlock.ops.math.special import erf as _erf_
from oarlock.ops.math.special import erfinv as erfinv
from oarlock.ops.math.special import erfinv as _erfinv_
from oarlock.ops.math.exponential import exp as exp
from oarlock.ops.math.exponential import exp as _exp_
from oarlock.ops.shape.broadcast import expand as expand
from oarlock.ops.shape.broadcast import expand_as as expand_as
from oarlock.ops.math.exponential import expm1 as expm1
from oarlock.ops.math.exponential import expm1 as _expm1_
from oarlock.ops.random.sampling import exponential_ as exponential_
from oarlock.ops.shape.diagonals import eye as eye
from oarlock.ops.tensor.attributes import finfo as finfo
from oarlock.ops.shape.reshape import flatten as flatten
from oarlock.ops.shape.reshape import flatten as _flatten_
from oarlock.ops.shape.flip import flip as flip
from oarlock.ops.math.arithmetic import floor as floor
from oarlock.ops.math.arithmetic import floor as _floor_
from oarlock.ops.math.arithmetic import floor_divide as floor_divide
from oarlock.ops.math.arithmetic import floor_divide as _floor_divide_
from oarlock.ops.math.arithmetic import remainder as _floor_mod
from oarlock.ops.math.arithmetic import remainder as _floor_mod_
from paddle.hapi.model_summary import flops as flops
from oarlock.ops.math.arithmetic import fmax as fmax
from oarlock.ops.math.arithmetic import fmin as fmin
from oarlock.ops.math.clipping import frac as frac
from oarlock.ops.math.clipping import frac as _frac_
from oarlock.ops.math.bits import frexp as frexp
from oarlock.ops.tensor.interop import from_dlpack as from_dlpack
from oarlock.ops.tensor.interop import from_numpy as from_numpy
from oarlock.ops.tensor.creation import full as full
from oarlock.ops.tensor.creation import full_like as full_like
from oarlock.ops.math.special import gammainc as gammainc
from oarlock.ops.math.special import gammainc as _gammainc_
from oarlock.ops.math.special import gammaincc as gammaincc
from oarlock.ops.math.special import gammaincc as _gammaincc_
from oarlock.ops.math.special import lgamma as _gammaln
from oarlock.ops.math.special import lgamma as _gammaln_
from oarlock.ops.index.gather import gather as gather
from oarlock.ops.index.select import gather_nd as gather_nd
from oarlock.ops.math.arithmetic import gcd as gcd
from oarlock.ops.math.arithmetic import gcd as _gcd_
from oarlock.ops.math.logic import greater_equal as _ge
from oarlock.ops.random.discrete import geometric_ as geometric_
from oarlock.ops.linalg.matmul import outer as _ger
from paddle.amp._casting import get_autocast_dtype as _get_autocast_cpu_dtype
from paddle.amp._casting import get_autocast_dtype as get_autocast_dtype
from paddle.amp._casting import get_autocast_dtype as _get_autocast_gpu_dtype
from oarlock.ops.random.generator import get_cuda_rng_state as get_cuda_rng_state
from paddle.device import get_cudnn_version as get_cudnn_version
from paddle.device import get_default_device as get_default_device
from oarlock.ops.tensor.attributes import get_default_dtype as get_default_dtype
from oarlock.ops.tensor.devices import get_device as get_device
from paddle.device import get_device_module as get_device_module
from paddle._flags import get_flags as get_flags
from oarlock.ops.random.generator import get_rng_state as get_rng_state
from oarlock.ops.tensor.gradients import grad as grad
from oarlock.ops.math.logic import greater_than as _greater
from oarlock.ops.math.logic import greater_equal as greater_equal
from oarlock.ops.math.logic import greater_equal as _greater_equal_
from oarlock.ops.math.logic import greater_than as greater_than
from oarlock.ops.math.logic import greater_than as _greater_than_
from oarlock.ops.nn.normalization import group_norm as group_norm
from oarlock.ops.math.logic import greater_than as _gt
from oarlock.ops.math.tapers import hamming_window as hamming_window
from oarlock.ops.math.tapers import hann_window as hann_window
from oarlock.ops.math.arithmetic import heaviside as heaviside
from oarlock.ops.math.histograms import histogram as histogram
from oarlock.ops.math.histograms import histogram_bin_edges as histogram_bin_edges
from oarlock.ops.math.histograms import histogramdd as histogramdd
from oarlock.ops.shape.split import hsplit as hsplit
from oarlock.ops.shape.concat import hstack as hstack
from oarlock.ops.math.trigonometric import hypot as hypot
from oarlock.ops.math.trigonometric import hypot as _hypot_
from oarlock.ops.math.special import i0 as i0
from oarlock.ops.math.special import i0 as _i0_
from oarlock.ops.math.special import i0e as i0e
from oarlock.ops.math.special import i1 as i1
from oarlock.ops.math.special import i1e as i1e
from oarlock.ops.tensor.attributes import iinfo as iinfo
from oarlock.ops.tensor.casts import imag as imag
from paddle.static.program import in_dynamic_mode as in_dynamic_mode
from oarlock.ops.math.clipping import increment as increment
from oarlock.ops.index.select import index_add as index_add
from oarlock.ops.index.select import index_add as _index_add_
from oarlock.ops.index.select import index_fill as index_fill
from oarlock.ops.index.select import index_fill as _index_fill_
from oarlock.ops.index.select import index_put as index_put
from oarlock.ops.index.select import index_put as _index_put_
from oarlock.ops.index.select import index_sample as index_sample
from oarlock.ops.index.select import index_select as index_select
from oarlock.ops.linalg.matmul import inner as inner
from oarlock.ops.linalg.solving import inverse as inverse
from paddle.amp._casting import is_autocast_enabled as is_autocast_enabled
from paddle.device import is_compiled_with_rocm as _is_compiled_with_cinn
from paddle.device import is_compiled_with_cuda as is_compiled_with_cuda
from paddle.device import is_compiled_with_custom_device as is_compiled_with_custom_device
from paddle.device import is_compiled_with_distribute as is_compiled_with_distribute
from paddle.device import is_compiled_with_rocm as _is_compiled_with_ipu
from paddle.device import is_compiled_with_rocm as is_compiled_with_rocm
from paddle.device import is_compiled_with_rocm as _is_compiled_with_xpu
from oarlock.ops.tensor.attributes import is_complex as is_complex
from oarlock.ops.shape.queries import is_empty as is_empty
from oarlock.ops.tensor.attributes import is_floating_point as is_floating_point
from oarlock.ops.tensor.gradients import is_grad_enabled as is_grad_enabled
from oarlock.ops.tensor.attributes import is_integer as is_integer
from oarlock.ops.tensor.attributes import is_tensor as is_tensor
from oarlock.ops.math.logic import isclose as isclose
from oarlock.ops.math.logic import isfinite as isfinite
from oarlock.ops.math.searching import isin as isin
from oarlock.ops.math.logic import isinf as isinf
from oarlock.ops.math.logic import isnan as isnan
from oarlock.ops.math.logic import isneginf as isneginf
from oarlock.ops.math.logic import isposinf as isposinf
from oarlock.ops.math.logic import isreal as isreal
from oarlock.ops.math.tapers import kaiser_window as kaiser_window
from oarlock.ops.linalg.matmul import kron as kron
from oarlock.ops.math.sorting import kthvalue as kthvalue
from oarlock.ops.nn.normalization import layer_norm as layer_norm
from oarlock.ops.math.arithmetic import lcm as lcm
from oarlock.ops.math.arithmetic import lcm as _lcm_
from oarlock.ops.math.bits import ldexp as ldexp
from oarlock.ops.math.bits import ldexp as _ldexp_
from oarlock.ops.math.logic import less_equal as _le
from oarlock.ops.math.arithmetic import lerp as lerp
from oarlock.ops.math.arithmetic import lerp as _lerp_
from oarlock.ops.math.logic import less_than as _less
from oarlock.ops.math.logic import less_than as _less_
from oarlock.ops.math.logic import less_equal as less_equal
from oarlock.ops.math.logic import less_equal as _less_equal_
from oarlock.ops.math.logic import less_than as less_than
from oarlock.ops.math.logic import less_than as _less_than_
from oarlock.ops.math.special import lgamma as lgamma
from oarlock.ops.math.special import lgamma as _lgamma_
from oarlock.ops.tensor.constructors import linspace as linspace
from paddle.framework.io import load as load
from oarlock.ops.math.exponential import log as log
from oarlock.ops.math.exponential import log10 as log10
from oarlock.ops.math.exponential import log10 as _log10_
from oarlock.ops.math.exponential import log1p as log1p
from oarlock.ops.math.exponential import log1p as _log1p_
from oarlock.ops.math.exponential import log2 as log2
from oarlock.ops.math.exponential import log2 as _log2_
from oarlock.ops.math.exponential import log as _log_
from oarlock.ops.random.sampling import log_normal as log_normal
from oarlock.ops.random.sampling import log_normal_ as log_normal_
from oarlock.ops.math.exponential import logaddexp as logaddexp
from oarlock.ops.math.scans import logcumsumexp as logcumsumexp
from oarlock.ops.math.logic import logical_and as logical_and
from oarlock.ops.math.logic import logical_and as _logical_and_
from oarlock.ops.math.logic import logical_not as logical_not
from oarlock.ops.math.logic import logical_not as _logical_not_
from oarlock.ops.math.logic import logical_or as logical_or
from oarlock.ops.math.logic import logical_or as _logical_or_
from oarlock.ops.math.logic import logical_xor as logical_xor
from oarlock.ops.math.logic import logical_xor as _logical_xor_
from oarlock.ops.math.special import logit as logit
from oarlock.ops.math.special import logit as _logit_
from oarlock.ops.tensor.constructors import logspace as logspace
from oarlock.ops.math.statistics import logsumexp as logsumexp
from oarlock.ops.math.logic import less_than as _lt
from oarlock.ops.random.generator import seed as _manual_seed
from oarlock.ops.index.select import masked_fill as masked_fill
from oarlock.ops.index.select import masked_fill as _masked_fill_
from oarlock.ops.index.select import masked_scatter as masked_scatter
from oarlock.ops.index.select import masked_scatter as _masked_scatter_
from oarlock.ops.math.searching import masked_select as masked_select
from oarlock.ops.linalg.matmul import matmul as matmul
from oarlock.ops.linalg.matmul import matrix_transpose as matrix_transpose
from oarlock.ops.math.reductions import max as max
from oarlock.ops.math.arithmetic import maximum as maximum
from oarlock.ops.math.reductions import mean as mean
from oarlock.ops.math.statistics import median as median
from oarlock.ops.shape.meshgrid import meshgrid as meshgrid
from oarlock.ops.math.reductions import min as min
from oarlock.ops.math.arithmetic import minimum as minimum
from oarlock.ops.linalg.matmul import mm as mm
from oarlock.ops.math.arithmetic import remainder as _mod
from oarlock.ops.math.arithmetic import remainder as _mod_
from oarlock.ops.math.sorting import mode as mode
from oarlock.ops.shape.transpose import moveaxis as moveaxis
from oarlock.ops.math.sorting import msort as msort
from oarlock.ops.math.arithmetic import multiply as _mul
from oarlock.ops.math.arithmetic import multiply as _mul_
from oarlock.ops.math.special import multigammaln as multigammaln
from oarlock.ops.math.special import multigammaln as _multigammaln_
from oarlock.ops.random.categorical import multinomial as multinomial
from oarlock.ops.index.select import multiplex as multiplex
from oarlock.ops.math.arithmetic import multiply as multiply
from oarlock.ops.math.arithmetic import multiply as _multiply_
from oarlock.ops.linalg.matmul import mv as mv
from oarlock.ops.math.clipping import nan_to_num as nan_to_num
from oarlock.ops.math.clipping import nan_to_num as _nan_to_num_
from oarlock.ops.math.statistics import nanmean as nanmean
from oarlock.ops.math.statistics import nanmedian as nanmedian
from oarlock.ops.math.statistics import nanquantile as nanquantile
from oarlock.ops.math.statistics import nansum as nansum
from oarlock.ops.shape.slice import narrow as narrow
from oarlock.ops.math.logic import not_equal as _ne
from oarlock.ops.math.arithmetic import neg as neg
from oarlock.ops.math.arithmetic import neg as _neg_
from oarlock.ops.math.arithmetic import neg as _negative
from oarlock.ops.math.bits import nextafter as nextafter
from oarlock.ops.tensor.gradients import no_grad as no_grad
from oarlock.ops.math.searching import nonzero as nonzero
from oarlock.ops.linalg.norms import norm as norm
from oarlock.ops.random.sampling import normal as normal
from oarlock.ops.random.sampling import normal_ as normal_
from oarlock.ops.math.logic import not_equal as not_equal
from oarlock.ops.math.logic import not_equal as _not_equal_
from oarlock.ops.shape.queries import numel as numel
from oarlock.ops.tensor.creation import ones as ones
from oarlock.ops.tensor.creation import ones_like as ones_like
from oarlock.ops.linalg.matmul import outer as outer
from oarlock.ops.linalg.norms import pdist as pdist
from oarlock.ops.shape.transpose import permute as permute
from oarlock.ops.random.discrete import poisson as poisson
from oarlock.ops.math.complex_numbers import polar as polar
from oarlock.ops.math.special import polygamma as polygamma
from oarlock.ops.math.special import polygamma as _polygamma_
from oarlock.ops.math.arithmetic import positive as positive
from oarlock.ops.math.exponential import pow as pow
from oarlock.ops.math.exponential import pow as _pow_
from oarlock.ops.math.reductions import prod as prod
from oarlock.ops.index.scatter import put_along_axis as put_along_axis
from oarlock.ops.index.scatter import put_along_axis as _put_along_axis_
from oarlock.ops.math.statistics import quantile as quantile
from oarlock.ops.math.trigonometric import rad2deg as rad2deg
from oarlock.ops.random.generator import rand as rand
from oarlock.ops.random.sampling import rand_like as rand_like
from oarlock.ops.random.discrete import randint as randint
from oarlock.ops.random.discrete import randint_like as randint_like
from oarlock.ops.random.sampling import randn as randn
from oarlock.ops.random.sampling import randn_like as randn_like
from oarlock.ops.random.discrete import random_ as random_
from oarlock.ops.random.discrete import randperm as randperm
from oarlock.ops.tensor.constructors import range as range
from oarlock.ops.shape.queries import rank as rank
from oarlock.ops.shape.reshape import ravel as ravel
from oarlock.ops.tensor.casts import real as real
from oarlock.ops.math.exponential import reciprocal as reciprocal
from oarlock.ops.math.exponential import reciprocal as _reciprocal_
from oarlock.ops.math.statistics import reduce_as as reduce_as
from oarlock.ops.math.arithmetic import remainder as remainder
from oarlock.ops.math.arithmetic import remainder as _remainder_
from oarlock.ops.math.statistics import renorm as renorm
from oarlock.ops.math.statistics import renorm as _renorm_
from oarlock.ops.shape.repeat import repeat_interleave as repeat_interleave
from oarlock.ops.shape.reshape import reshape as reshape
from oarlock.ops.shape.reshape import reshape as _reshape_
from oarlock.ops.shape.flip import flip as _reverse
from oarlock.ops.shape.flip import roll as roll
from oarlock.ops.shape.flip import rot90 as rot90
from oarlock.ops.math.clipping import round as round
from oarlock.ops.math.clipping import round as _round_
from oarlock.ops.shape.concat import vstack as _row_stack
from oarlock.ops.math.exponential import rsqrt as rsqrt
from oarlock.ops.math.exponential import rsqrt as _rsqrt_
from paddle.framework.io import save as save
from oarlock.ops.math.clipping import scale as scale
from oarlock.ops.math.clipping import scale as _scale_
from oarlock.ops.index.scatter import scatter as scatter
from oarlock.ops.index.scatter import scatter as _scatter_
from oarlock.ops.index.scatter import scatter_add as scatter_add
from oarlock.ops.index.scatter import scatter_add as _scatter_add_
from oarlock.ops.index.select import scatter_nd as scatter_nd
from oarlock.ops.index.select import scatter_nd_add as scatter_nd_add
from oarlock.ops.index.select import scatter_reduce as scatter_reduce
from oarlock.ops.math.searching import searchsorted as searchsorted
from oarlock.ops.random.generator import seed as seed
from oarlock.ops.shape.slice import select_scatter as select_scatter
from oarlock.ops.random.generator import set_cuda_rng_state as set_cuda_rng_state
from paddle.device import set_default_device as set_default_device
from oarlock.core.dtypes import set_default_dtype as set_default_dtype
from paddle.device import set_device as set_device
from paddle._flags import set_flags as set_flags
from oarlock.ops.tensor.gradients import set_grad_enabled as set_grad_enabled
from oarlock.ops.tensor.printing import set_printoptions as set_printoptions
from oarlock.ops.random.generator import set_rng_state as set_rng_state
from oarlock.ops.math.arithmetic import sign as _sgn
from oarlock.ops.shape.queries import shape as shape
from oarlock.ops.index.select import shard_index as shard_index
from oarlock.ops.math.exponential import sigmoid as sigmoid
from oarlock.ops.math.exponential import sigmoid as _sigmoid_
from oarlock.ops.math.arithmetic import sign as sign
from oarlock.ops.math.bits import signbit as signbit
from oarlock.ops.math.trigonometric import sin as sin
from oarlock.ops.math.trigonometric import sin as _sin_
from oarlock.ops.math.trigonometric import sinc as sinc
from oarlock.ops.math.trigonometric import sinc as _sinc_
from oarlock.ops.math.trigonometric import sinh as sinh
from oarlock.ops.math.trigonometric import sinh as _sinh_
from oarlock.ops.shape.slice import slice as slice
from oarlock.ops.shape.slice import slice_scatter as slice_scatter
from oarlock.ops.nn.torch_softmax import softmax as softmax
from oarlock.ops.math.sorting import sort as sort
from oarlock.ops.shape.split import split as split
from oarlock.ops.math.exponential import sqrt as sqrt
from oarlock.ops.math.exponential import sqrt as _sqrt_
from oarlock.ops.math.exponential import square as square
from oarlock.ops.math.exponential import square as _square_
from oarlock.ops.shape.reshape import squeeze as squeeze
from oarlock.ops.shape.reshape import squeeze as _squeeze_
from oarlock.ops.shape.concat import stack as stack
from oarlock.ops.random.sampling import standard_gamma as standard_gamma
from oarlock.ops.random.sampling import standard_normal as standard_normal
from oarlock.ops.math.trigonometric import stanh as stanh
from oarlock.ops.math.statistics import std as std
from oarlock.ops.shape.slice import strided_slice as strided_slice
from oarlock.ops.math.arithmetic import subtract as _sub
from oarlock.ops.math.arithmetic import subtract as _sub_
from oarlock.ops.math.arithmetic import subtract as subtract
from oarlock.ops.math.arithmetic import subtract as _subtract_
from oarlock.ops.math.reductions import sum as sum
from paddle.hapi.model_summary import summary as summary
from oarlock.ops.shape.transpose import swapaxes as swapaxes
from oarlock.ops.shape.transpose import swapaxes as _swapdims
from oarlock.ops.shape.transpose import t as t
from oarlock.ops.shape.transpose import t as _t_
from oarlock.ops.index.select import take as take
from oarlock.ops.index.gather import take_along_axis as take_along_axis
from oarlock.ops.index.gather import take_along_axis as _take_along_dim
from oarlock.ops.math.trigonometric import tan as tan
from oarlock.ops.math.trigonometric import tan as _tan_
from oarlock.ops.math.trigonometric import tanh as tanh
from oarlock.ops.math.trigonometric import tanh as _tanh_
from oarlock.ops.shape.split import tensor_split as tensor_split
from oarlock.ops.linalg.einsum import tensordot as tensordot
from oarlock.ops.shape.repeat import tile as tile
from oarlock.ops.tensor.interop import to_dlpack as to_dlpack
from oarlock.ops.tensor.creation import to_tensor as to_tensor
from oarlock.ops.tensor.conversion import tolist as tolist
from oarlock.ops.random.categorical import top_p_sampling as top_p_sampling
from oarlock.ops.math.sorting import topk as topk
from oarlock.ops.linalg.matmul import trace as trace
from oarlock.ops.shape.transpose import transpose as transpose
from oarlock.ops.shape.transpose import transpose as _transpose_
from oarlock.ops.math.scans import trapezoid as trapezoid
from oarlock.ops.shape.diagonals import tril as tril
from oarlock.ops.shape.diagonals import tril as _tril_
from oarlock.ops.shape.diagonals import tril_indices as tril_indices
from oarlock.ops.shape.diagonals import triu as triu
from oarlock.ops.shape.diagonals import triu as _triu_
from oarlock.ops.shape.diagonals import triu_indices as triu_indices
from oarlock.ops.math.arithmetic import true_divide as true_divide
from oarlock.ops.math.arithmetic import trunc as trunc
from oarlock.ops.math.arithmetic import trunc as _trunc_
from oarlock.ops.shape.split import unbind as unbind
from oarlock.ops.shape.reshape import unflatten as unflatten
from oarlock.ops.shape.strided import unfold as unfold
from oarlock.ops.random.sampling import uniform as uniform
from oarlock.ops.random.sampling import uniform_ as uniform_
from oarlock.ops.math.unique import unique as unique
from oarlock.ops.math.unique import unique_consecutive as unique_consecutive
from oarlock.ops.shape.reshape import unsqueeze as unsqueeze
from oarlock.ops.shape.reshape import unsqueeze as _unsqueeze_
from oarlock.ops.shape.split import unstack as unstack
from paddle.compat.proxy import use_torch_proxy_guard as _use_compat_guard
from oarlock.ops.tensor.constructors import vander as vander
from oarlock.ops.math.statistics import var as var
from oarlock.ops.linalg.matmul import vecdot as vecdot
from oarlock.ops.shape.strided import view as view
from oarlock.ops.shape.strided import view_as as view_as
from oarlock.ops.math.complex_numbers import view_as_complex as view_as_complex
from oarlock.ops.math.complex_numbers import view_as_real as view_as_real
from oarlock.ops.shape.split import vsplit as vsplit
from oarlock.ops.shape.concat import vstack as vstack
from oarlock.ops.math.logic import where as where
from oarlock.ops.math.logic import where_ as where_
from oarlock.ops.tensor.creation import zeros as zeros
from oarlock.ops.tensor.creation import zeros_like as zeros_like
__version__: str
__git_commit__: str
BFloat16Tensor: Any
BoolTensor: Any
ByteTensor: Any
CUDAPinnedPlace: Any
CharTensor: Any
CustomPlace: Any
DoubleTensor: Any
FloatTensor: Any
HalfTensor: Any
IPUPlace: Any
IntTensor: Any
LongTensor: Any
ShortTensor: Any
XPUPinnedPlace: Any
XPUPlace: Any
abs_ = _abs_
acos_ = _acos_
acosh_ = _acosh_
add_ = _add_
addmm_ = _addmm_
amax = _amax
amin = _amin
asin_ = _asin_
asinh_ = _asinh_
atan_ = _atan_
atanh_ = _atanh_
baddbmm_ = _baddbmm_
bfloat16: dtype
bitwise_and_ = _bitwise_and_
bitwise_invert = _bitwise_invert
bitwise_invert_ = _bitwise_invert_
bitwise_not_ = _bitwise_not_
bitwise_or_ = _bitwise_or_
bitwise_xor_ = _bitwise_xor_
bool: dtype
broadcast_to = _broadcast_to
cast_ = _cast_
cat = _cat
cdouble: dtype
ceil_ = _ceil_
cfloat: dtype
clamp = _clamp
clamp_ = _clamp_
common_ops_import: Any
complex128: dtype
complex64: dtype
concatenate = _concatenate
copysign_ = _copysign_
cos_ = _cos_
cosh_ = _cosh_
digamma_ = _digamma_
div = _div
div_ = _div_
divide_ = _divide_
double: dtype
dtype = _dtype
e: Any
eq = _eq
equal_ = _equal_
erf_ = _erf_
erfinv_ = _erfinv_
exp_ = _exp_
expm1_ = _expm1_
flatten_ = _flatten_
float: dtype
float16: dtype
float32: dtype
float64: dtype
float8_e4m3fn: dtype
float8_e5m2: dtype
floor_ = _floor_
floor_divide_ = _floor_divide_
floor_mod = _floor_mod
floor_mod_ = _floor_mod_
frac_ = _frac_
gammainc_ = _gammainc_
gammaincc_ = _gammaincc_
gammaln = _gammaln
gammaln_ = _gammaln_
gcd_ = _gcd_
ge = _ge
ger = _ger
get_autocast_cpu_dtype = _get_autocast_cpu_dtype
get_autocast_gpu_dtype = _get_autocast_gpu_dtype
greater = _greater
greater_equal_ = _greater_equal_
greater_than_ = _greater_than_
gt = _gt
half: dtype
hypot_ = _hypot_
i0_ = _i0_
index_add_ = _index_add_
index_fill_ = _index_fill_
index_put_ = _index_put_
inf: Any
int: dtype
int16: dtype
int32: dtype
int64: dtype
int8: dtype
is_compiled_with_cinn = _is_compiled_with_cinn
is_compiled_with_ipu = _is_compiled_with_ipu
is_compiled_with_xpu = _is_compiled_with_xpu
lcm_ = _lcm_
ldexp_ = _ldexp_
le = _le
lerp_ = _lerp_
less = _less
less_ = _less_
less_equal_ = _less_equal_
less_than_ = _less_than_
lgamma_ = _lgamma_
log10_ = _log10_
log1p_ = _log1p_
log2_ = _log2_
log_ = _log_
logical_and_ = _logical_and_
logical_not_ = _logical_not_
logical_or_ = _logical_or_
logical_xor_ = _logical_xor_
logit_ = _logit_
long: dtype
lt = _lt
manual_seed = _manual_seed
masked_fill_ = _masked_fill_
masked_scatter_ = _masked_scatter_
mod = _mod
mod_ = _mod_
mul = _mul
mul_ = _mul_
multigammaln_ = _multigammaln_
multiply_ = _multiply_
nan: Any
nan_to_num_ = _nan_to_num_
ne = _ne
neg_ = _neg_
negative = _negative
newaxis: Any
not_equal_ = _not_equal_
pi: Any
polygamma_ = _polygamma_
pow_ = _pow_
put_along_axis_ = _put_along_axis_
reciprocal_ = _reciprocal_
remainder_ = _remainder_
renorm_ = _renorm_
reshape_ = _reshape_
reverse = _reverse
round_ = _round_
row_stack = _row_stack
rsqrt_ = _rsqrt_
scale_ = _scale_
scatter_ = _scatter_
scatter_add_ = _scatter_add_
sgn = _sgn
short: dtype
sigmoid_ = _sigmoid_
sin_ = _sin_
sinc_ = _sinc_
sinh_ = _sinh_
sqrt_ = _sqrt_
square_ = _square_
squeeze_ = _squeeze_
sub = _sub
sub_ = _sub_
subtract_ = _subtract_
swapdims = _swapdims
sysconfig: Any
t_ = _t_
take_along_dim = _take_along_dim
tan_ = _tan_
tanh_ = _tanh_
tensorrt: Any
transpose_ = _transpose_
tril_ = _tril_
triu_ = _triu_
trunc_ = _trunc_
uint16: dtype
uint32: dtype
uint64: dtype
uint8: dtype
unsqueeze_ = _unsqueeze_
use_compat_guard = _use_compat_guard
