"""Masks of n:m sparsity for NumPy arrays. Sizes that are no multiple of m count as padded."""

from __future__ import annotations

import enum
import functools
import itertools
from typing import Any

import numpy as np

from oarlock.core.tensor import Array


class MaskAlgo(enum.Enum):
    """The ways to make a mask."""

    MASK_1D = "get_mask_1d"
    MASK_2D_GREEDY = "get_mask_2d_greedy"
    MASK_2D_BEST = "get_mask_2d_best"


class CheckMethod(enum.Enum):
    """The ways to check one."""

    CHECK_1D = "check_mask_1d"
    CHECK_2D = "check_mask_2d"

    @staticmethod
    def get_checking_method(mask_algo: MaskAlgo) -> CheckMethod:
        """The check that an algorithm's masks pass."""
        is_1d = MaskAlgo(mask_algo) is MaskAlgo.MASK_1D
        return CheckMethod.CHECK_1D if is_1d else CheckMethod.CHECK_2D


def calculate_density(x: Any) -> float:
    """Return the share of elements that are not zero."""
    array = np.asarray(x)
    return float(np.count_nonzero(array) / array.size)


def _blocks(mat: Any, n: int, height: int, width: int) -> Array:
    """The sizes of a matrix's elements, as [block row, block column, height, width]."""
    mat = np.abs(np.atleast_2d(mat))
    if mat.ndim != 2 or not 0 <= n <= width or width < 1:
        raise ValueError(f"expected a matrix and 0 <= n <= m, got {mat.shape}, {n} and {width}.")
    mat = np.pad(mat, [(0, -mat.shape[0] % height), (0, -mat.shape[1] % width)])
    return mat.reshape(len(mat) // height, height, -1, width).swapaxes(1, 2)


def _matrix(blocks: Array, like: Any) -> Array:
    rows, columns = np.atleast_2d(like).shape
    whole = blocks.swapaxes(1, 2).reshape(blocks.shape[0] * blocks.shape[2], -1)
    return whole[:rows, :columns].astype(np.asarray(like).dtype)


def get_mask_1d(mat: Array, n: int, m: int) -> Array:
    """Return the mask that zeroes the `n` smallest of every `m` along each row."""
    order = np.argsort(_blocks(mat, n, 1, m), kind="stable")
    return _matrix(np.argsort(order) >= n, mat)


def get_mask_2d_greedy(mat: Array, n: int, m: int) -> Array:
    """Return a mask that keeps at most `n` in each row and column of each block, largest first."""
    blocks = _blocks(mat, n, m, m)
    flat = blocks.reshape(-1, m * m)
    every, mask = np.arange(len(flat)), np.zeros((len(flat), m, m), bool)
    for at in np.argsort(flat, kind="stable").T[::-1]:
        row, column = np.divmod(at, m)
        fits = (mask[every, row].sum(1) < n) & (mask[every, :, column].sum(1) < n)
        mask[every, row, column] = fits
    return _matrix(mask.reshape(blocks.shape), mat)


@functools.cache
def _patterns(n: int, m: int) -> Array:
    """Every m x m mask with `n` ones in each row and column."""
    if m > 6:
        raise ValueError(f"blocks of {m} have too many patterns to try. Use mask_2d_greedy.")
    rows = [np.isin(range(m), kept) for kept in itertools.combinations(range(m), n)]
    found = [np.zeros((0, m), bool)]
    for _ in range(m):
        longer = (np.vstack([start, row]) for start in found for row in rows)
        found = [pattern for pattern in longer if pattern.sum(0).max() <= n]
    return np.stack(found)


def get_mask_2d_best(mat: Array, n: int, m: int) -> Array:
    """Return the mask with `n` in each row and column of each block that keeps the largest sum."""
    blocks, patterns = _blocks(mat, n, m, m), _patterns(n, m)
    best = [np.tensordot(row, patterns, ((1, 2), (1, 2))).argmax(-1) for row in blocks]
    return _matrix(patterns[np.stack(best)], mat)


def check_mask_1d(mat: Array, n: int, m: int) -> bool:
    """Whether every `m` along each row hold at least `n` zeros."""
    return bool((np.count_nonzero(_blocks(mat, n, 1, m), -1) <= m - n).all())


def check_mask_2d(mat: Array, n: int, m: int) -> bool:
    """Whether each row and column of each m x m block holds at least `n` zeros."""
    return check_mask_1d(mat, n, m) and check_mask_1d(np.atleast_2d(mat).T, n, m)


def _as_matrix(tensor: Any) -> Array:
    """Rows run along the last axis, or with four axes along the third: a filter's inputs."""
    tensor = np.asarray(tensor)
    if not 1 <= tensor.ndim <= 4:
        raise ValueError(f"expected from 1 to 4 axes, got shape {list(tensor.shape)}.")
    return tensor.swapaxes(2, 3) if tensor.ndim == 4 else tensor


def create_mask(
    tensor: Array, func_name: MaskAlgo = MaskAlgo.MASK_1D, n: int = 2, m: int = 4
) -> Array:
    """Return the mask of an array of up to four axes."""
    rows, make = _as_matrix(tensor), globals()[MaskAlgo(func_name).value]
    mask = make(rows.reshape(-1, rows.shape[-1]).astype(float), n, m)
    return _as_matrix(mask.reshape(rows.shape)).astype(rows.dtype)


def check_sparsity(
    tensor: Array, func_name: CheckMethod = CheckMethod.CHECK_1D, n: int = 2, m: int = 4
) -> bool:
    """Whether an array of up to four axes has the pattern that `create_mask` gives it."""
    rows, check = _as_matrix(tensor), globals()[CheckMethod(func_name).value]
    return bool(check(rows.reshape(-1, rows.shape[-1]).astype(float), n, m))
