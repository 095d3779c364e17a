"""Recurrent cells, and the layers that run them over sequences."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock import ops
from oarlock.ops.define import DTypeLike, Tensor, check_choice, surely, violated
from oarlock.ops.nn.rnn import CELLS, Weights, rnn_layer, rnn_stack, rnn_step, running_steps
from oarlock.ops.shape.reshape import with_shape
from oarlock.ops.shape.transpose import swap_axes
from paddle.nn import functional as F
from paddle.nn.initializer import Constant, Uniform
from paddle.nn.layer.container import LayerList
from paddle.nn.layer.layers import Layer
from paddle.utils.layers_utils import flatten, is_sequence, map_structure, pack_sequence_as

WEIGHT_NAMES = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")


class _Shape:
    """Makes a shape one leaf of a nested structure."""

    def __init__(self, sizes: Sequence[Any]) -> None:
        self.sizes = sizes[1:] if sizes and surely(sizes[0] == -1) else sizes


def _shapes(nest: Any) -> Any:
    if isinstance(nest, dict):
        return {key: _shapes(item) for key, item in nest.items()}
    if not any(map(is_sequence, nest)):
        return _Shape(nest)
    items = map(_shapes, nest)
    return type(nest)(*items) if hasattr(nest, "_fields") else type(nest)(items)


class RNNCellBase(Layer):
    """A step: ``forward(inputs, states)`` returns the outputs and the new states.

    Subclass it to run a cell of your own in `RNN`.

    >>> class Total(paddle.nn.RNNCellBase):
    ...     def forward(self, x, state):
    ...         return x + state, x + state
    >>> paddle.nn.RNN(Total())(paddle.ones([1, 3, 1]), paddle.zeros([1, 1]))[0].tolist()
    [[[1.0], [2.0], [3.0]]]
    """

    def get_initial_states(
        self,
        batch_ref: Any,
        shape: Any = None,
        dtype: Any = None,
        init_value: float = 0.0,
        batch_dim_idx: int = 0,
    ) -> Any:
        """Return constant states, nested as `state_shape` is, for the batch of `batch_ref`."""
        like = flatten(batch_ref)[0]
        batch = like._shape[batch_dim_idx]
        shapes = _shapes(self.state_shape if shape is None else shape)
        try:
            types = flatten(self.state_dtype if dtype is None else dtype)
        except NotImplementedError:
            types = [self._helper.get_default_dtype()]
        leaves = flatten(shapes)
        pairs = zip(leaves, types * len(leaves) if len(types) == 1 else types, strict=True)
        states = [
            ops.full([batch, *leaf.sizes], init_value, own, device=like._place)
            for leaf, own in pairs
        ]
        return pack_sequence_as(shapes, states)

    @property
    def state_shape(self) -> Any:
        """The shape of each state, without the batch."""
        raise NotImplementedError(f"{type(self).__name__} does not define state_shape.")

    @property
    def state_dtype(self) -> Any:
        """The dtype of all states, or of each."""
        raise NotImplementedError(f"{type(self).__name__} does not define state_dtype.")


class _Cell(RNNCellBase):
    """A weight whose attribute is False is frozen at ones, and such a bias at zeros."""

    def __init__(
        self, mode: str, input_size: int, hidden_size: int, attrs: Sequence[Any], proj_size: int = 0
    ) -> None:
        super().__init__()
        if hidden_size <= 0:
            raise ValueError(f"hidden_size must be positive, got {hidden_size}.")
        if not 0 <= proj_size < hidden_size:
            raise ValueError(f"proj_size must be from 0 to {hidden_size - 1}, got {proj_size}.")
        self._mode, self.input_size, self.hidden_size = mode, input_size, hidden_size
        rows, bound = CELLS[mode].covered * hidden_size, hidden_size**-0.5
        shapes = [rows, input_size], [rows, proj_size or hidden_size], [rows], [rows]
        made = list(zip(WEIGHT_NAMES, shapes, attrs))
        if proj_size:
            made.append(("weight_ho", [hidden_size, proj_size], _unnamed(attrs[1])))
        for name, shape, attr in made:
            is_bias, frozen = len(shape) == 1, attr is False
            start = Constant(float(not is_bias)) if frozen else Uniform(-bound, bound)
            parameter = self.create_parameter(shape, None if frozen else attr, None, is_bias, start)
            parameter.stop_gradient |= frozen
            setattr(self, name, parameter)

    _gate_activation = staticmethod(ops.sigmoid)
    _activation = staticmethod(ops.tanh)

    def _weights(self) -> Weights:
        own = [getattr(self, name) for name in WEIGHT_NAMES]
        own[2:] = [ops.zeros(own[0]._shape[:1], own[0].dtype) if b is None else b for b in own[2:]]
        return Weights._make([*own, getattr(self, "weight_ho", None)])

    def forward(self, inputs: Tensor, states: Any = None) -> tuple[Tensor, Any]:
        states = self.get_initial_states(inputs) if states is None else states
        new = rnn_step(self._mode, inputs, flatten(states), self._weights())
        return new[0], _packed(new)

    @property
    def state_shape(self) -> Any:
        return (self.hidden_size,)

    @property
    def state_dtype(self) -> DTypeLike:
        return self.weight_hh.dtype

    def extra_repr(self) -> str:
        return f"{self.input_size}, {self.hidden_size}"


def _unnamed(attr: Any) -> Any:
    """What a second parameter can share of an attribute."""
    return None if isinstance(attr, str) or getattr(attr, "name", None) else attr or None


def _packed(states: Sequence[Tensor]) -> Any:
    return states[0] if len(states) == 1 else tuple(states)


class SimpleRNNCell(_Cell):
    """Elman's cell: the "tanh" or "relu" of affine maps of the input and the state.

    It takes one step's [batch, input_size], and optionally the state. It returns the output,
    [batch, hidden_size], and the new state.

    Args:
        input_size: The size of each step's input.
        hidden_size: The size of the state.
        activation: "tanh" or "relu".

    >>> output, state = paddle.nn.SimpleRNNCell(4, 8)(paddle.rand([3, 4]))
    >>> output.shape
    paddle.Size([3, 8])
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        activation: str = "tanh",
        weight_ih_attr: Any = None,
        weight_hh_attr: Any = None,
        bias_ih_attr: Any = None,
        bias_hh_attr: Any = None,
        name: str | None = None,
    ) -> None:
        check_choice("activation", activation, ("tanh", "relu"))
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        super().__init__(f"RNN_{activation.upper()}", input_size, hidden_size, attrs)
        self.activation = activation

    @property
    def _activation_fn(self) -> Any:
        return getattr(F, self.activation)


