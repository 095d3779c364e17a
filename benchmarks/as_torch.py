"""Makes `import paddle` give PyTorch, as far as the rows of the op table need it.

Most functions are found by name. A row that this mistranslates gives another result or an error,
and then has no peer.
"""

import functools
import sys
import types
from typing import Any

import torch
import torch.nn.functional as F

KEYWORDS = {"axis": "dim", "return_mask": "return_indices"}


def in_format(function: Any) -> Any:
    def call(x: Any, *args: Any, data_format: str = "NC", **options: Any) -> Any:
        if data_format[1] == "C":
            return function(x, *args, **options)
        return function(x.movedim(-1, 1), *args, **options).movedim(1, -1)

    return call


def conv(rank: int) -> Any:
    def call(x: Any, weight: Any, bias: Any, stride: Any = 1, padding: Any = 0, *rest: Any, **more):
        if isinstance(padding, list) and len(padding) == 2 * rank:
            pairs = [*zip(padding[::2], padding[1::2])]
            x, padding = F.pad(x, [n for pair in reversed(pairs) for n in pair]), 0
        return getattr(F, f"conv{rank}d")(x, weight, bias, stride, padding, *rest, **more)

    return in_format(call)


def average(rank: int) -> Any:
    def call(x: Any, *window: Any, exclusive: bool = True, **options: Any) -> Any:
        pool = getattr(F, f"avg_pool{rank}d")
        return pool(x, *window, count_include_pad=not exclusive, **options)

    return in_format(call)


def loss(function: Any) -> Any:
    """Paddle takes the reduction by position."""
    return lambda x, y, reduction="mean": function(x, y, reduction=reduction)


def reducing(function: Any) -> Any:
    def call(x: Any, dim: Any = None, keepdim: bool = False) -> Any:
        return function(x, dim=tuple(range(x.ndim)) if dim is None else dim, keepdim=keepdim)

    return call


def scan(function: Any) -> Any:
    return lambda x, dim=None: function(x.ravel(), 0) if dim is None else function(x, dim)


def median(function: Any) -> Any:
    return lambda x, dim=None, keepdim=False: function(x, 0.5, dim, keepdim)


def put_along_axis(x: Any, index: Any, values: Any, axis: int, reduce: str, own: bool) -> Any:
    index = index % x.shape[axis]
    if reduce == "assign":
        return x.scatter(axis, index, values)
    reduce = {"add": "sum", "mul": "prod"}.get(reduce, reduce)
    return x.scatter_reduce(axis, index, values, reduce, include_self=own)


def cross_entropy(x: Any, y: Any, weight: Any, ignore: int, reduction: str, *_: Any, **more: Any):
    weight = None if weight is None else weight.float()
    return F.cross_entropy(x, y, weight, ignore_index=ignore, reduction=reduction, **more)


def attention(q: Any, k: Any, v: Any, *mask: Any, **options: Any) -> Any:
    heads_first = (x.transpose(-3, -2) for x in (q, k, v))
    mixed = F.scaled_dot_product_attention(*heads_first, *mask, enable_gqa=True, **options)
    return mixed.transpose(-3, -2)


