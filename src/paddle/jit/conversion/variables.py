"""Reading and setting what a block may change, around each time that it is traced."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Collection
from types import CellType
from typing import Any

from oarlock.compiler.control import UNSET, ControlFlowError, Named
from oarlock.core.tensor import Tensor
from oarlock.core.trees import is_container, tree_leaves
from oarlock.ops.tensor.array import TensorArray
from paddle.jit.conversion.jumps import RESULT
from paddle.jit.conversion.lists import Superseded, fits_array

Later = Callable[[], Any]
MUTABLE = (list, dict, OrderedDict)


def held(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return UNSET


def _cells(function: Any) -> dict[str, CellType]:
    names = ["return" if name == RESULT else name for name in function.__code__.co_freevars]
    return dict(zip(names, function.__closure__ or ()))


def _found(get: Later) -> Any:
    try:
        return get()
    except (NameError, AttributeError):
        return UNSET


def _contents(item: Any) -> list[Any]:
    return [*item, *item.values()] if isinstance(item, dict) else list(item)


def _reachable(cells: dict[str, CellType]) -> list[tuple[Any, Any, str]]:
    """The lists and dicts in these variables, at any depth, each with a copy and a name."""
    found: dict[int, Any] = {}
    waiting = [(held(cell), name) for name, cell in cells.items()]
    for item, text in waiting:
        if is_container(item) and id(item) not in found:
            found[id(item)] = item, item.copy() if type(item) in MUTABLE else None, text
            parts = item.items() if isinstance(item, dict) else enumerate(item)
            waiting += [(x, f"{text}[{key!r}]") for key, x in parts if is_container(x)]
    return [entry for entry in found.values() if entry[1] is not None]


def _tensor_ids(item: Any) -> list[int]:
    """Of a container's own tensors, and of those in its tuples."""
    values = list(item.values() if isinstance(item, dict) else item)
    leaves = tree_leaves(tuple(values), lambda x: isinstance(x, tuple))
    return [id(x) for x in leaves if isinstance(x, Tensor)]


def _refill(item: Any, contents: Any) -> None:
    item.clear()
    (item.update if isinstance(item, dict) else item.extend)(contents)


class Overlooked(Exception):
    """A block has replaced tensors in containers where its text does not show it, as by a call."""

    def __init__(self, ids: set[int]) -> None:
        self.ids = ids


class Variables:
    """What a block may change: variables that are read later, other ones, and attributes."""

    def __init__(
        self,
        kept: Later,
        rest: Later,
        grown: Later,
        read: Later,
        attributes: list[Any],
        watched: list[Any],
        *,
        in_loop: bool,
        ragged: bool,
        overlooked: Collection[int],
    ) -> None:
        self.cells = _cells(kept)
        self.scratch = [(cell, held(cell)) for cell in _cells(rest).values()]
        self.attributes = {text: (get(), name) for get, name, text in attributes}
        self.lists = []
        self.has_ragged = False  # whether a list could have been an array, but for its sizes
        for cell in _cells(grown).values():
            if fits_array(items := held(cell), ragged):
                cell.cell_contents = TensorArray(items)
                self.lists.append((cell, items))
            else:
                self.has_ragged |= fits_array(items, ragged=True)
        # A loop would make tensors of a container's numbers, so it only checks most containers.
        self.carried: dict[str, Any] = {}
        self.containers = []
        for get, text, is_stored_to in watched:
            if isinstance(item := _found(get), list | dict) and (is_stored_to or not in_loop):
                self.carried[f"{text}[...]"] = item
            elif isinstance(item, list | dict | set):
                self.containers.append((item, _contents(item), text))
        self.reachable = _reachable(_cells(read))
        self.carried |= {
            f"{t}[...]": item for item, _, t in self.reachable if id(item) in overlooked
        }
        known = {*map(id, self.carried.values())}
        self.containers = [c for c in self.containers if id(c[0]) not in known]
        self.unwatched = [entry for entry in self.reachable if id(entry[0]) not in known]

    def get(self) -> Named:
        if changed := {
            id(item)
            for item, before, _ in self.unwatched
            if len(item) == len(before) and _tensor_ids(item) != _tensor_ids(before)
        }:
            raise Overlooked(changed)
        for item, before, text in self.containers:
            if [*map(id, _contents(item))] != [*map(id, before)]:
                raise ControlFlowError(
                    f"the {type(item).__name__} `{text}` is changed under a condition or in a loop "
                    "that depends on a tensor. Only `append` of like tensors to a local "
                    "list can be converted. Use that or a tensor, or give the loop a fixed length."
                )
        values = Named({name: held(cell) for name, cell in self.cells.items()})
        for text, (owner, name) in self.attributes.items():
            values[text] = getattr(owner, name, UNSET)
        values.update({text: item.copy() for text, item in self.carried.items()})
        return values

    def set(self, values: Named) -> None:
        for text, item in self.carried.items():
            _refill(item, values[text])
        for cell, value in [*self.scratch, *((c, values[name]) for name, c in self.cells.items())]:
            cell.cell_contents = value
            if value is UNSET:
                del cell.cell_contents
        for text, (owner, name) in self.attributes.items():
            if values[text] is not getattr(owner, name, UNSET):
                delattr(owner, name) if values[text] is UNSET else setattr(
                    owner, name, values[text]
                )

    def finish(self, values: Named) -> None:
        """Set the values that hold after the block. A list that it left alone stays a list."""
        self.set(values)
        for cell, items in self.lists:
            if held(cell).writes == len(items):
                cell.cell_contents = items
            else:
                items.append(Superseded())

    def undo(self, before: Named) -> None:
        """Put back what was there, so that the block can be traced in another way."""
        for item, contents, _ in self.reachable:
            _refill(item, contents)
        self.set(before)
        for cell, items in self.lists:
            cell.cell_contents = items