class LSTMCell(_Cell):
    """Long short-term memory, with states (h, c). Its gates: input, forget, cell and output.

    It takes one step's [batch, input_size], and optionally the states. It returns the output,
    [batch, hidden_size], and the new states.

    Args:
        input_size: The size of each step's input.
        hidden_size: The size of the state.
        proj_size: If not 0, the smaller size to which the output and h are projected.

    >>> output, (h, c) = paddle.nn.LSTMCell(4, 8)(paddle.rand([3, 4]))
    >>> output.shape
    paddle.Size([3, 8])
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        weight_ih_attr: Any = None,
        weight_hh_attr: Any = None,
        bias_ih_attr: Any = None,
        bias_hh_attr: Any = None,
        proj_size: int = 0,
        name: str | None = None,
    ) -> None:
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        super().__init__("LSTM", input_size, hidden_size, attrs, proj_size)
        self.proj_size = proj_size

    @property
    def state_shape(self) -> Any:
        return (self.proj_size or self.hidden_size,), (self.hidden_size,)


class GRUCell(_Cell):
    """The gated recurrent unit. Its gates: reset, update and candidate.

    It takes one step's [batch, input_size], and optionally the state. It returns the output,
    [batch, hidden_size], and the new state.

    Args:
        input_size: The size of each step's input.
        hidden_size: The size of the state.

    >>> output, state = paddle.nn.GRUCell(4, 8)(paddle.rand([3, 4]))
    >>> output.shape
    paddle.Size([3, 8])
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        weight_ih_attr: Any = None,
        weight_hh_attr: Any = None,
        bias_ih_attr: Any = None,
        bias_hh_attr: Any = None,
        name: str | None = None,
    ) -> None:
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        super().__init__("GRU", input_size, hidden_size, attrs)


