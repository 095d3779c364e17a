"""A saved model whose methods return lists, as Paddle's loader for C++ gives them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from oarlock.core.places import PlaceLike, on
from oarlock.core.trees import tree_leaves
from paddle.jit.translated_layer import load


class Layer:
    """After `load`, each saved method is an attribute."""

    def load(self, load_path: str, place: PlaceLike) -> None:
        with on(place):
            model = load(load_path)

        def method(name: str) -> Callable[..., list[Any]]:
            return lambda *inputs: tree_leaves(model._run(name, *inputs))

        vars(self).update({name: method(name) for name in model._models})
