"""Sparse tensors: positions in NumPy, and values in a dense tensor that carries the gradients.

COO and CSR share one representation, a column of coordinates for each stored element, so each op is
written once and gives its result the layout of its first operand.
"""

from oarlock.ops.sparse import arithmetic, creation, products, shaping