def _swapped(x: Tensor) -> Tensor:
    """Between batch first and time first."""
    if x.ndim < 2:
        raise ValueError(f"a sequence needs a batch and a time axis, got shape {list(x._shape)}.")
    return ops.clone(swap_axes(x, 0, 1))


def _run(
    cell: Any, inputs: Any, states: Any, lengths: Any, reverse: bool, time_major: bool, kwargs: Any
) -> tuple[Any, Any]:
    axis = 0 if time_major else 1
    if states is None:
        states = cell.get_initial_states(batch_ref=inputs, batch_dim_idx=1 - axis)
    plain = type(cell) in (SimpleRNNCell, LSTMCell, GRUCell) and lengths is None and not kwargs
    if plain and not (cell._forward_pre_hooks or cell._forward_post_hooks):
        x = inputs if time_major else _swapped(inputs)
        y, final = rnn_layer(cell._mode, x, flatten(states), cell._weights(), reverse)
        return y if time_major else _swapped(y), _packed(final)
    shape = flatten(inputs)[0]._shape
    if violated(shape[axis] == 0):
        raise ValueError(f"expected at least one step, got shape {list(shape)}.")
    steps: list[Any] = list(zip(*[ops.unbind(x, axis) for x in flatten(inputs)], strict=True))
    if lengths is not None:
        running = ops.unbind(running_steps(lengths, len(steps), shape[1 - axis]))
    for t in reversed(range(len(steps))) if reverse else range(len(steps)):
        steps[t], new = cell(pack_sequence_as(inputs, steps[t]), states, **kwargs)
        states = new if lengths is None else choose_rows(running[t], new, states)
    return map_structure(lambda *xs: ops.stack(list(xs), axis), *steps), states


def choose_rows(condition: Tensor, chosen: Any, other: Any) -> Any:
    """`where` on nested tensors, by a condition on their leading axes."""

    def choose(a: Tensor, b: Tensor) -> Tensor:
        shape = (*condition._shape, *[1] * a.ndim)[: a.ndim]
        return ops.where(with_shape(condition, shape), a, b)

    return map_structure(choose, chosen, other)


class RNN(Layer):
    """Runs a cell over [batch, time, ...]. Past a sequence's length, its states are kept.

    It returns every step's output, and the final states.

    Args:
        cell: Such as an `LSTMCell`.
        is_reverse: Run from the last step to the first.
        time_major: Whether time is the first axis, and the batch the second.

    >>> outputs, state = paddle.nn.RNN(paddle.nn.GRUCell(4, 8))(paddle.rand([3, 10, 4]))
    >>> outputs.shape, state.shape
    (paddle.Size([3, 10, 8]), paddle.Size([3, 8]))
    """

    def __init__(self, cell: Any, is_reverse: bool = False, time_major: bool = False) -> None:
        super().__init__()
        self.cell, self.is_reverse, self.time_major = cell, is_reverse, time_major

    def forward(
        self,
        inputs: Any,
        initial_states: Any = None,
        sequence_length: Tensor | None = None,
        **kwargs: Any,
    ) -> tuple[Any, Any]:
        options = bool(self.is_reverse), self.time_major, kwargs
        return _run(self.cell, inputs, initial_states, sequence_length, *options)


