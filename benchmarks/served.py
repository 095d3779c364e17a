"""Time 20 exported models here and in PaddlePaddle, ONNX Runtime and OpenVINO, taking turns.

Each turn is a fresh process. A lead is the best peer's figure over ours, and the means of the
profiled and the held-out models are given apart. Our outputs must agree with a peer's.
"""

import argparse
import json
import math
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from engines import PEERS, best_time, load, peak_megabytes, take_turn
from served_models import HELD_OUT, PROFILED

ROUNDS = 2
FIGURES = "time", "memory", "first result"


def work(engine: str, folder: str) -> None:
    files = [f"{folder}/model.{suffix}" for suffix in ("json", "pdiparams", "onnx")]
    model, x = load(engine, *files), np.load(f"{folder}/x.npy")
    outputs = model(x)
    answer = {"first result": time.time(), "time": best_time(lambda: model(x))}
    samples = np.concatenate([y.ravel()[:: y.size // 500 | 1] for y in outputs]).tolist()
    print(json.dumps(answer | {"memory": peak_megabytes(), "samples": samples}))


def exported(name: str, peers: str, packages: list[str], home: Path) -> Path:
    """Paddle's export. Oarlock converts it to ONNX only where Paddle2ONNX cannot."""
    folder = home / re.sub(r"\W+", "-", name)
    if not (folder / "model.onnx").exists():
        folder.mkdir(parents=True, exist_ok=True)
        script = Path(__file__).with_name("served_models.py")
        env = os.environ | {"PYTHONPATH": os.pathsep.join(packages)}
        done = subprocess.run([peers, script, folder, name], env=env, capture_output=True)
        if not (folder / "x.npy").exists():
            sys.exit(f"Exporting {name} failed:\n{done.stderr.decode()[-1000:]}")
    if not (folder / "model.onnx").exists():
        import paddle

        paddle.onnx.export(f"{folder}/model.json", f"{folder}/model", opset_version=17)
    return folder


def agree(ours: list[float], peers: list[list[float]]) -> bool:
    """With one of them. Where random weights magnify rounding, they differ among themselves."""
    limit = max(5e-3 * np.abs(peers).max(), 2 * np.ptp(peers, axis=0).max())
    return any(len(ours) == len(own) and np.allclose(ours, own, 0, limit) for own in peers)


def measure(peers: str, folder: Path) -> dict[str, dict[str, float]]:
    """Each engine's best figures. A peer that cannot run the model is left out."""
    turns: dict[str, list[Any]] = {}
    with tempfile.TemporaryDirectory() as cache:
        cold = take_turn(sys.executable, "ours", folder, OARLOCK_CACHE_DIR=cache)
        for engine in [*PEERS, "ours"] * ROUNDS:
            python = sys.executable if engine == "ours" else peers
            try:
                turn = take_turn(python, engine, folder, OARLOCK_CACHE_DIR=cache)
            except RuntimeError:
                if engine == "ours":
                    raise
                continue
            turns.setdefault(engine, []).append(turn)
    if not agree(cold["samples"], [turns[peer][0]["samples"] for peer in turns.keys() & PEERS]):
        sys.exit(f"Our outputs for {folder} agree with no peer's.")
    best = {e: {key: min(turn[key] for turn in turns[e]) for key in FIGURES} for e in turns}
    best["ours"]["cold"] = cold["first result"]
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", required=True, metavar="PYTHON")
    parser.add_argument("--packages", required=True, nargs="+", help="what exporting imports")
    parser.add_argument("--models", required=True, type=Path, help="where exports are kept")
    parser.add_argument("--only", nargs="+", default=[""], metavar="PREFIX")
    args = parser.parse_args()
    packages = [os.path.abspath(path) for path in args.packages]
    print(f"| ms | Input | {' | '.join(PEERS)} | ours | lead | MB: best peer, ours | ", end="")
    print("First result, s: best peer, ours, cold |\n|---|---|" + "--:|" * 7)
    for group, models in {"Profiled": PROFILED, "Held out": HELD_OUT}.items():
        leads: dict[str, list[float]] = {key: [] for key in (*FIGURES, "cold")}
        for name in [name for name in models if name.startswith(tuple(args.only))]:
            row = measure(args.peers, exported(name, args.peers, packages, args.models))
            ours = row.pop("ours")
            best = {key: min(peer[key] for peer in row.values()) for key in FIGURES}
            best["cold"] = best["first result"]
            for key, found in leads.items():
                found.append(best[key] / ours[key])
            times = [row[peer]["time"] if peer in row else math.nan for peer in PEERS]
            cells = [name, "x".join(map(str, models[name].shape))]
            cells += [f"{seconds * 1e3:.1f}".replace("nan", "fails") for seconds in times]
            cells += [f"{ours['time'] * 1e3:.1f}", f"{leads['time'][-1]:.2f}"]
            cells.append(f"{best['memory']:.0f}, {ours['memory']:.0f}")
            cells.append(f"{best['cold']:.1f}, {ours['first result']:.1f}, {ours['cold']:.1f}")
            print(f"| {' | '.join(cells)} |", flush=True)
        if leads["time"]:
            speed, memory, first, cold = map(statistics.geometric_mean, leads.values())
            means = f"**{speed:.2f}** | **{memory:.2f}** | **{first:.2f}**, cold **{cold:.2f}**"
            print(f"| **{group}: mean lead** | | | | | | {means} |")


if __name__ == "__main__":
    work(*sys.argv[2:]) if sys.argv[1:2] == ["--work"] else main()
