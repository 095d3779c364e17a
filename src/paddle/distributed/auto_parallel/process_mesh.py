"""Ranks arranged in an array with named axes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.core.tensor import Array
from paddle.distributed.communication.group import get_rank


class ProcessMesh:
    """An array of distinct ranks, given whole or as `shape` and `process_ids`.

    >>> mesh = paddle.distributed.ProcessMesh([[0, 1, 2], [3, 4, 5]], ["dp", "mp"])
    >>> mesh.get_dim_size("mp"), mesh[1].process_ids
    (3, [3, 4, 5])
    """

    def __init__(
        self,
        mesh: Any = None,
        dim_names: Sequence[str] | None = None,
        shape: Sequence[int] | None = None,
        process_ids: Any = None,
    ) -> None:
        if mesh is None:
            if shape is None or process_ids is None:
                raise AssertionError("ProcessMesh: give a mesh, or both shape and process_ids.")
            mesh = np.reshape(process_ids, shape)
        self.mesh: Array = np.array(mesh)
        self.shape: list[int] = list(self.mesh.shape)
        self.process_ids: list[int] = self.mesh.ravel().tolist()
        self.ndim, self.size = self.mesh.ndim, self.mesh.size
        self.dim_names = list(dim_names or (f"d{axis}" for axis in range(self.ndim)))
        ranks = self.process_ids
        if self.mesh.dtype.kind not in "iu" or len(set(ranks)) < self.size or min(ranks) < 0:
            raise AssertionError(f"ProcessMesh: expected distinct ranks from 0, got {ranks}.")
        if not len(set(self.dim_names)) == len(self.dim_names) == self.ndim:
            raise AssertionError(
                f"ProcessMesh: shape {self.shape} needs {self.ndim} distinct dim_names, got "
                f"{self.dim_names}."
            )

    def _axis(self, dim: str | int) -> int:
        if isinstance(dim, str) and dim not in self.dim_names:
            raise AssertionError(f"the mesh has no axis {dim!r}, only {self.dim_names}.")
        return self.dim_names.index(dim) if isinstance(dim, str) else dim

    def contains(self, process_id: int) -> bool:
        return process_id in self.process_ids

    def get_dim_size(self, dim: str | int) -> int:
        return self.shape[self._axis(dim)]

    def get_rank_by_dim_and_process_id(self, dim: str | int, process_id: int) -> int:
        """A rank's position along an axis, or -1."""
        found = np.argwhere(self.mesh == process_id)
        return int(found[0, self._axis(dim)]) if len(found) else -1

    def get_mesh_with_dim(self, dim_name: str, index: Any = None) -> ProcessMesh:
        """The mesh with that axis first, and then indexed by `index`."""
        names = [dim_name, *(name for name in self.dim_names if name != dim_name)]
        moved = ProcessMesh(np.moveaxis(self.mesh, self._axis(dim_name), 0), names)
        return moved if index is None else moved[index]

    def get_submesh_with_dim(self, dim_name: str) -> ProcessMesh | None:
        """The line of ranks along that axis which holds this process, if there is one."""
        size = self.get_dim_size(dim_name)
        lines = np.moveaxis(self.mesh, self._axis(dim_name), -1).reshape(-1, size)
        return next((ProcessMesh(line, [dim_name]) for line in lines if get_rank() in line), None)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, str):
            return self.get_submesh_with_dim(index)
        parts = index if isinstance(index, tuple) else (index,)
        dropped = [name for name, at in zip(self.dim_names, parts) if not isinstance(at, slice)]
        names = [name for name in self.dim_names if name not in dropped]
        return ProcessMesh(np.atleast_1d(self.mesh[index]), names)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ProcessMesh) and np.array_equal(self.mesh, other.mesh)

    def __hash__(self) -> int:
        return hash((*self.shape, *self.process_ids))

    def __repr__(self) -> str:
        return f"shape {self.shape}, process_ids {self.process_ids}, dim_names {self.dim_names}"


_mesh: ProcessMesh | None = None


def set_mesh(mesh: ProcessMesh | None) -> None:
    """Keep a mesh for `get_mesh`."""
    global _mesh
    _mesh = mesh


def get_mesh() -> ProcessMesh | None:
    """The mesh that was last set, if any."""
    return _mesh


def create_mesh(mesh_dims: Sequence[tuple[str, int]]) -> ProcessMesh:
    """Set and return a mesh of consecutive ranks, from each axis's name and size."""
    names, shape = zip(*mesh_dims)
    set_mesh(mesh := ProcessMesh(np.arange(np.prod(shape)).reshape(shape), names))
    return mesh