FUNCTIONS: dict[str, Any] = {
    "to_tensor": torch.tensor,
    "assign": torch.clone,
    "polygamma": lambda x, n: torch.polygamma(n, x),
    "add_n": lambda xs: functools.reduce(torch.add, xs),
    "as_complex": lambda x: torch.view_as_complex(x).clone(),
    "as_real": lambda x: torch.view_as_real(x).clone(),
    "transpose": torch.permute,
    "take_along_axis": lambda x, index, dim: x.take_along_dim(index % x.shape[dim], dim),
    "index_sample": lambda x, index: x.gather(1, index % x.shape[1]),
    "gather": lambda x, index, dim=0: x.index_select(dim, index % x.shape[dim]),
    "gather_nd": lambda x, index: x[index.unbind(-1)],
    "scatter_nd_add": lambda x, index, values: x.index_put(index.unbind(-1), values, True),
    "put_along_axis": put_along_axis,
    "count_nonzero": lambda x, dim, keepdim: torch.sum(x != 0, dim, keepdim),
    "median": median(torch.quantile),
    "nanmedian": median(torch.nanquantile),
    "max": reducing(torch.amax),
    "min": reducing(torch.amin),
    **{name: reducing(getattr(torch, name)) for name in ("logsumexp", "var", "std", "sum", "mean")},
    **{
        name: scan(getattr(torch, name))
        for name in ("cumsum", "cumprod", "logcumsumexp", "cummax", "cummin")
    },
    "linear": lambda x, weight, bias=None: F.linear(x, weight.T, bias),
    "bilinear": lambda x, y, weight, bias: F.bilinear(x, y, weight, bias.ravel()),
    "swish": F.silu,
    "log_sigmoid": F.logsigmoid,
    "thresholded_relu": F.threshold,
    "swiglu": lambda x, y: F.silu(x) * y,
    "gelu": lambda x, approximate=False: F.gelu(x, approximate="tanh" if approximate else "none"),
    "softmax": lambda x, dim=-1: F.softmax(x, dim),
    "one_hot": lambda x, classes=-1: F.one_hot(x, classes).float(),
    "embedding": lambda ids, weight, **options: F.embedding(ids, weight),
    "cross_entropy": cross_entropy,
    "nll_loss": lambda x, y, weight, ignore: F.nll_loss(x, y, weight, ignore_index=ignore),
    "smooth_l1_loss": lambda x, y, reduction, delta: F.huber_loss(x, y, reduction, delta),
    "multi_label_soft_margin_loss": F.multilabel_soft_margin_loss,
    "ctc_loss": lambda x, *rest, **options: F.ctc_loss(x.log_softmax(-1), *rest, **options),
    **{name: loss(getattr(F, name)) for name in ("l1_loss", "kl_div")},
    "scaled_dot_product_attention": attention,
    "grid_sample": lambda x, grid, *modes: F.grid_sample(x, grid, *modes, align_corners=True),
    "unfold": lambda x, window, stride=1, padding=0: F.unfold(x, window, 1, padding, stride),
    "triangular_solve": lambda a, b, *how: torch.triangular_solve(b, a, *how)[0],
    "lu": torch.linalg.lu_factor,
    "slogdet": lambda x: torch.stack(torch.linalg.slogdet(x)),
    "cholesky": lambda x, upper=False: torch.linalg.cholesky(x, upper=upper),
    **{name: in_format(getattr(F, name)) for name in ("interpolate", "pad", "batch_norm")},
    **{f"conv{rank}d": conv(rank) for rank in (1, 2, 3)},
    **{f"conv{rank}d_transpose": getattr(F, f"conv_transpose{rank}d") for rank in (1, 2, 3)},
    **{f"avg_pool{rank}d": average(rank) for rank in (1, 2, 3)},
    **{f"max_pool{rank}d": in_format(getattr(F, f"max_pool{rank}d")) for rank in (1, 2, 3)},
}


class Module(types.ModuleType):
    def __init__(self, name: str, *sources: Any) -> None:
        super().__init__(name)
        self.sources, self.__path__ = sources, []

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        found = [getattr(source, name) for source in self.sources if hasattr(source, name)]

        def call(*args: Any, **options: Any) -> Any:
            function = FUNCTIONS.get(name) or found[0]
            return function(*args, **{KEYWORDS.get(key, key): x for key, x in options.items()})

        return call


def install() -> None:
    modules = {
        "paddle": [torch, torch.special],
        "paddle.nn": [],
        "paddle.nn.functional": [F],
        "paddle.linalg": [torch.linalg, torch],
        "paddle.fft": [torch.fft],
        "paddle.signal": [torch],
        "paddle.vision": [],
        "paddle.vision.ops": [],
    }
    for name, sources in modules.items():
        sys.modules[name] = module = Module(name, *sources)
        if parent := name.rpartition(".")[0]:
            setattr(sys.modules[parent], name.rpartition(".")[2], module)
