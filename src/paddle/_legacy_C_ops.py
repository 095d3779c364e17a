"""Op types under their legacy names: inputs by position, then each attribute's name and value.

Tensors after the inputs are filled with the results, in order.
"""

from __future__ import annotations

import functools
import itertools
from typing import Any

from oarlock import ops
from oarlock.formats import by_type
from oarlock.ops.define.native import by_legacy_name
from oarlock.ops.define.writes import store_result

# Where this convention has other inputs or results than the declaration, or another order.
_NORM = "X Scale Bias Mean Variance"
_INPUTS = {
    "batch_norm": f"{_NORM} MomentumTensor",
    "sync_batch_norm": _NORM,
    "hierarchical_sigmoid": "X W Label PathTable PathCode Bias",
    "lookup_table": "W Ids",
    "reshape2": "X Shape",
    "rnn": "Input PreState WeightList SequenceLength",
}
_FILLED = dict.fromkeys(["batch_norm", "sync_batch_norm"], "MeanOut VarianceOut")
_FILLED["rnn"] = "DropoutState"
_RESULTS = {
    "distribute_fpn_proposals": "MultiFpnRois RestoreIndex MultiLevelRoIsNum",
    "multiclass_nms": "Out",
    "rnn": "Out DropoutState State Reserve",
    **dict.fromkeys(
        "flatten2 flatten_contiguous_range reshape2 squeeze2 transpose2 unsqueeze2".split(),
        "Out XShape",
    ),
}


def _call(op_type: str, *args: Any) -> Any:
    op = by_legacy_name()[op_type]
    leading = list(itertools.takewhile(lambda x: not isinstance(x, str), args))
    if len(pairs := args[len(leading) :]) % 2:
        raise ValueError(f"{op_type}: attributes come as a name and a value, got {pairs}.")
    leading = [x for x in leading if not isinstance(x, int)]  # how long the lists of results are
    slots = _INPUTS.get(op_type, "").split() or [
        p.legacy for p in op.parameters if p.kind.is_tensor
    ]
    filled = _FILLED.get(op_type, "").split() or op.results
    if len(leading) > len(slots) + len(filled):
        raise ValueError(f"{op_type}: it takes {[*slots, *filled]}, got {len(leading)} tensors.")
    results = by_type.run(op_type, dict(zip(slots, leading)), dict(zip(pairs[::2], pairs[1::2])))
    for slot, target in zip(filled, leading[len(slots) :]):
        if target is not None and results[slot] is not None:
            with ops.set_grad_enabled(ops.is_grad_enabled() and not target.persistable):
                results[slot] = store_result(target, results[slot], leading)
    returned = [*map(results.get, _RESULTS.get(op_type, "").split() or op.results)]
    return returned[0] if len(returned) == 1 else tuple(returned)


def __getattr__(name: str) -> Any:
    if name not in by_legacy_name():
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}", name=name)
    return functools.partial(_call, name)


def __dir__() -> list[str]:
    return sorted(by_legacy_name())
