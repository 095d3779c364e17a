"""Run by real Paddle, this stores what it knows of its op types in FOLDER/facts.pickle."""

import ast
import ctypes
import pickle
import re
import subprocess
import sys
from pathlib import Path

import paddle
from paddle.base import core, framework


def pir_types(home, folder):
    library, source = folder / "facts.so", Path(__file__).with_suffix(".cc")
    command = ["g++", "-std=c++17", "-w", "-shared", "-fPIC", source, "-o", library]
    command += [f"-I{home}/include", f"-I{home}/include/third_party", home / "base/libpaddle.so"]
    subprocess.run([*command, f"-Wl,-rpath,{home}/base"], check=True)
    paddle.static.Program()  # this registers the ops
    ask = ctypes.CDLL(str(library)).facts
    ask.restype = ctypes.c_char_p
    found = ast.literal_eval(ask().decode())
    return {name.removeprefix("pd_op."): facts for name, facts in found.items()}


def signatures(home):
    text = (home / "_typing/libs/libpaddle/eager/ops/__init__.pyi").read_text()
    found = re.findall(r"^def (\w+)\((\w.*)\) -> ", text, re.M)
    return {name: re.findall(r"(\w+): ", parameters) for name, parameters in found}


def legacy_types():
    return {
        proto.type: {
            "inputs": [slot.name for slot in proto.inputs],
            "results": [slot.name for slot in proto.outputs],
            "attributes": [attribute.name for attribute in proto.attrs],
            "defaults": {
                name: value
                for name, value in (
                    core.get_op_attrs_default_value(proto.type.encode())
                    | core.get_op_extra_attrs(proto.type)
                ).items()
                if isinstance(value, int | float | str) or value == []
            },
        }
        for proto in framework.get_all_op_protos()
    }


if __name__ == "__main__":
    home, folder = Path(paddle.__file__).parent, Path(sys.argv[1])
    facts = {"pir": pir_types(home, folder), "order": signatures(home), "legacy": legacy_types()}
    (folder / "facts.pickle").write_bytes(pickle.dumps(facts))
