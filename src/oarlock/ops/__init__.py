"""Every op, one file a family. Files call each other's public ops at run time, as `ops.add`."""

from oarlock.ops import framing, hooks, sparse
from oarlock.ops.arithmetic import *
from oarlock.ops.assignment import *
from oarlock.ops.attributes import *
from oarlock.ops.bits import *
from oarlock.ops.casts import *
from oarlock.ops.clipping import *
from oarlock.ops.complex_numbers import *
from oarlock.ops.constructors import *
from oarlock.ops.contractions import *
from oarlock.ops.conversion import *
from oarlock.ops.creation import *
from oarlock.ops.cutting import *
from oarlock.ops.devices import *
from oarlock.ops.diagonals import *
from oarlock.ops.distinct import *
from oarlock.ops.exchange import *
from oarlock.ops.exponential import *
from oarlock.ops.gathering import *
from oarlock.ops.gradients import *
from oarlock.ops.grids import *
from oarlock.ops.histograms import *
from oarlock.ops.indexing import *
from oarlock.ops.joining import *
from oarlock.ops.linalg import cdist, cholesky, dist, eigvalsh, inverse, norm, pdist
from oarlock.ops.logic import *
from oarlock.ops.printing import *
from oarlock.ops.products import *
from oarlock.ops.random import *
from oarlock.ops.rearranging import *
from oarlock.ops.reductions import *
from oarlock.ops.sampling import *
from oarlock.ops.scans import *
from oarlock.ops.scattering import *
from oarlock.ops.searching import *
from oarlock.ops.selecting import *
from oarlock.ops.shaping import *
from oarlock.ops.slicing import *
from oarlock.ops.sorting import *
from oarlock.ops.special import *
from oarlock.ops.statistics import *
from oarlock.ops.strided import *
from oarlock.ops.trigonometric import *
