"""The rules of an `aoa_config`, which turn a checkpoint's tensors into a model's.

A rule reads ``sources -> targets, options``. Rules apply in order, and each sees the earlier ones'
targets. They only describe results: nothing is read until a tensor is loaded.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from oarlock.core.dtypes import as_dtype, dtype_of
from paddle.distributed.flex_checkpoint.dcp._reading import Stored
from paddle.distributed.flex_checkpoint.dcp.sharded_weight import ShardedWeight

COUNTER = re.compile(r"\$[A-Z_]*ID")  # such as $LAYER_ID: every number that the sources have
FLAGS = ("fused_qkv", "fused_ffn")
OPTIONS = "axis dtype src_dtype dst_dtype permute num_heads num_key_value_groups".split()

Tensors = dict[str, Stored | None]  # None stands for a tensor that is to keep its value


def _parse(rule: str) -> tuple[list[str], list[str], dict[str, Any]]:
    left, arrow, right = rule.partition("->")
    sources = [word.strip() for word in left.split(",")]
    targets, options = [], {}
    for word in map(str.strip, re.split(r",(?![^\[]*\])", right)):
        name, equals, value = map(str.strip, word.partition("="))
        if not equals and name not in FLAGS:
            targets += [word] * bool(word)
        elif name not in (*FLAGS, *OPTIONS):
            raise ValueError(f"{name} is not an option. There are {', '.join([*FLAGS, *OPTIONS])}")
        else:
            options[name] = ast.literal_eval(value) if equals else True
    if not (arrow and all(sources) and targets) or min(len(sources), len(targets)) > 1:
        raise ValueError("expected `sources -> targets`, with only one name on one side")
    return sources, targets, options


def _instances(rule: str, names: Sequence[str]) -> list[str]:
    """The rule once for each value of its counters."""
    if not (counter := COUNTER.search(rule)):
        return [rule]
    sources = [source.removesuffix("^T") for source in _parse(rule)[0] if counter[0] in source]
    if not sources:
        raise ValueError(f"{counter[0]} is not in a source")
    head, _, tail = sources[0].partition(counter[0])
    before, after = (r"\d+".join(map(re.escape, COUNTER.split(part))) for part in (head, tail))
    pattern = re.compile(rf"{before}(\d+){after}")
    numbers = sorted({int(match[1]) for name in names if (match := pattern.fullmatch(name))})
    return [own for n in numbers for own in _instances(rule.replace(counter[0], str(n)), names)]


def _permuted(x: Stored, order: Any = None) -> Stored:
    order = ast.literal_eval(order) if isinstance(order, str) else order
    order = order or range(len(x.shape))[::-1]
    shape = np.broadcast_to(0, x.shape).transpose(order).shape
    view = (shown := x.view) and (lambda: shown().transpose(order))
    return Stored(shape, lambda: x.read().transpose(order), x.pieces, view)


def _cast(x: Stored, dtype: str) -> Stored:
    numpy = as_dtype(dtype).numpy
    is_exact = x.view and (
        (old := x.view().dtype) == numpy
        or (dtype_of(old).is_half and numpy.kind == "f" and numpy.itemsize > 2)
    )
    view = x.view if is_exact else None
    return x._replace(read=lambda: x.read().astype(numpy, copy=False), view=view)


def _joined(parts: list[Stored], axis: int, runs: int) -> Stored:
    """The parts side by side, taking turns in `runs` rounds."""
    shape = list(parts[0].shape)
    shape[axis] = sum(part.shape[axis] for part in parts)
    others = {tuple(np.delete(part.shape, axis)) for part in parts}
    if len(others) > 1 or any(part.shape[axis] % runs for part in parts):
        raise ValueError(f"shapes {[part.shape for part in parts]} do not join along axis {axis}")

    def read() -> Any:
        rounds = zip(*(np.split(part.read(), runs, axis) for part in parts))
        return np.concatenate([piece for pieces in rounds for piece in pieces], axis)

    return Stored(tuple(shape), read)


def _parted(x: Stored, shares: list[int], axis: int, runs: int) -> list[Stored]:
    """The reverse of `_joined`, for parts whose sizes are in these proportions."""
    unit, rest = divmod(x.shape[axis], runs * sum(shares))
    if rest:
        raise ValueError(f"shape {x.shape} does not split so along axis {axis}")
    owners = np.tile(np.repeat(range(len(shares)), np.multiply(shares, unit)), runs)

    def part(at: int) -> Stored:
        shape, own = list(x.shape), np.flatnonzero(owners == at)
        shape[axis] = len(own)
        return Stored(tuple(shape), lambda: np.take(x.read(), own, axis))

    return [part(at) for at in range(len(shares))]


def _results(
    inputs: list[Stored], targets: list[str], options: Any, wanted: Mapping[str, ShardedWeight]
) -> list[Stored]:
    if len(inputs) == len(targets):
        return [_permuted(inputs[0], options["permute"])] if "permute" in options else inputs
    if "axis" not in options and not options.keys() & FLAGS:
        raise ValueError("joining or splitting needs an axis")
    axis, runs, shares = options.get("axis", 1), 1, [1] * len(targets)
    if "fused_qkv" in options:  # each group's queries, then its key and its value
        runs = options["num_key_value_groups"]
        shares = [options["num_heads"] // runs, 1, 1]
    elif "fused_ffn" in options and len(inputs) == 1:  # each rank's piece has both halves
        runs = inputs[0].pieces
    elif "fused_ffn" in options and (weight := wanted.get(targets[0])):
        runs = weight.global_shape[axis] // weight.local_shape[axis]
    if len(inputs) == 1:
        return _parted(inputs[0], shares, axis, runs)
    return [_joined(inputs, axis, runs)]


def _apply(rule: str, tensors: Tensors, wanted: Mapping[str, ShardedWeight]) -> list[str]:
    sources, targets, options = _parse(rule)
    names = [source.removesuffix("^T") for source in sources]
    if missing := [name for name in names if name != "_" and name not in tensors]:
        raise ValueError(f"neither the checkpoint nor an earlier rule has {missing[0]}")
    found = [x for name in names if (x := tensors.get(name)) is not None]
    if len(found) < len(names):
        tensors.update(dict.fromkeys(targets))
        return names
    inputs = [
        x if name == source else _permuted(x) for x, name, source in zip(found, names, sources)
    ]
    for target, x in zip(targets, _results(inputs, targets, options, wanted), strict=True):
        if dtype := options.get("dtype", options.get("dst_dtype")):
            x = _cast(x, dtype)
        if target != "_":
            tensors[target.removesuffix("^T")] = _permuted(x) if target.endswith("^T") else x
    return names


def _reversed(rule: str) -> str:
    sources, targets, options = _parse(rule)
    options.pop("dtype", None)  # the source's is unknown
    if "src_dtype" in options:
        options["dtype"] = options["src_dtype"]
    if order := options.get("permute"):
        options["permute"] = np.argsort(ast.literal_eval(str(order))).tolist()
    words = [*sources, *(f"{name}={value!r}" for name, value in options.items())]
    return f"{', '.join(targets)} -> {', '.join(words)}"


def rewrite(tensors: Tensors, config: Any, wanted: Mapping[str, ShardedWeight]) -> set[str]:
    """Add each rule's targets to `tensors`, and return the names whose last use was as a source."""
    used: set[str] = set()
    backwards = config.get("aoa_config_reverse")
    for rule in config.get("aoa_statements", [])[:: -1 if backwards else 1]:
        try:
            for instance in _instances(_reversed(rule) if backwards else rule, list(tensors)):
                used.update(_apply(instance, tensors, wanted))
                used.difference_update(name.removesuffix("^T") for name in _parse(instance)[1])
        except (ValueError, SyntaxError, LookupError) as error:
            raise ValueError(f"the rule {rule!r} does not apply: {error}.") from None
    return used
