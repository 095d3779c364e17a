"""Models in the legacy format, made op by op."""

from oarlock.formats import legacy
from paddle import inference

ATTRIBUTE_KINDS = {int: 0, float: 1, str: 2, bool: 6}


def op(kind, inputs, outputs, **attributes):
    def attribute(name, value):
        code = 3 if isinstance(value, list) else ATTRIBUTE_KINDS[type(value)]
        code = 8 if name == "sub_block" else code
        return {"name": name, "kind": code, f"k{code}": value}

    def slots(given):
        return [{"name": slot, "variables": names.split()} for slot, names in given.items()]

    attrs = [attribute(*item) for item in attributes.items()]
    return {"type": kind, "inputs": slots(inputs), "outputs": slots(outputs), "attrs": attrs}


def predictor_of(ops, rank, lists=(), version=0, blocks=()):
    """A model of these ops from `x`, whose sizes are free, to `y`. Its blocks count from 1."""
    dense = {"kind": legacy.DENSE_TENSOR, "dense": {"tensor": {"dtype": 5, "dims": [-1] * rank}}}
    variables = [{"name": name, "type": dense} for name in "xy"]
    variables += [{"name": name, "type": {"kind": legacy.TENSOR_ARRAY}} for name in lists]
    feed, fetch = op("feed", {}, {"Out": "x"}, col=0), op("fetch", {"X": "y"}, {}, col=0)
    every = [{"vars": variables, "ops": [feed, *ops, fetch]}, *({"ops": own} for own in blocks)]
    program = legacy._program_class()(blocks=every, version={"number": version}).SerializeToString()
    (config := inference.Config()).set_model_buffer(program, len(program), b"", 0)
    return inference.create_predictor(config)