class BiRNN(Layer):
    """Runs one cell forwards and one backwards, and joins their outputs on the last axis.

    It takes [batch, time, features], and returns the outputs and both cells' final states.

    Args:
        cell_fw: The cell that runs forwards.
        cell_bw: The cell that runs backwards.
        time_major: Whether time is the first axis, and the batch the second.

    >>> layer = paddle.nn.BiRNN(paddle.nn.GRUCell(4, 8), paddle.nn.GRUCell(4, 8))
    >>> layer(paddle.rand([3, 10, 4]))[0].shape
    paddle.Size([3, 10, 16])
    """

    def __init__(self, cell_fw: Any, cell_bw: Any, time_major: bool = False) -> None:
        super().__init__()
        sizes = [getattr(cell, "input_size", None) for cell in (cell_fw, cell_bw)]
        if sizes[0] != sizes[1]:
            raise ValueError(f"the two cells must have one input size, got {sizes}.")
        self.cell_fw, self.cell_bw, self.time_major = cell_fw, cell_bw, time_major

    def forward(
        self,
        inputs: Any,
        initial_states: Any = None,
        sequence_length: Tensor | None = None,
        **kwargs: Any,
    ) -> tuple[Any, Any]:
        starts = (None, None) if initial_states is None else initial_states
        if len(starts) != 2:
            raise ValueError(f"expected initial states for 2 cells, got {len(starts)}.")
        (ahead, first), (back, second) = (
            _run(cell, inputs, start, sequence_length, reverse, self.time_major, kwargs)
            for cell, start, reverse in zip((self.cell_fw, self.cell_bw), starts, (False, True))
        )
        return map_structure(lambda a, b: ops.concat([a, b], -1), ahead, back), (first, second)


class RNNBase(LayerList):
    """Layers of cells. A state is [layers * directions, batch, size]; padded steps give zeros.

    Each weight has two keys in the state dict: ``weight_ih_l0`` and ``0.cell.weight_ih``.
    """

    could_use_cudnn = True  # a hint, which programs clear to choose Paddle's slower path

    def __init__(
        self,
        mode: str,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        weight_ih_attr: Any = None,
        weight_hh_attr: Any = None,
        bias_ih_attr: Any = None,
        bias_hh_attr: Any = None,
        proj_size: int = 0,
    ) -> None:
        super().__init__()
        check_choice("mode", mode, CELLS)
        check_choice("direction", direction, ("forward", "bidirect", "bidirectional"))
        if num_layers < 1:
            raise ValueError(f"num_layers must be positive, got {num_layers}.")
        self.mode, self.input_size, self.hidden_size = mode, input_size, hidden_size
        self.num_layers, self.time_major, self.dropout = num_layers, time_major, dropout
        self.num_directions = 1 if direction == "forward" else 2
        self.state_components, self.proj_size = CELLS[mode].states, proj_size
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr

        def new_cell(size: int) -> _Cell:
            if mode == "LSTM":
                return LSTMCell(size, hidden_size, *attrs, proj_size)
            if mode == "GRU":
                return GRUCell(size, hidden_size, *attrs)
            return SimpleRNNCell(size, hidden_size, mode.removeprefix("RNN_").lower(), *attrs)

        for at in range(num_layers):
            size = self.num_directions * (proj_size or hidden_size) if at else input_size
            cells = [new_cell(size) for _ in range(self.num_directions)]
            one, other = cells[0], cells[-1]
            self.append(
                RNN(one, False, time_major) if one is other else BiRNN(one, other, time_major)
            )
            for cell, suffix in zip(cells, ("", "_reverse")):
                for name, attr in zip(WEIGHT_NAMES, attrs):
                    if attr is not False:
                        setattr(self, f"{name}_l{at}{suffix}", getattr(cell, name))

    @property
    def _all_weights(self) -> list[Any]:
        """The matrices of all cells, and then their biases."""
        return sorted(self.parameters(), key=lambda weight: weight.ndim == 1)

    def flatten_parameters(self) -> None:
        """A hint, with no effect: the weights need no particular layout."""

    def forward(
        self, inputs: Tensor, initial_states: Any = None, sequence_length: Tensor | None = None
    ) -> tuple[Tensor, Any]:
        x = inputs if self.time_major else _swapped(inputs)
        cells = [cell for layer in self for cell in layer.children()]
        if initial_states is None:
            firsts = flatten(cells[0].get_initial_states(x, batch_dim_idx=1))
            initial_states = [ops.expand(part, [len(cells), *part._shape]) for part in firsts]
        given = flatten(initial_states)
        if any(part.ndim != 3 or violated(part._shape[0] != len(cells)) for part in given):
            shapes = [list(part._shape) for part in given]
            raise ValueError(f"initial states must be [{len(cells)}, batch, size], got {shapes}.")
        weights = [cell._weights() for cell in cells]
        both_ways, rate = self.num_directions == 2, self.dropout * self.training
        x, states = rnn_stack(self.mode, x, given, weights, sequence_length, both_ways, rate)
        return x if self.time_major else _swapped(x), _packed(states)

    def extra_repr(self) -> str:
        usual = {"num_layers": 1, "time_major": False, "dropout": 0}
        changed = [f", {k}={getattr(self, k)}" for k, v in usual.items() if getattr(self, k) != v]
        return f"{self.input_size}, {self.hidden_size}{''.join(changed)}"


