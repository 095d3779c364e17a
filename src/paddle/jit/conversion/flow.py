"""What converted code calls in place of its statements. Known conditions behave as in Python."""

from __future__ import annotations

import contextlib
import copy
import functools
import linecache
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from types import FrameType
from typing import Any

from oarlock import ops
from oarlock.compiler.control import UNSET, ControlFlowError, Named, cond, truth, while_loop
from oarlock.compiler.debug import report
from oarlock.compiler.effects import when_run
from oarlock.core import dtypes
from oarlock.core.errors import in_library
from oarlock.core.interrupts import pass_interrupt
from oarlock.core.tensor import Tensor
from oarlock.ir.sizes import Condition
from paddle.jit.conversion.buffers import only_setting
from paddle.jit.conversion.builtin import counted, is_unknown
from paddle.jit.conversion.lists import Counted
from paddle.jit.conversion.variables import Later, Overlooked, Variables

__all__ = [
    "all_of",
    "and_",
    "any_of",
    "branch",
    "chain",
    "check",
    "choose",
    "for_each",
    "loop",
    "not_",
    "or_",
    "raised",
]

GUARDED_TURNS = 2000  # of a Python loop that a tensor may end
UNROLLED_TURNS = 64  # a longer range that a tensor may end becomes a loop of the graph, if it can


def locate(error: Exception, frames: Iterable[tuple[FrameType, int]]) -> None:
    """Start the message with the first of these lines that is the user's, once."""
    for frame, line in frames:
        module = frame.f_globals.get("__name__", "")
        if not (in_library(module) or module == "contextlib" or vars(error).get("_located")):
            error.args = (f"to_static: {frame.f_code.co_filename}:{line}: {error}",)
            vars(error).update(_located=True, _message=None)
            if not linecache.getline(frame.f_code.co_filename, line):
                error.add_note("This code has no source to convert. Define the function in a file.")


@contextlib.contextmanager
def _located() -> Iterator[None]:
    try:
        yield
    except ControlFlowError as error:
        locate(error, traceback.walk_stack(sys._getframe()))
        raise


def raised(error: Any) -> Any:
    """Mark an exception as the program's own, as opposed to a failure to trace it."""
    error = error() if isinstance(error, type) else error
    if isinstance(error, Exception):
        vars(error)["_raised_on_purpose"] = True
    return error


def _throw(error: Exception) -> None:
    raise copy.copy(error)


def _traced(block: Later) -> Any:
    """Run a block that the graph may skip. What it raises is raised when the graph gets there."""
    try:
        return block()
    except Exception as error:
        if not vars(error).pop("_raised_on_purpose", False):
            raise
        when_run(functools.partial(_throw, error))
        return UNSET


def choose(test: Any, then: Later, otherwise: Later) -> Any:
    if not isinstance(test := truth(test), Tensor):
        return then() if test else otherwise()
    with _located():
        return cond(test, lambda: _traced(then), lambda: _traced(otherwise))


def _record(describe: Later, trace: Callable[[Variables, Named], Named], in_loop: bool) -> None:
    """Trace a statement, and again for as long as that shows more that it changes."""
    ragged, overlooked = in_loop, set[int]()
    while True:
        variables = Variables(*describe(), in_loop=in_loop, ragged=ragged, overlooked=overlooked)
        before = variables.get()
        try:
            return variables.finish(trace(variables, before))
        except Exception as error:
            variables.undo(before)
            if isinstance(error, Overlooked) and not error.ids <= overlooked:
                overlooked |= error.ids
            elif isinstance(error, ControlFlowError) and variables.has_ragged:
                ragged = True  # a list keeps its items' sizes, but only an array varies in length
            else:
                raise


def branch(test: Any, then: Later, otherwise: Later, describe: Later) -> None:
    if not isinstance(test := truth(test), Tensor):
        then() if test else otherwise()
        return

    def trace(variables: Variables, before: Named) -> Named:
        def run(block: Later) -> Named:
            variables.set(before)
            block()
            return variables.get()

        after = choose(test, lambda: run(then), lambda: run(otherwise))
        return before if after is UNSET else after

    _record(describe, trace, in_loop=False)


