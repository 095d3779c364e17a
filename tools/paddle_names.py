"""paddle_names.py PADDLE_PYTHON: list, for `oarlock check`, what Paddle has and Oarlock lacks."""

import importlib
import inspect
import json
import pkgutil
import runpy
import subprocess
import sys
from pathlib import Path

import paddle

COMMAND = Path(__file__).resolve().parents[1] / "src" / "paddle" / "_command"
TABLE = COMMAND / "paddle_names.txt"
HEAD = "# Written by tools/paddle_names.py. Do not edit.\n"
CLASSES = ["paddle.Tensor", "paddle.nn.Layer", "paddle.base.core.VarDesc.VarType"]


def our_modules():
    for module in pkgutil.walk_packages(paddle.__path__, "paddle."):
        if "._" not in module.name:
            importlib.import_module(module.name)
    names = [name for name in sys.modules if f"{name}.".startswith("paddle.")]
    return sorted({name for name in names if "._" not in name} | {"paddle._C_ops"})


def members(thing):
    below = pkgutil.iter_modules(getattr(thing, "__path__", []) if inspect.ismodule(thing) else [])
    return sorted(n for n in {*dir(thing), *(m.name for m in below)} if not n.startswith("__"))


def names_in(owners):
    """Run on each side. An owner that this side lacks is left out."""
    samples = runpy.run_path(str(COMMAND / "samples.py"))["samples"]()
    found = {f"{kind}()": members(thing) for kind, thing in samples.items()}
    for owner in owners:
        try:
            thing = (
                pkgutil.resolve_name(owner) if owner in CLASSES else importlib.import_module(owner)
            )
        except (ImportError, AttributeError):
            continue
        found[owner] = members(thing)
    return found


def only_in_paddle(python):
    ours = names_in(owners := [*our_modules(), *CLASSES])
    asked = subprocess.check_output(
        [python, __file__, "--ask"], input=json.dumps(owners), text=True
    )
    theirs = json.loads(asked.splitlines()[-1])
    return {owner: sorted({*names} - {*ours[owner]}) for owner, names in sorted(theirs.items())}


if __name__ == "__main__":
    if sys.argv[1] == "--ask":
        print(json.dumps(names_in(json.load(sys.stdin))))
    else:
        rows = [
            " ".join([f"{owner}:", *names]) for owner, names in only_in_paddle(sys.argv[1]).items()
        ]
        TABLE.write_text(HEAD + "\n".join(rows) + "\n", "utf-8")
