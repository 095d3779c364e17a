"""Tuned kernels, one file a family. Each replaces the reference kernel of the op that it names."""

from oarlock.cuda.kernels import indexing, linalg, loops, products, random, reductions
from oarlock.cuda.kernels.selection import SELECTORS
