"""Every op, one file a family. Files call each other's public ops at run time, as `ops.add`."""

from oarlock.ops import conversion
from oarlock.ops.arithmetic import *
from oarlock.ops.casts import *
from oarlock.ops.creation import *
from oarlock.ops.exponential import *
from oarlock.ops.gathering import *
from oarlock.ops.gradients import *
from oarlock.ops.grids import *
from oarlock.ops.joining import *
from oarlock.ops.logic import *
from oarlock.ops.products import *
from oarlock.ops.random import *
from oarlock.ops.reductions import *
from oarlock.ops.scattering import *
from oarlock.ops.shaping import *
from oarlock.ops.slicing import *
