"""`OpTest`: checks of an op's results and gradients, eagerly and as graphs."""

from __future__ import annotations

import functools
import random
import unittest
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

import numpy as np

from oarlock.core.dtypes import as_dtype, bfloat16, float16
from oarlock.core.places import PlaceLike, as_place, on
from oarlock.core.tensor import Array
from op_test import modes, numeric
from op_test.call import Call, flattened, names_in
from op_test.helpers import get_places
from op_test.modes import Arrays, Function

# Options for back ends and checks that do not exist here. None changes what is compared.
IGNORED = {
    "check_auto_parallel",
    "check_cinn",
    "check_pir_onednn",
    "check_symbol_infer",
    "inplace_atol",
}
Runner = Callable[..., Arrays]


def _marker(attribute: str, reason: str | None) -> Callable[[type], type]:
    if not isinstance(reason, str):
        raise AssertionError("give the reason for leaving the check out, as a string.")

    def mark(cls: type) -> type:
        setattr(cls, attribute, True)
        return cls

    return mark


def _on_its_place(check: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(check)
    def placed(self: OpTest, place: PlaceLike, *args: Any, **kwargs: Any) -> None:
        with on(place):
            check(self, place, *args, **kwargs)

    return placed


def skip_check_grad_ci(reason: str | None = None) -> Callable[[type], type]:
    """Mark a class that has no gradient check on purpose. It skips nothing."""
    return _marker("no_need_check_grad", reason)


def skip_check_inplace_ci(reason: str | None = None) -> Callable[[type], type]:
    """Mark a class that has no in-place check on purpose. It skips nothing."""
    return _marker("no_need_check_inplace", reason)


class OpTest(unittest.TestCase):
    """Set `op_type`, `python_api`, `inputs`, `outputs` and perhaps `attrs` in `setUp`.

    The checks take these switches: `check_dygraph` (on by default) runs the op eagerly, `check_pir`
    in a Program, and `check_prim_pir` or `check_prim` decomposed and under `to_static`. Without
    `check_dygraph` the op runs in a Program, and legacy attributes such as `axis` apply.
    """

    op_type: str
    inputs: dict[str, Any]
    outputs: dict[str, Any]
    dtype: Any

    @classmethod
    def setUpClass(cls) -> None:
        cls.addClassCleanup(np.random.set_state, np.random.get_state())
        cls.addClassCleanup(random.setstate, random.getstate())
        np.random.seed(123)
        random.seed(124)
        cls.dtype, cls.outputs = None, {}
        for name in ("check_prim", "check_prim_pir", "check_pir_onednn"):
            setattr(cls, name, False)

    @staticmethod
    def np_dtype_to_base_dtype(input: Any) -> Any:
        return input

    def _has_dtype(self, dtype: Any) -> bool:
        declared = getattr(self, "dtype", None)
        return declared is not None and as_dtype(declared) is dtype

    def is_bfloat16_op(self) -> bool:
        return self._has_dtype(bfloat16)

    def is_float16_op(self) -> bool:
        return self._has_dtype(float16)

    def _call(self) -> Call:
        attrs, returned = getattr(self, "attrs", None), getattr(self, "python_out_sig", None)
        return Call(self.op_type, self.inputs, self.outputs, attrs, returned)

    def _modes(
        self,
        call: Call,
        derive: Callable[[Function], Function] | None = None,
        *,
        check_dygraph: bool = True,
        check_pir: bool = False,
        check_prim: bool = False,
        check_prim_pir: bool = False,
        only_check_prim: bool = False,
        **others: Any,
    ) -> Iterator[tuple[str, Runner]]:
        """A name and a runner for each mode. `derive` turns the op into its gradient."""
        if unknown := sorted(others.keys() - IGNORED):
            raise TypeError(f"unknown option {unknown[0]!r} for a check of {self.op_type}.")
        finish = derive or (lambda function: function)
        function = self._function(call, check_dygraph)
        prim = check_prim or check_prim_pir
        if not (prim and only_check_prim):
            if check_dygraph:
                yield "eager mode", functools.partial(modes.eager, finish(function))
            if check_pir or not check_dygraph:
                yield "a Program", functools.partial(modes.in_program, finish(function))
        if not prim:
            return
        kind = getattr(self, "prim_op_type", None)
        if kind not in ("comp", "prim"):
            raise AssertionError(f"prim_op_type must be 'comp' or 'prim', got {kind!r}.")
        if api := getattr(self, "public_python_api", None):
            function = call.function(api, legacy=not check_dygraph)
        own = call.type.own_names
        gone = own if kind == "comp" and derive is None else ()
        yield "decomposed form", functools.partial(modes.decomposed, finish(function), gone=gone)
        yield "to_static", functools.partial(modes.eager, finish(modes.compiled(function)))

    def _function(self, call: Call, check_dygraph: bool) -> Function:
        return call.function(getattr(self, "python_api", None), legacy=not check_dygraph)

    def check_output(
        self,
        atol: float = 1e-5,
        rtol: float = 1e-5,
        no_check_set: Collection[str] | None = None,
        equal_nan: bool = False,
        **switches: Any,
    ) -> None:
        """Compare the results with `outputs`; 16-bit ones with the op's own result in float32."""
        for place in get_places():
            self.check_output_with_place(place, atol, rtol, no_check_set, equal_nan, **switches)

    @_on_its_place
    def check_output_with_place(
        self,
        place: PlaceLike,
        atol: float = 0,
        rtol: float = 1e-5,
        no_check_set: Collection[str] | None = None,
        equal_nan: bool = False,
        **switches: Any,
    ) -> None:
        call, skipped = self._call(), no_check_set or ()
        slots = {s: v for s, v in self.outputs.items() if s in call.returned and s not in skipped}
        want = {name: a for name, a in flattened(slots).items() if name not in skipped}
        if not want:
            raise AssertionError(
                f"nothing to compare: {self.op_type} returns {list(call.returned)}, and outputs "
                f"has {list(self.outputs)}. Set python_out_sig."
            )
        precise: Arrays = {}
        if any(map(numeric.is_narrow, call.arrays.values())):
            function = self._function(call, switches.get("check_dygraph", True))
            precise = modes.eager(function, _widened(call.arrays))
        if _widest(call.arrays) == np.float64:
            atol = 0
        elif any(array.dtype == np.float16 for array in call.arrays.values()):
            atol, rtol = max(atol, 1e-3), max(rtol, 1e-3)  # whatever the results' dtype
        for mode, run in self._modes(call, **switches):
            got = run(call.arrays)
            for name, expected in want.items():
                what = f"In {mode}, the output {name} of {self.op_type}"
                if name not in got:
                    raise AssertionError(f"{what} is missing.")
                numeric.assert_same_shape(got[name], expected, what)
                if numeric.is_narrow(got[name]):
                    expected = precise.get(name, expected)
                numeric.assert_output_close(
                    got[name], expected, what, atol=atol, rtol=rtol, equal_nan=equal_nan
                )

    def check_output_customized(
        self, checker: Callable[[list[Array]], Any], custom_place: PlaceLike = None, **switches: Any
    ) -> None:
        """Pass the results of each mode to `checker`, the shortest first."""
        call = self._call()
        with on(custom_place):
            for _, run in self._modes(call, **switches):
                checker(sorted(run(call.arrays).values(), key=lambda array: array.shape[:1]))

    def check_output_with_place_customized(
        self, checker: Callable[[list[Array]], Any], place: PlaceLike, **switches: Any
    ) -> None:
        self.check_output_customized(checker, place, **switches)

    def check_grad(self, inputs_to_check: Any, output_names: Any, *args: Any, **kw: Any) -> None:
        """`check_grad_with_place` on each place."""
        for place in get_places():
            self.check_grad_with_place(place, inputs_to_check, output_names, *args, **kw)

    @_on_its_place
    def check_grad_with_place(
        self,
        place: PlaceLike,
        inputs_to_check: str | Collection[str],
        output_names: str | Sequence[str],
        no_grad_set: Collection[str] | None = None,
        numeric_grad_delta: float = 0.005,
        in_place: bool = False,
        max_relative_error: float = 0.005,
        user_defined_grads: Sequence[Array] | None = None,
        user_defined_grad_outputs: Any = None,
        *,
        numeric_place: PlaceLike = None,
        atol: float = 1e-5,
        **switches: Any,
    ) -> None:
        """Compare the gradient of the outputs' mean with finite differences, or with given ones.

        Every run gets fresh inputs, so `in_place` changes nothing.
        """
        as_place(numeric_place)
        call = self._call()
        wanted = _expanded(inputs_to_check, self.inputs)
        if not wanted or not call.arrays.keys() >= set(wanted):
            raise AssertionError(f"cannot check {wanted}: the inputs are {list(call.arrays)}.")
        frozen = no_grad_set or ()
        tracked = {n for n, a in call.arrays.items() if _is_inexact(a) and n not in frozen}
        if not tracked.issuperset(wanted):
            raise AssertionError(f"cannot check {wanted}: only {sorted(tracked)} have gradients.")
        function, wide = self._function(call, switches.get("check_dygraph", True)), call.arrays
        narrow = any(map(numeric.is_narrow, wide.values()))
        strict = _widest(wide) == np.float64 and self.op_type not in numeric.LOOSE_IN_FLOAT64
        strict, wide = strict and not narrow, _widened(wide)
        if strict:
            numeric_grad_delta, max_relative_error = 1e-5, 1e-7
        cotangents = _cotangents(
            modes.eager(function, wide),
            _expanded(output_names, self.outputs),
            user_defined_grad_outputs,
        )
        derive = functools.partial(modes.differentiated, wanted=wanted, cotangents=cotangents)
        if user_defined_grads is not None:
            want = dict(zip(wanted, map(np.asarray, user_defined_grads), strict=True))
        elif narrow or switches.get("only_check_prim"):  # used where differences are wrong
            want = modes.eager(derive(function), wide, tracked)
        else:
            want = {
                name: numeric_gradient(function, wide, name, cotangents, numeric_grad_delta)
                for name in wanted
            }
        for mode, run in self._modes(call, derive, **switches):
            for name, got in run(call.arrays, tracked).items():
                what = f"In {mode}, the gradient of {self.op_type} for {name}"
                numeric.assert_gradient_close(
                    got, want[name], what, limit=max_relative_error, atol=atol, strict=strict
                )


def _is_inexact(array: Array) -> bool:
    return as_dtype(array.dtype).is_inexact


def _widened(arrays: Arrays) -> Arrays:
    return {name: numeric.widened(array) for name, array in arrays.items()}


def _widest(arrays: Arrays) -> Any:
    floats = [array.dtype for array in _widened(arrays).values() if _is_inexact(array)]
    return np.result_type(np.float32, *floats)


def _expanded(names: str | Collection[str], slots: dict[str, Any]) -> list[str]:
    """The names of arrays, with a slot standing for all that it lists."""
    listed = [names] if isinstance(names, str) else names
    return [name for slot in listed for name in names_in(slot, slots.get(slot))]


def mean_cotangents(results: Arrays, names: Sequence[str]) -> Arrays:
    """The cotangents of the average of the named results' means."""
    return {n: np.full(results[n].shape, 1 / max(results[n].size * len(names), 1)) for n in names}


def _cotangents(results: Arrays, names: Sequence[str], given: Any) -> Arrays:
    if not names or not results.keys() >= set(names):
        raise AssertionError(f"cannot differentiate {names}: the outputs are {list(results)}.")
    if given is None:
        return mean_cotangents(results, names)
    listed = given if isinstance(given, list | tuple) else [given]
    return dict(zip(names, map(numeric.widened, listed), strict=True))


def numeric_gradient(
    function: Function, arrays: Arrays, name: str, cotangents: Arrays, step: float
) -> Array:
    # Results are summed as changes from their start, so that those that stay add no rounding.
    start = modes.eager(function, arrays)

    def loss(moved: Array) -> float:
        results = modes.eager(function, arrays | {name: moved})
        with np.errstate(invalid="ignore"):
            changes = {
                n: np.where(results[n] == start[n], 0, results[n] - start[n]) for n in cotangents
            }
        return float(np.sum([np.vdot(cotangents[n], changes[n]).real for n in cotangents]))

    return numeric.central_differences(loss, arrays[name], step)