class SimpleRNN(RNNBase):
    """Layers of `SimpleRNNCell`.

    It takes [batch, time, input_size], and optionally the initial states and `sequence_length`. It
    returns the outputs, [batch, time, directions * hidden_size], and the final state,
    [layers * directions, batch, hidden_size].

    Args:
        input_size: The size of each step's input.
        hidden_size: The size of the state.
        num_layers: How many layers are stacked.
        direction: "forward", or "bidirect", which doubles the size of the outputs.
        time_major: Whether time is the first axis, and the batch the second.
        dropout: The chance of dropout between layers.
        activation: "tanh" or "relu".

    >>> outputs, state = paddle.nn.SimpleRNN(4, 8, num_layers=2)(paddle.rand([3, 10, 4]))
    >>> outputs.shape, state.shape
    (paddle.Size([3, 10, 8]), paddle.Size([2, 3, 8]))
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        activation: str = "tanh",
        weight_ih_attr: Any = None,
        weight_hh_attr: Any = None,
        bias_ih_attr: Any = None,
        bias_hh_attr: Any = None,
        name: str | None = None,
    ) -> None:
        layout = input_size, hidden_size, num_layers, direction, time_major, dropout
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        check_choice("activation", activation, ("tanh", "relu"))
        super().__init__(f"RNN_{activation.upper()}", *layout, *attrs)
        self.activation = activation


class LSTM(RNNBase):
    """Layers of `LSTMCell`.

    It takes [batch, time, input_size], and optionally the initial states and `sequence_length`. It
    returns the outputs, [batch, time, directions * hidden_size], and the final states (h, c), each
    [layers * directions, batch, hidden_size].

    Args:
        input_size: The size of each step's input.
        hidden_size: The size of the state.
        num_layers: How many layers are stacked.
        direction: "forward", or "bidirect", which doubles the size of the outputs.
        time_major: Whether time is the first axis, and the batch the second.
        dropout: The chance of dropout between layers.
        proj_size: If not 0, the smaller size to which the output and h are projected.

    >>> y, (h, c) = paddle.nn.LSTM(3, 4, num_layers=2)(paddle.ones([5, 6, 3]))
    >>> y.shape, h.shape
    (paddle.Size([5, 6, 4]), paddle.Size([2, 5, 4]))
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        weight_ih_attr: Any = None,
        weight_hh_attr: Any = None,
        bias_ih_attr: Any = None,
        bias_hh_attr: Any = None,
        proj_size: int = 0,
        name: str | None = None,
    ) -> None:
        layout = input_size, hidden_size, num_layers, direction, time_major, dropout
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        super().__init__("LSTM", *layout, *attrs, proj_size)


class GRU(RNNBase):
    """Layers of `GRUCell`.

    It takes [batch, time, input_size], and optionally the initial states and `sequence_length`. It
    returns the outputs, [batch, time, directions * hidden_size], and the final state,
    [layers * directions, batch, hidden_size].

    Args:
        input_size: The size of each step's input.
        hidden_size: The size of the state.
        num_layers: How many layers are stacked.
        direction: "forward", or "bidirect", which doubles the size of the outputs.
        time_major: Whether time is the first axis, and the batch the second.
        dropout: The chance of dropout between layers.

    >>> outputs, state = paddle.nn.GRU(4, 8, num_layers=2)(paddle.rand([3, 10, 4]))
    >>> outputs.shape, state.shape
    (paddle.Size([3, 10, 8]), paddle.Size([2, 3, 8]))
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        weight_ih_attr: Any = None,
        weight_hh_attr: Any = None,
        bias_ih_attr: Any = None,
        bias_hh_attr: Any = None,
        name: str | None = None,
    ) -> None:
        layout = input_size, hidden_size, num_layers, direction, time_major, dropout
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        super().__init__("GRU", *layout, *attrs)
