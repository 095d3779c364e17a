"""Every op, one file a family. Files call each other's public ops at run time, as `ops.add`."""

from oarlock.ops import former_paths, index, linalg, math, shape, sparse, tensor
from oarlock.ops.index.gather import *
from oarlock.ops.index.getitem import *
from oarlock.ops.index.scatter import *
from oarlock.ops.index.select import *
from oarlock.ops.linalg import determinants, least_squares, moments, powers  # for their methods
from oarlock.ops.linalg.einsum import *
from oarlock.ops.linalg.factors import cholesky
from oarlock.ops.linalg.matmul import *
from oarlock.ops.linalg.norms import cdist, dist, norm, pdist
from oarlock.ops.linalg.solving import inverse
from oarlock.ops.linalg.spectra import eigvalsh
from oarlock.ops.math import signal
from oarlock.ops.math.arithmetic import *
from oarlock.ops.math.bits import *
from oarlock.ops.math.clipping import *
from oarlock.ops.math.complex_numbers import *
from oarlock.ops.math.exponential import *
from oarlock.ops.math.histograms import *
from oarlock.ops.math.logic import *
from oarlock.ops.math.reductions import *
from oarlock.ops.math.scans import *
from oarlock.ops.math.searching import *
from oarlock.ops.math.sorting import *
from oarlock.ops.math.special import *
from oarlock.ops.math.statistics import *
from oarlock.ops.math.tapers import *
from oarlock.ops.math.trigonometric import *
from oarlock.ops.math.unique import *
from oarlock.ops.random.categorical import *
from oarlock.ops.random.discrete import *
from oarlock.ops.random.generator import *
from oarlock.ops.random.sampling import *
from oarlock.ops.shape.broadcast import *
from oarlock.ops.shape.concat import *
from oarlock.ops.shape.diagonals import *
from oarlock.ops.shape.flip import *
from oarlock.ops.shape.meshgrid import *
from oarlock.ops.shape.queries import is_empty, numel, rank
from oarlock.ops.shape.repeat import *
from oarlock.ops.shape.reshape import *
from oarlock.ops.shape.slice import *
from oarlock.ops.shape.split import *
from oarlock.ops.shape.strided import *
from oarlock.ops.shape.transpose import *
from oarlock.ops.tensor import counts, hooks, memory, public_casts, undocumented
from oarlock.ops.tensor.assignment import *
from oarlock.ops.tensor.attributes import *
from oarlock.ops.tensor.casts import *
from oarlock.ops.tensor.casts import cast, conj
from oarlock.ops.tensor.constructors import *
from oarlock.ops.tensor.conversion import *
from oarlock.ops.tensor.creation import *
from oarlock.ops.tensor.devices import *
from oarlock.ops.tensor.gradients import *
from oarlock.ops.tensor.interop import *
from oarlock.ops.tensor.printing import *
