"""Write the stubs through which editors see lazily loaded names and the methods that ops add."""

import ast
import inspect
import pkgutil
import re
import sys
from pathlib import Path
from typing import Any

import paddle

SOURCE = Path(__file__).resolve().parents[1] / "src"
HEADER = "# Written by tools/stubs.py. Do not edit.\n"
TYPES = {
    "collections.abc": "Callable Iterator Sequence",
    "typing": "Any",
    "oarlock.core.dtypes": "DType DTypeLike",
    "oarlock.core.places": "PlaceLike",
    "oarlock.core.tensor": "Array Tensor",
    "oarlock.ops.define.arguments": "AxesLike IntLike Operand ShapeLike",
}
BUILT_IN = "bool bytes complex dict float int list object str tuple".split()
KNOWN = {"None", *BUILT_IN, *" ".join(TYPES.values()).split()}


class Text(str):
    def __repr__(self) -> str:
        return self


def annotation(text: Any) -> Text:
    """Methods such as `float` hide the built-in types inside the class."""
    if not isinstance(text, str) or not set(re.findall(r"\w+", text)) <= KNOWN:
        return Text("Any")
    return Text(re.sub(rf"\b({'|'.join(BUILT_IN)})\b", r"builtins.\1", text))


def default(parameter: inspect.Parameter) -> Any:
    simple = parameter.default is None or type(parameter.default) in (bool, int, str)
    return parameter.default if simple or parameter.default is parameter.empty else Text("...")


def method(name: str, function: Any) -> str:
    signature = inspect.signature(function)
    rest = [
        parameter.replace(annotation=annotation(parameter.annotation), default=default(parameter))
        for at, parameter in enumerate(signature.parameters.values())
        if at or parameter.kind is parameter.VAR_POSITIONAL
    ]
    own = inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)
    text = signature.replace(
        parameters=[own, *rest], return_annotation=annotation(signature.return_annotation)
    )
    return f"    def {name}{text}: ..."


def methods() -> str:
    tensor = ast.parse((SOURCE / "oarlock/core/tensor.py").read_text("utf-8"))
    own = {node.name for node in ast.walk(tensor) if isinstance(node, ast.FunctionDef)}
    lines = [
        "import builtins",
        *(f"from {m} import {', '.join(n.split())}" for m, n in TYPES.items()),
    ]
    lines += ["", "class Methods:"]
    for name, member in sorted(vars(paddle.Tensor).items()):
        if not name.startswith("_") and name not in own:
            lines.append(method(name, member) if inspect.isfunction(member) else f"    {name}: Any")
    return HEADER + "\n".join(lines) + "\n"


def names() -> str:
    packages = [m.name for m in pkgutil.iter_modules(paddle.__path__) if not m.name.startswith("_")]
    lines = ["from typing import Any", *(f"from . import {name} as {name}" for name in packages)]
    others = ["__version__: str", "__git_commit__: str"]
    for name in sorted(set(dir(paddle)) - set(packages)):
        if name.startswith("_"):
            continue
        value = getattr(paddle, name)
        source = inspect.unwrap(value) if callable(value) else None
        module, own = getattr(source, "__module__", ""), getattr(source, "__qualname__", "")
        if module.startswith(("oarlock.", "paddle.")) and hasattr(sys.modules[module], own):
            lines.append(f"from {module} import {own} as {name if own == name else '_' + name}")
            others += [f"{name} = _{name}"] * (own != name)
        else:
            others.append(f"{name}: {'dtype' if isinstance(value, paddle.dtype) else 'Any'}")
    return HEADER + "\n".join(lines + others) + "\n"


def stubs() -> dict[Path, str]:
    return {SOURCE / "paddle/__init__.pyi": names(), SOURCE / "oarlock/core/methods.pyi": methods()}


if __name__ == "__main__":
    for path, text in stubs().items():
        path.write_text(text, "utf-8")
