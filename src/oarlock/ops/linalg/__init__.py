"""Linear algebra on LAPACK. Every op takes stacks of matrices; integers are read as float32.

Gradients are written with ops, so they have every order. For complex input they hold the slopes
along the real and the imaginary part.
"""

from oarlock.ops.linalg.determinants import *
from oarlock.ops.linalg.factors import *
from oarlock.ops.linalg.least_squares import *
from oarlock.ops.linalg.moments import *
from oarlock.ops.linalg.norms import *
from oarlock.ops.linalg.powers import *
from oarlock.ops.linalg.solving import *
from oarlock.ops.linalg.spectra import *
