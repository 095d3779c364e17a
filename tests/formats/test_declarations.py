"""Each declaration against what real Paddle says of its op type. `make test-paddle` runs this."""

import os
import pickle
import subprocess
from pathlib import Path

import pytest

from oarlock.formats.arguments import attributes_of, legacy_inputs_of
from oarlock.formats.legacy import TYPED_VALUES
from oarlock.ops.define.native import by_legacy_name, by_name

pytestmark = pytest.mark.paddle
ELEMENTS = {"bool": "Bool", "int32": "Int32", "int64": "Int64", "float32": "Float"}
ELEMENTS |= {"float64": "Double", "string": "Str", "dtype": "DataType", "place": "Place"}
# Paddle's other ways to name the same attribute in a file.
SPELLINGS = {
    "ScalarAttributefloat": "FloatAttribute",
    "ScalarAttributedouble": "DoubleAttribute",
    "ScalarAttributeint64_t": "Int64Attribute",
    "IntArrayAttributestd::vector<int64_t>": "IntArrayAttribute",
    "ArrayAttribute<ScalarAttribute>std::vector<Scalar>": "ArrayAttribute<DoubleAttribute>",
}
EAGER_ONLY = {"div_scale", "tensor_unfold"}  # `_C_ops` has them, and PIR does not


@pytest.fixture(scope="module")
def facts(tmp_path_factory):
    folder, script = tmp_path_factory.mktemp("facts"), Path(__file__).with_name("op_facts.py")
    subprocess.run([os.environ["PADDLE_PYTHON"], script, folder], check=True, capture_output=True)
    return pickle.loads((folder / "facts.pickle").read_bytes())


def short(name):
    name = name.replace("paddle::dialect::", "").replace("pir::", "")
    return SPELLINGS.get(name, name)


def type_name(kind):
    if kind.is_tensor:
        one = "DenseTensorArrayType" if kind.element == "array" else "DenseTensorType"
        return f"VectorType<{one}>" if kind.is_list else one
    if kind.is_mutable or kind.is_packed:
        return "IntArrayAttribute" if kind.is_list else "ScalarAttribute"
    one = f"{ELEMENTS[kind.element]}Attribute"
    return f"ArrayAttribute<{one}>" if kind.is_list else one


@pytest.mark.parametrize("name", sorted(by_name().keys() - EAGER_ONLY))
def test_pir(facts, name):
    op = by_name()[name]
    known = facts["pir"].get(name) or facts["pir"][f"{name}_"]
    assert [(p.stored, type_name(p.kind)) for p in op.pir_inputs] == [
        (slot, short(kind)) for slot, kind, _ in known["inputs"]
    ]
    assert all(p.kind.is_optional for p, given in zip(op.pir_inputs, known["inputs"]) if given[2])
    attributes = {p.stored: type_name(p.kind) for p in op.pir_attributes}
    assert attributes == {attribute: short(kind) for attribute, kind in known["attributes"]}

    results = known["results"]
    assert len(op.results) + op.spare == len(results)
    assert [kind.is_list for kind in op.result_kinds] == [
        "Vector" in kind for _, kind, _ in results[: len(op.results)]
    ]
    assert op.returned == sum(not is_intermediate for *_, is_intermediate in results)
    twin = facts["pir"].get(f"{name.removesuffix('_')}_")
    if twin and (name.endswith("_") or f"{name}_" not in by_name()):
        overwritten = {slot: results[at][0] for slot, at in op.overwritten.items()}
        assert op.inplace is not False and overwritten.items() >= twin["inplace"].items()
    ours, theirs = [p.name for p in op.parameters], facts["order"].get(name, [])
    assert [p for p in ours if p in theirs] == [p for p in theirs if p in ours]


@pytest.mark.parametrize("name", sorted(by_legacy_name()))
def test_legacy(facts, name):
    """Whatever Paddle may write for an op of this type is understood."""
    if name not in facts["legacy"]:
        pytest.skip("Paddle has dropped this type")
    op, known = by_legacy_name()[name], facts["legacy"][name]
    assert legacy_inputs_of(op, {slot: ["x"] for slot in known["inputs"]})[1] == []
    listed = {name for p in op.parameters for name in (p.legacy, p.stored)}
    respelt = {"str_value", *TYPED_VALUES}
    others = {*known["attributes"], *known["defaults"]} - listed - respelt
    assert attributes_of(op, {name: known["defaults"].get(name) for name in others})[1] == []
    if name == op.legacy[0]:
        needed = [p.legacy for p in op.parameters if p.kind.is_tensor and not p.kind.is_optional]
        assert set(needed) <= set(known["inputs"]) and op.results[0] in known["results"]