def _record_loop(
    test: Callable[[Any], Any], body: Callable[[Any], Any], describe: Later, strict: bool = False
) -> None:
    """`test` and `body` get the number of turns so far.

    If `strict`, setting an attribute that the loop does not carry is an error.
    """

    def trace(variables: Variables, before: Named) -> Named:
        def holds(values: Named) -> Any:
            variables.set(values)
            return test(values["turn of the loop"])

        def turn(values: Named) -> list[Named]:
            variables.set(values)
            count = values["turn of the loop"]
            _traced(lambda: body(count))
            return [Named(variables.get(), **{"turn of the loop": count + 1})]

        check = only_setting(variables.attributes.values()) if strict else contextlib.nullcontext()
        with _located(), check:
            first = Named(before, **{"turn of the loop": ops.zeros([], dtypes.int64)})
            return while_loop(holds, turn, [first])[0]

    _record(describe, trace, in_loop=True)


def loop(test: Later, body: Later, stop: Later, describe: Later) -> None:
    def going() -> Any:
        return all_of(lambda: not_(stop()), test)

    while (first := going()) is True:
        body()
    if first is not False:
        # The test is part of each turn, so that it runs once for each and may set variables.
        latest = [first]

        def turn(count: Any) -> None:
            body()
            latest[0] = going()

        def restarted() -> Any:
            latest[0] = first
            return describe()

        _record_loop(lambda count: latest[0], turn, restarted)


def _record_counted(
    rows: Counted, body: Callable[[Any], Any], stop: Later, describe: Later, strict: bool = False
) -> None:
    _record_loop(
        lambda at: ops.logical_and(at < rows.length, ops.to_tensor(not_(stop()))),
        lambda at: body(rows.item(at)),
        describe,
        strict,
    )


def _rolled(rest: range, body: Callable[[Any], Any], stop: Later, describe: Later) -> bool:
    """Try to make the turns that are left one loop. It fails if the body needs a Python index."""
    rows = Counted(len(rest), lambda at: at * rest.step + rest.start)
    try:
        _record_counted(rows, body, stop, describe, strict=True)
    except Exception as error:
        pass_interrupt(error)
        report(functools.partial("unrolling {} turns of a loop: {}".format, len(rest), error))
        return False
    return True


def for_each(items: Any, body: Callable[[Any], Any], stop: Later, describe: Later) -> None:
    if (rows := counted(items)) is not None:
        _record_counted(rows, body, stop, describe)
        return
    guarded = 0
    for done, item in enumerate(items):
        is_long = type(items) is range and bool(items[done + UNROLLED_TURNS :])
        if guarded == 1 and is_long and _rolled(items[done:], body, stop, describe):
            return
        branch(stop(), lambda: None, functools.partial(body, item), describe)
        if stop() is True:
            break
        if (guarded := guarded + is_unknown(stop())) > GUARDED_TURNS:
            with _located():
                raise ControlFlowError(
                    f"a tensor may end this loop, so each of its over {GUARDED_TURNS} turns would "
                    "be a branch of the graph. Write it with `while`, or over a range of a tensor."
                )


def not_(value: Any) -> Any:
    value = truth(value)
    return ops.logical_not(value) if isinstance(value, Tensor) else not value


def all_of(first: Later, *rest: Later) -> Any:
    value = truth(first())
    return choose(value, lambda: all_of(*rest), lambda: False) if rest else value


def any_of(first: Later, *rest: Later) -> Any:
    value = truth(first())
    return choose(value, lambda: True, lambda: any_of(*rest)) if rest else value


def _is_flag(value: Any) -> bool:
    is_bool = isinstance(value, Condition) or getattr(value, "dtype", None) is dtypes.bool
    return is_bool and is_unknown(value)


def and_(first: Later, *rest: Later) -> Any:
    value = first()
    if rest and _is_flag(value):
        return all_of(lambda: value, *rest)
    return choose(value, lambda: and_(*rest), lambda: value) if rest else value


def or_(first: Later, *rest: Later) -> Any:
    value = first()
    if rest and _is_flag(value):
        return any_of(lambda: value, *rest)
    return choose(value, lambda: value, lambda: or_(*rest)) if rest else value


def chain(left: Any, compare: Callable[[Any, Any], Any], get: Later, *rest: Any) -> Any:
    """``left < right <= ...``, as a comparison and an operand for each step."""
    right = get()
    if not rest:
        return compare(left, right)
    return and_(lambda: compare(left, right), lambda: chain(right, *rest))


def check(test: Any, *message: Later) -> bool:
    def fail() -> None:
        raise raised(AssertionError(*[get() for get in message]))

    choose(test, lambda: None, fail)
    return True
