"""Layers whose weights are split over the ranks of `mp_group`, by default `fleet`'s."""

from __future__ import annotations

import contextlib
from typing import Any

from oarlock.core.tensor import Tensor
from paddle import _paths
from paddle.autograd import PyLayer
from paddle.distributed.communication.group import Group
from paddle.distributed.fleet.base.topology import model_group
from paddle.distributed.fleet.layers.mpu import mp_ops
from paddle.distributed.fleet.layers.mpu.random import MODEL_PARALLEL_RNG, get_rng_state_tracker
from paddle.nn import Layer
from paddle.nn import functional as F


class MPScale(PyLayer):
    """Divides a bias that each rank adds by their number. Its gradient stays whole."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, mp_degree: int) -> Tensor:
        return x / mp_degree

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return grad


class _Split(Layer):
    """The attributes are those that subclasses written for Paddle read."""

    mp_async_allreduce = mp_skip_c_identity = mp_fused_linear_param_grad_add = False

    def __init__(self, mp_group: Group | None, name: str | None, weight_attr: Any = None) -> None:
        super().__init__(dtype=self._helper.get_default_dtype())
        self.model_parallel_group = group = model_group(mp_group)
        self.world_size, self.rank, self.is_mp = group.nranks, group.rank, group.nranks > 1
        self._name, self._weight_attr = name, weight_attr

    def _share(self, size: int, what: str) -> int:
        if size % self.world_size:
            raise AssertionError(
                f"{type(self).__name__}: {what} is {size}, which does not divide among "
                f"{self.world_size} ranks. Pad it, or change mp_degree."
            )
        return size // self.world_size

    def _part(self, shape: list[int], axis: int, is_bias: bool = False) -> Any:
        """This rank's part of a parameter, drawn from its own stream."""
        tracker = get_rng_state_tracker()
        apart = self.is_mp and MODEL_PARALLEL_RNG in tracker.states_
        with tracker.rng_state() if apart else contextlib.nullcontext():
            attr = None if is_bias else self._weight_attr
            part = self.create_parameter(shape, attr, self._dtype, is_bias)
        part.is_distributed = self.is_mp
        if self.is_mp:
            part.split_axis, part._cut = axis, (axis, self.rank, self.world_size)
        return part


class VocabParallelEmbedding(_Split):
    """An embedding of which each rank holds a run of the rows.

    Every rank gets the whole result.

    Args:
        num_embeddings: How many ids there are.
        embedding_dim: The size of each vector.
        weight_attr: A `ParamAttr` or an initializer for the weight.
        mp_group: The ranks that share the weight. By default they are `fleet`'s.

    >>> from paddle.distributed.fleet import meta_parallel
    >>> meta_parallel.VocabParallelEmbedding(100, 8)(paddle.to_tensor([3, 1])).shape
    paddle.Size([2, 8])
    """

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        weight_attr: Any = None,
        mp_group: Group | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(mp_group, name, weight_attr)
        self.num_embeddings = self.origin_num_embeddings = num_embeddings
        self._size = [self._share(num_embeddings, "num_embeddings"), embedding_dim]
        self.vocab_start_index = self.rank * self._size[0]
        self.weight = self._part(self._size, 0)

    def forward(self, x: Tensor) -> Tensor:
        if not self.is_mp:
            return F.embedding(x, self.weight)
        own = mp_ops._c_lookup_table(self.weight, x, self.vocab_start_index, self.num_embeddings)
        return mp_ops._mp_allreduce(own, group=self.model_parallel_group)


