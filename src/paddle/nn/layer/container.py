"""Layers that hold other layers or parameters, as a list or a dict does."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

from paddle.nn.layer.layers import Layer
from paddle.nn.layer.options import accepting
from paddle.nn.parameter import Parameter


def _position(index: Any, length: int) -> int:
    if not -length <= operator.index(index) < length:
        raise IndexError(f"index {index} is out of range for {length} items.")
    return operator.index(index) % length


def _pairs(entries: Any) -> Iterable[tuple[str, Any]]:
    if isinstance(entries, Mapping | LayerDict | ParameterDict):
        return [(key, entries[key]) for key in entries]
    return entries


class _Layers(Layer):
    """What a `Sequential` and a `LayerList` share."""

    def __len__(self) -> int:
        return len(self._sub_layers)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._sub_layers.values())

    def _key(self, index: Any) -> str:
        if isinstance(index, str):
            return index
        return list(self._sub_layers)[_position(index, len(self))]

    def __setitem__(self, index: int | str, layer: Layer) -> None:
        self.add_sublayer(self._key(index), layer)

    def _renumber(self, entries: list[tuple[str, Any]]) -> None:
        """Names other than numbers stay, because they are keys of checkpoints."""
        self._sub_layers.clear()
        for number, (name, layer) in enumerate(entries):
            self.add_sublayer(str(number) if str(name).isdecimal() else name, layer)

    @accepting(module="sublayer")
    def append(self, sublayer: Layer) -> Self:
        """Add a layer at the end."""
        number = len(self)
        while str(number) in self._sub_layers:
            number += 1
        self.add_sublayer(str(number), sublayer)
        return self

    @accepting(modules="sublayers")
    def extend(self, sublayers: Iterable[Layer]) -> Self:
        """Add layers at the end."""
        for layer in list(sublayers):
            self.append(layer)
        return self

    @accepting(module="sublayer")
    def insert(self, index: int, sublayer: Layer) -> Self:
        """Add a layer before `index`, and number all of them again."""
        if not isinstance(sublayer, Layer | None):
            raise TypeError(f"insert: expected a Layer, got {type(sublayer).__name__}.")
        entries = list(self._sub_layers.items())
        index = index if index == len(self) else _position(index, len(self))
        entries.insert(index, (str(index), sublayer))
        self._renumber(entries)
        return self


class Sequential(_Layers):
    """Runs layers one after another. Give layers, (name, layer) pairs, or a dict of them.

    >>> model = paddle.nn.Sequential(paddle.nn.Linear(4, 8), paddle.nn.ReLU())
    >>> model(paddle.rand([5, 4])).shape, len(model)
    (paddle.Size([5, 8]), 2)
    """

    def __init__(self, *layers: Any) -> None:
        super().__init__()
        if len(layers) == 1 and isinstance(layers[0], Mapping):
            layers = tuple(layers[0].items())
        for number, entry in enumerate(layers):
            self.add_sublayer(*(entry if isinstance(entry, list | tuple) else (str(number), entry)))

    def __getitem__(self, name: int | str | slice) -> Any:
        if isinstance(name, slice):
            return Sequential(*list(self)[name])
        return self._sub_layers[self._key(name)]

    def __delitem__(self, name: int | str) -> None:
        del self._sub_layers[self._key(name)]

    def forward(self, input: Any) -> Any:
        for layer in self._sub_layers.values():
            input = layer(input)
        return input


class LayerList(_Layers):
    """A list of layers whose parameters its owner finds.

    It has no `forward`: loop over it in your own.

    >>> blocks = paddle.nn.LayerList([paddle.nn.Linear(2, 2) for _ in range(2)])
    >>> list(blocks.state_dict())
    ['0.weight', '0.bias', '1.weight', '1.bias']
    """

    @accepting(modules="sublayers")
    def __init__(self, sublayers: Iterable[Layer] | None = None) -> None:
        super().__init__()
        for number, layer in enumerate(() if sublayers is None else sublayers):
            self.add_sublayer(str(number), layer)

    def __getitem__(self, idx: int | slice) -> Any:
        if isinstance(idx, slice):
            return LayerList(list(self)[idx])
        return self._sub_layers[self._key(idx)]

    def __delitem__(self, idx: int | slice) -> None:
        entries = list(self._sub_layers.items())
        del entries[idx]
        self._renumber(entries)

    def __iadd__(self, modules: Iterable[Layer]) -> Self:
        return self.extend(modules)

    def __add__(self, other: Iterable[Layer]) -> LayerList:
        return LayerList([*self, *other])

    def pop(self, key: int | slice) -> Any:
        """Take out and return the layer at a position."""
        layer = self[key]
        del self[key]
        return layer

    def _get_abs_idx(self, idx: int) -> int:
        return _position(idx, len(self))

    def _get_abs_string_index(self, idx: int) -> str:
        return str(_position(idx, len(self)))


class LayerDict(Layer):
    """An ordered dict of layers whose parameters its owner finds.

    >>> heads = paddle.nn.LayerDict({"box": paddle.nn.Linear(8, 4)})
    >>> list(heads.state_dict())
    ['box.weight', 'box.bias']
    """

    @accepting(modules="sublayers")
    def __init__(self, sublayers: Any = None) -> None:
        super().__init__()
        self.update(() if sublayers is None else sublayers)

    def __getitem__(self, key: str) -> Any:
        return self._sub_layers[key]

    def __setitem__(self, key: str, sublayer: Layer) -> None:
        self.add_sublayer(key, sublayer)

    def __delitem__(self, key: str) -> None:
        del self._sub_layers[key]

    def __len__(self) -> int:
        return len(self._sub_layers)

    def __iter__(self) -> Iterator[str]:
        return iter(self._sub_layers)

    def __contains__(self, key: str) -> bool:
        return key in self._sub_layers

    def clear(self) -> None:
        self._sub_layers.clear()

    def pop(self, key: str) -> Any:
        return self._sub_layers.pop(key)

    def keys(self) -> Iterable[str]:
        return self._sub_layers.keys()

    def items(self) -> Iterable[tuple[str, Any]]:
        return self._sub_layers.items()

    def values(self) -> Iterable[Any]:
        return self._sub_layers.values()

    @accepting(modules="sublayers")
    def update(self, sublayers: Any) -> None:
        """Add or replace layers, from a dict or from (key, layer) pairs."""
        for key, layer in _pairs(sublayers):
            self.add_sublayer(key, layer)


class ParameterList(Layer):
    """A list of parameters that its owner finds.

    >>> scales = paddle.nn.ParameterList([paddle.nn.Parameter(paddle.ones([2]))])
    >>> list(scales.state_dict())
    ['0']
    """

    def __init__(self, parameters: Iterable[Parameter] | None = None) -> None:
        super().__init__()
        for parameter in () if parameters is None else parameters:
            self.append(parameter)

    def __getitem__(self, idx: int) -> Parameter:
        return self._parameters[str(_position(idx, len(self)))]

    def __setitem__(self, idx: int, param: Parameter) -> None:
        self.add_parameter(str(_position(idx, len(self))), param)

    def __len__(self) -> int:
        return len(self._parameters)

    def __iter__(self) -> Iterator[Parameter]:
        return iter(self._parameters.values())

    def append(self, parameter: Parameter) -> Self:
        """Add a parameter at the end."""
        self.add_parameter(str(len(self)), parameter)
        return self


class ParameterDict(Layer):
    """An ordered dict of parameters that its owner finds.

    >>> own = paddle.nn.ParameterDict({"gain": paddle.nn.Parameter(paddle.ones([2]))})
    >>> list(own.state_dict())
    ['gain']
    """

    def __init__(self, parameters: Any = None) -> None:
        super().__init__()
        self.update(() if parameters is None else parameters)

    def __getitem__(self, key: str) -> Parameter:
        return self._parameters[key]

    def __setitem__(self, key: str, param: Parameter) -> None:
        self.add_parameter(key, param)

    def __len__(self) -> int:
        return len(self._parameters)

    def __iter__(self) -> Iterator[str]:
        return iter(self._parameters)

    def update(self, parameters: Any) -> None:
        """Add or replace parameters, from a dict or from (key, parameter) pairs."""
        for key, parameter in _pairs(parameters):
            self.add_parameter(key, parameter)
