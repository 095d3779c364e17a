"""Tuned kernels, one file a family. Each is attached to the op whose reference it replaces."""

from oarlock.cuda.kernels import indexing, linalg, products, random, reductions