class ColumnParallelLinear(_Split):
    """A linear layer of which each rank computes some outputs. `gather_output` joins them.

    Each rank's weight is [in_features, out_features / ranks].

    Args:
        in_features: The size of the input's last axis.
        out_features: The size of the result's last axis.
        weight_attr: A `ParamAttr` or an initializer for the weight.
        has_bias: Whether it adds a bias.
        gather_output: Give every rank all the outputs.
        mp_group: The ranks that share the weight. By default they are `fleet`'s.

    >>> from paddle.distributed.fleet import meta_parallel
    >>> meta_parallel.ColumnParallelLinear(4, 8)(paddle.rand([2, 4])).shape
    paddle.Size([2, 8])
    """

    linear = staticmethod(F.linear)

    def __init__(
        self,
        in_features: int,
        out_features: int,
        weight_attr: Any = None,
        has_bias: bool | None = None,
        gather_output: bool = True,
        fuse_matmul_bias: bool = False,
        mp_group: Group | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(mp_group, name, weight_attr)
        self.in_features, self.out_features = in_features, out_features
        self.gather_output, self.fuse_matmul_bias = gather_output, fuse_matmul_bias
        self.output_size_per_partition = size = self._share(out_features, "out_features")
        self.weight = self._part([in_features, size], 1)
        self.bias = self._part([size], 0, is_bias=True) if has_bias else None

    def forward(self, x: Tensor) -> Tensor:
        group = self.model_parallel_group
        own = F.linear(mp_ops._c_identity(x, group), self.weight, self.bias)
        return mp_ops._c_concat(own, group) if self.gather_output else own


class RowParallelLinear(_Split):
    """A linear layer of which each rank takes some inputs: its own if `input_is_parallel`.

    Each rank's weight is [in_features / ranks, out_features], and the results are summed.

    Args:
        in_features: The size of the input's last axis.
        out_features: The size of the result's last axis.
        weight_attr: A `ParamAttr` or an initializer for the weight.
        has_bias: Whether it adds a bias.
        input_is_parallel: Whether the input is already this rank's part.
        mp_group: The ranks that share the weight. By default they are `fleet`'s.

    >>> from paddle.distributed.fleet import meta_parallel
    >>> meta_parallel.RowParallelLinear(8, 4)(paddle.rand([2, 8])).shape
    paddle.Size([2, 4])
    """

    linear = staticmethod(F.linear)

    def __init__(
        self,
        in_features: int,
        out_features: int,
        weight_attr: Any = None,
        has_bias: bool = True,
        input_is_parallel: bool = False,
        fuse_matmul_bias: bool = False,
        mp_group: Group | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(mp_group, name, weight_attr)
        self.in_features, self.out_features = in_features, out_features
        self.input_is_parallel, self.fuse_matmul_bias = input_is_parallel, fuse_matmul_bias
        self.input_size_per_partition = size = self._share(in_features, "in_features")
        self.weight = self._part([size, out_features], 0)
        self.bias = self.create_parameter([out_features], bool(has_bias), self._dtype, is_bias=True)

    def forward(self, x: Tensor) -> Tensor:
        if not self.is_mp:
            return F.linear(x, self.weight, self.bias)
        group = self.model_parallel_group
        own = x if self.input_is_parallel else mp_ops._c_split(x, group)
        total = mp_ops._mp_allreduce(F.linear(own, self.weight), group=group)
        return total if self.bias is None else total + self.bias


class ParallelCrossEntropy(_Split):
    """Each sample's cross entropy, with a last axis of 1, from each rank's run of the logits.

    The logits are [..., classes / ranks].

    Args:
        mp_group: The ranks that share the classes. By default they are `fleet`'s.
        ignore_index: A class number whose samples cost nothing.

    >>> from paddle.distributed.fleet import meta_parallel
    >>> meta_parallel.ParallelCrossEntropy()(paddle.rand([2, 10]), paddle.to_tensor([3, 1])).shape
    paddle.Size([2, 1])
    """

    def __init__(
        self, mp_group: Group | None = None, name: str | None = None, ignore_index: int = -100
    ) -> None:
        super().__init__(mp_group, name)
        self.name, self.ignore_index = name, ignore_index

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return mp_ops._c_softmax_with_cross_entropy(
            input, label, self.model_parallel_group, ignore_index=self.ignore_index
        )


_paths.complete(__name__)
