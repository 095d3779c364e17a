"""Second paths of names, and the names that only import."""

import importlib
import inspect

import pytest

import paddle
from paddle._paths import Unavailable
from paddle._paths.aliases import ALIASES
from paddle._paths.unavailable import UNAVAILABLE


def module(path):
    return importlib.import_module(f"paddle.{path}".removesuffix("."))


def by_attributes(path):
    """The module, or None where a function of the same name hides it."""
    found = paddle
    for part in filter(None, path.split(".")):
        if not inspect.ismodule(found := getattr(found, part)):
            return None
    return found


@pytest.mark.parametrize("path", ALIASES)
def test_an_alias_is_the_thing_itself(path):
    assert by_attributes(path) in (module(path), None)
    for source, names in ALIASES[path].items():
        for name in names.split():
            assert getattr(module(path), name) is getattr(module(source), name)
            assert name in dir(module(path))


ROWS = [(path, names, why) for why, paths in UNAVAILABLE.items() for path, names in paths.items()]


@pytest.mark.parametrize(("path", "names", "reason"), ROWS, ids=[row[0] for row in ROWS])
def test_an_unavailable_name_imports_and_raises_its_reason(path, names, reason):
    assert by_attributes(path) in (module(path), None)
    for name in names.split():
        thing = getattr(module(path), name)
        assert isinstance(thing, Unavailable), f"{name} exists, so it must leave the table"
        assert not isinstance(1, thing)
        for call in (thing, type("Child", (thing, paddle.nn.Layer), {})):
            with pytest.raises(NotImplementedError) as error:
                call(0, x=1)
            assert name in str(error.value) and reason in str(error.value)


def test_a_member_of_an_unavailable_name_gives_the_reason():
    assert not hasattr(paddle.XPUPlace, "apply")
    with pytest.raises(AttributeError, match="no XPU"):
        _ = paddle.XPUPlace.apply


def test_a_deep_path_may_be_the_first_import(in_child):
    printed = in_child("""
        from paddle.distributed.auto_parallel.local_layer import LocalLayer
        from paddle.optimizer.adamw import *
        print(LocalLayer.__name__, AdamW.__name__)
    """)
    assert printed == "LocalLayer AdamW"


def test_a_path_that_no_table_has_is_absent():
    with pytest.raises(ModuleNotFoundError):
        module("optimizer.adamw.more")
    assert not hasattr(paddle.optimizer.adamw, "SGD")


@pytest.mark.parametrize(
    ("path", "name"),
    [("nn", "ReLU"), ("nn.functional", "relu"), ("nn.initializer", "Normal"), ("io", "Dataset")],
)
def test_a_package_lists_its_public_names(path, name):
    listed = module(path).__all__
    assert name in listed and not {"annotations", "functional", "Any"} & set(listed)


@pytest.mark.parametrize("path", sorted({*ALIASES, *(row[0] for row in ROWS)} | {"nn"}))
def test_every_name_of_a_package_is_imported_by_a_star(path):
    names = {}
    exec(f"from {module(path).__name__} import *", names)
    assert set(getattr(module(path), "__all__", ())) <= set(names)
