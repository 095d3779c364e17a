"""The tables that know elementwise steps by name have no name that is not an op's."""

import gc
import importlib
import pkgutil

from oarlock import ops
from oarlock.codegen import fusion
from oarlock.cpu import loops
from oarlock.ops.define.elementwise import Elementwise


def test_every_name_is_an_elementwise_ops():
    for module in pkgutil.walk_packages(ops.__path__, "oarlock.ops."):
        importlib.import_module(module.name)
    known = {op.name for op in gc.get_objects() if issubclass(type(op), Elementwise)}
    assert {*loops.HOT, *fusion.COSTS, *fusion.VECTOR} - known == set()
