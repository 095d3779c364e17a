"""Write the manual's list of op types from their declarations."""

from pathlib import Path

from oarlock.ops.define.native import all_natives

PAGE = Path(__file__).resolve().parents[1] / "docs" / "op-types.md"
FAMILIES = {
    "tensor": "Making and converting tensors",
    "math": "Mathematics",
    "shape": "Shapes",
    "index": "Indexing",
    "linalg": "Linear algebra",
    "nn": "Layers and losses",
    "random": "Sampling",
}
HEAD = """# Op types

<!-- Written by tools/op_types.py. Do not edit. -->

These are the op types that [model files](deployment.md#supported-ops) may hold: {count} of PIR and
{legacy} of the legacy format. Each PIR type is also a function in `paddle._C_ops`, which takes the
arguments below by position. A type that ends in `_` changes its inputs in place, and `(_)` marks
those that have such a form too.
"""


def row(op):
    twin = "(_)" * (op.inplace is not False and not op.name.endswith("_"))
    arguments = ", ".join(p.stored for p in op.parameters if not p.only_legacy)
    legacy = ", ".join(f"`{name}`" for name in op.legacy)
    return f"| {f'`{op.name}{twin}`' if op.pir else ''} | {legacy} | {arguments} |"


def page():
    natives, families = all_natives(), {}
    for op in sorted(natives, key=lambda op: (op.name, op.pir)):
        folder = op.body.__module__.split(".")[2]
        families.setdefault(FAMILIES.get(folder, folder.capitalize()), []).append(op)
    counts = sum(op.pir for op in natives), sum(len(op.legacy) for op in natives)
    lines = [HEAD.format(count=counts[0], legacy=counts[1])]
    for title, members in sorted(families.items()):
        lines += [f"## {title}\n", "| PIR | Legacy | Arguments |", "|---|---|---|"]
        lines += [*map(row, members), ""]
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
