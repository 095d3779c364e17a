"""A layer as a node of a tree: adding, finding and listing what it holds."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, Self

from oarlock.core.tensor import Tensor
from paddle.nn.layer.members import Members
from paddle.nn.layer.options import accepting
from paddle.nn.parameter import Parameter

STORES = ("_parameters", "_sub_layers", "_buffers")


def dotted(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


class Tree:
    """The part of `Layer` that files attributes as parameters, sublayers and buffers.

    Private methods here and in `Layer` are name-mangled, so that no subclass hides one by chance.
    """

    _parameters: Members
    _sub_layers: Members
    _buffers: Members

    def __init__(self) -> None:
        for store in STORES:
            setattr(self, store, ())
        self._non_persistable_buffer_names_set: set[str] = set()

    def __getattr__(self, name: str) -> Any:
        for store in STORES:
            if name in vars(self).get(store, ()):
                return vars(self)[store][name]
        if name in STORES:
            raise AttributeError(f"{type(self).__name__} must first call super().__init__().")
        return object.__getattribute__(self, name)

    def __setattr__(self, name: str, value: Any) -> None:
        own = vars(self)
        if name in STORES:
            entries = dict(value)
            if name in own:
                own[name].clear()
            own[name] = Members(self, entries)
        elif isinstance(getattr(type(self), name, None), property):
            object.__setattr__(self, name, value)
        elif isinstance(value, Parameter):
            self.__file("_parameters", name, value)
        elif isinstance(value, Tree) and name not in own.get("_parameters", ()):
            self.__file("_sub_layers", name, value)
        elif store := next((store for store in STORES if name in own.get(store, ())), None):
            if not (value is None or (store == "_buffers" and isinstance(value, Tensor))):
                kind = dict(zip(STORES, ("Parameter", "Layer", "Tensor")))[store]
                raise TypeError(
                    f"{name!r} must stay a {kind} or None, got {type(value).__name__}. "
                    "Delete the attribute first to change its kind."
                )
            own[store][name] = value
        elif isinstance(value, Tensor):
            self.__file("_buffers", name, value)
            self._non_persistable_buffer_names_set.add(name)
        else:
            object.__setattr__(self, name, value)

    def __delattr__(self, name: str) -> None:
        for store in STORES:
            if name in vars(self).get(store, ()):
                del vars(self)[store][name]
                self._non_persistable_buffer_names_set.discard(name)
                return
        object.__delattr__(self, name)

    def __file(self, store: str, name: str, value: Any) -> None:
        if store not in vars(self):
            raise ValueError(
                f"{type(self).__name__} must call super().__init__() before it sets {name!r}."
            )
        for other in STORES:
            if other != store:
                vars(self)[other].pop(name, None)
        vars(self)[store][name] = value

    def __getstate__(self) -> dict[str, Any]:
        return dict(vars(self))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        for store in STORES:
            vars(self)[store] = Members(self, state[store])

    def __check_new(self, store: str, name: str, value: Any, kind: type) -> None:
        if not isinstance(name, str):
            raise TypeError(f"the name must be a string, got {name!r}.")
        if not name or "." in name:
            raise KeyError(f"the name cannot be empty or hold a dot, got {name!r}.")
        if hasattr(self, name) and name not in getattr(self, store):
            raise KeyError(f"{type(self).__name__} already has an attribute {name!r}.")
        if not (value is None or isinstance(value, kind)):
            raise TypeError(f"{name!r} must be a {kind.__name__}, got {type(value).__name__}.")

    def add_parameter(self, name: str, parameter: Any) -> Any:
        """Hold a parameter under `name`, and return it."""
        self.__check_new("_parameters", name, parameter, Parameter)
        self.__file("_parameters", name, parameter)
        return parameter

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """PyTorch's name for `add_parameter`."""
        self.add_parameter(name, param)

    def add_sublayer(self, name: str, sublayer: Any) -> Any:
        """Hold a layer under `name`, and return it."""
        if not isinstance(sublayer, Tree | None):
            raise TypeError(f"{name!r} must be a Layer, got {type(sublayer).__name__}.")
        self.__file("_sub_layers", name, sublayer)
        return sublayer

    def add_module(self, name: str, module: Any) -> None:
        """PyTorch's name for `add_sublayer`."""
        self.add_sublayer(name, module)

    register_module = add_module

    def register_buffer(
        self,
        name: str,
        tensor: Tensor | None,
        persistable: bool = True,
        *,
        persistent: bool | None = None,
    ) -> None:
        """Hold a tensor that is not trained. If `persistable`, it is in the state dict."""
        self.__check_new("_buffers", name, tensor, Tensor)
        self.__file("_buffers", name, tensor)
        self._non_persistable_buffer_names_set.discard(name)
        if not (persistable if persistent is None else persistent):
            self._non_persistable_buffer_names_set.add(name)

    @property
    def _modules(self) -> Members:
        return self._sub_layers

    @property
    def _non_persistent_buffers_set(self) -> set[str]:
        return self._non_persistable_buffer_names_set

    def named_children(self) -> Iterator[tuple[str, Any]]:
        """Yield each direct sublayer once, with its name."""
        seen = {id(None)}
        for name, layer in list(self._sub_layers.items()):
            if id(layer) not in seen:
                seen.add(id(layer))
                yield name, layer

    def children(self) -> Iterator[Any]:
        """Yield each direct sublayer once."""
        return (layer for _, layer in self.named_children())

    def named_sublayers(
        self,
        prefix: str = "",
        include_self: bool = False,
        layers_set: set[Any] | None = None,
        remove_duplicate: bool = True,
    ) -> Iterator[tuple[str, Any]]:
        """Yield the layers at every depth, parents first, with their dotted paths."""
        seen = set() if layers_set is None else layers_set
        if self in seen:
            return
        if remove_duplicate:
            seen.add(self)
        if include_self:
            yield prefix, self
        for name, layer in list(self._sub_layers.items()):
            if layer is not None:
                yield from layer.named_sublayers(dotted(prefix, name), True, seen, remove_duplicate)

    def sublayers(self, include_self: bool = False) -> list[Any]:
        """Return the layers at every depth."""
        return [layer for _, layer in self.named_sublayers(include_self=include_self)]

    def named_modules(
        self, memo: set[Any] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Any]]:
        """`named_sublayers`, with this layer first."""
        return self.named_sublayers(prefix, True, memo, remove_duplicate)

    def modules(self) -> Iterator[Any]:
        """Yield this layer and those at every depth."""
        return iter(self.sublayers(include_self=True))

    def __named(self, store: str, prefix: str, deep: bool, once: bool) -> Iterator[tuple[str, Any]]:
        seen = {id(None)}
        layers = self.named_sublayers(prefix, True, None, once) if deep else [(prefix, self)]
        for path, layer in layers:
            for name, tensor in list(getattr(layer, store).items()):
                if id(tensor) not in seen:
                    if once:
                        seen.add(id(tensor))
                    yield dotted(path, name), tensor

    @accepting(recurse="include_sublayers")
    def named_parameters(
        self, prefix: str = "", include_sublayers: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """Yield the parameters with their dotted paths."""
        return self.__named("_parameters", prefix, include_sublayers, remove_duplicate)

    @accepting(recurse="include_sublayers")
    def parameters(self, include_sublayers: bool = True) -> list[Parameter]:
        """Return each parameter once."""
        return [x for _, x in self.named_parameters(include_sublayers=include_sublayers)]

    @accepting(recurse="include_sublayers")
    def named_buffers(
        self, prefix: str = "", include_sublayers: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """Yield the buffers with their dotted paths. A tensor set as an attribute is one too."""
        return self.__named("_buffers", prefix, include_sublayers, remove_duplicate)

    @accepting(recurse="include_sublayers")
    def buffers(self, include_sublayers: bool = True) -> list[Tensor]:
        """Return each buffer once."""
        return [x for _, x in self.named_buffers(include_sublayers=include_sublayers)]

    def __find(self, store: str, target: str, kind: str) -> Any:
        path, _, name = target.rpartition(".")
        owner = self.get_sublayer(path)
        if (found := getattr(owner, store).get(name)) is None:
            raise AttributeError(
                f"{type(owner).__name__} has no {kind} {name!r}, only {[*getattr(owner, store)]}."
            )
        return found

    def get_sublayer(self, target: str) -> Any:
        """Return the layer at a dotted path. The empty path is this layer."""
        return self.__find("_sub_layers", target, "sublayer") if target else self

    get_submodule = get_sublayer

    def get_parameter(self, target: str) -> Parameter:
        """Return the parameter at a dotted path."""
        return self.__find("_parameters", target, "parameter")

    def get_buffer(self, target: str) -> Tensor:
        """Return the buffer at a dotted path."""
        return self.__find("_buffers", target, "buffer")

    @accepting(module="layer")
    def set_sublayer(self, target: str, layer: Any, strict: bool = False) -> None:
        """Put `layer` at a dotted path. If `strict`, it must replace one."""
        if not target or not isinstance(layer, Tree):
            raise ValueError(f"expected a path and a Layer, got {target!r} and {layer!r}.")
        path, _, name = target.rpartition(".")
        owner = self.get_sublayer(path)
        if strict or hasattr(owner, name):
            owner.get_sublayer(name)
        owner.add_sublayer(name, layer)

    set_submodule = set_sublayer

    def apply(self, fn: Callable[[Any], Any]) -> Self:
        """Call `fn` on the layers at every depth, children first."""
        for layer in self.children():
            layer.apply(fn)
        fn(self)
        return self
