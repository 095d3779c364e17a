"""Time PP-OCRv4 in 8 bits, beside our float32 and the same in ONNX Runtime and OpenVINO.

`oarlock quantize` makes our models, and ONNX Runtime's quantiser those that both peers run, from
the same drawn pages. An error is the norm of an output's difference from float32's, over its own.
"""

import argparse
import functools
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from engines import best_time, load, take_turn
from ocr import CASES, ROUNDS, files_of, packages_of, write_inputs

KINDS = "det", "rec"
LETTERS = [
    *"etaoinshrdlucmfwypvbgkqjxz" * 2,
    *"ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.,-:",
    *" " * 14,
]


def write_samples(folder: str) -> None:
    """Pages of random letters, and lines of them. None is among the timed inputs."""
    from PIL import Image, ImageDraw

    random = np.random.default_rng(0)

    def drawn(width: int, height: int, size: int) -> Any:
        paper, ink = (tuple(random.integers(*span, 3)) for span in ((215, 256), (0, 70)))
        page = Image.new("RGB", (width, height), paper)
        for top in range(0, height - size, 2 * size):
            text = "".join(random.choice(LETTERS, random.integers(4, 2 * width // size)))
            style = {"font_size": size, "stroke_width": random.integers(2)}
            ImageDraw.Draw(page).text((random.integers(30), top), text, ink, **style)
        return np.asarray(page, "float32").transpose(2, 0, 1) / 127.5 - 1

    for kind in KINDS:
        os.mkdir(f"{folder}/{kind}")
    for number, size in enumerate((14, 22, 32, 48)):
        np.save(f"{folder}/det/{number}.npy", drawn(480, 352, size)[None])
        lines = np.stack([drawn(320, 48, size) for size in range(30, 46, 2)])
        lines[::3, ..., 200:] = 0  # as a reader pads short lines
        np.save(f"{folder}/rec/{number}.npy", lines)


def quantize_onnx(packages: str, folder: str) -> None:
    import onnx
    from onnxruntime import quantization

    class Samples(quantization.CalibrationDataReader):
        def __init__(self, kind: str) -> None:
            self.feeds = ({"x": np.load(path)} for path in Path(folder, kind).iterdir())

        def get_next(self) -> Any:
            return next(self.feeds, None)

    for kind in KINDS:
        model, path = onnx.load(files_of(packages, kind)[2]), f"{folder}/{kind}.onnx"
        onnx.save(onnx.version_converter.convert_version(model, 13), path)
        quantization.quant_pre_process(path, path, skip_symbolic_shape=True)
        options = {"per_channel": True, "activation_type": quantization.QuantType.QUInt8}
        options["op_types_to_quantize"] = ["Conv", "MatMul"]
        quantization.quantize_static(path, path, Samples(kind), reduce_range=True, **options)


def work(name: str, packages: str, folder: str) -> None:
    """The first turn of all, which is in float32, leaves the outputs to compare with."""
    answer: dict[str, float] = {"first result": time.time()}
    for case, kind in CASES.items():
        files = [f"{folder}/{kind}.{suffix}" for suffix in ("json", "pdiparams", "onnx")]
        model = load(name, *(files_of(packages, kind) if name == "ours, float32" else files))
        (output,) = (run := functools.partial(model, np.load(f"{folder}/{case}.npy")))()
        if not (expected := Path(f"{folder}/{case} output.npy")).exists():
            np.save(expected, output)
        error = np.linalg.norm(output - np.load(expected)) / np.linalg.norm(np.load(expected))
        answer |= {case: best_time(run), f"{case} error": float(error)}
    print(json.dumps(answer))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", required=True, metavar="PYTHON")
    parser.add_argument("--packages", required=True, help="a folder with `onnx` for the peers")
    args = parser.parse_args()
    packages = packages_of(args.peers)
    engines = dict.fromkeys(("ours, float32", "ours"), sys.executable)
    engines |= dict.fromkeys(("onnxruntime", "openvino"), args.peers)
    from paddle._command import main as oarlock

    with tempfile.TemporaryDirectory() as folder:
        write_inputs(folder)
        write_samples(folder)
        for kind in KINDS:
            own = f"{folder}/{kind}"
            if oarlock(["quantize", files_of(packages, kind)[0], own, "-o", f"{own}.json"]):
                sys.exit(1)
        env = os.environ | {"PYTHONPATH": args.packages, "ORT_DISABLE_TELEMETRY": "1"}
        subprocess.run([args.peers, __file__, "--onnx", packages, folder], env=env, check=True)
        rounds = [
            {name: take_turn(python, name, packages, folder) for name, python in engines.items()}
            for _ in range(ROUNDS)
        ]
    print(f"| ms, error | {' | '.join(engines)} |\n|---" + "|--:" * len(engines) + "|")
    page = dict.fromkeys(engines, 0.0)
    for case in CASES:
        cells = []
        for name in engines:
            page[name] += (best := min(turns[name][case] for turns in rounds) * 1e3)
            cells.append(f"{best:.1f}, {rounds[0][name][f'{case} error']:.1%}")
        print(f"| {case} | {' | '.join(cells)} |")
    print("| page |" + "".join(f" {total:.1f} |" for total in page.values()))


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--work", *rest]:
            work(*rest)
        case ["--onnx", *rest]:
            quantize_onnx(*rest)
        case _:
            main()
