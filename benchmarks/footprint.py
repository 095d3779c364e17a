"""Measure memory and first-call times, each in a fresh process, beside PyTorch where that applies.

Memory is the process's peak resident size, which Linux reports.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import textwrap
import time
from pathlib import Path

START = """
import sys, time
from workloads import *

def memory(field="VmHWM"):
    return int(open("/proc/self/status").read().split(field + ":")[1].split()[0]) / 1024
"""
TRAINING = """
    before, step = memory("VmRSS"), WORKLOADS["model/{}"]()
    for _ in range(8):
        step()
    print(f"{{memory():.0f}} MB, {{memory() - before:.0f}} MB of it after the import")
"""
ATTENTION = """
    q = normal(1, {}, 4, 64, grad=True)
    before = memory("VmRSS")
    F.scaled_dot_product_attention(q, q, q, is_causal=True).sum().backward()
    print(f"{{memory() - before:.0f}} MB")
"""
THOUSAND_STEPS = """
    step, sizes = train(resnet18, 2, 3, 32, 32), []
    for count in (50, 1000):
        for _ in range(count):
            step()
        sizes.append(memory("VmRSS"))
    print(f"{sizes[0]:.0f} MB, then {sizes[1]:.0f} MB")
"""
FIRST_STEP = """
    step, times = WORKLOADS["model/resnet18-train"](), []
    for _ in range(2):
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    print(f"{times[0]:.1f} s, then {times[1]:.2f} s")
"""


def run(code: str, python: str = sys.executable, mode: str = "paddle", **env: str) -> str:
    command = [os.path.abspath(python), "-c", START + textwrap.dedent(code), *mode.split()]
    return subprocess.check_output(
        command, cwd=Path(__file__).parent, env=os.environ | env, text=True
    ).strip()


def import_time(module: str) -> float:
    def once() -> float:
        start = time.perf_counter()
        subprocess.run([sys.executable, "-c", f"import {module}"], check=True)
        return time.perf_counter() - start

    return statistics.median(once() for _ in range(9))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--torch", required=True, metavar="PYTHON")
    torch = parser.parse_args().torch

    for module in ("numpy", "paddle", "paddle; paddle.ones([1])"):
        print(f"python -c 'import {module}': {import_time(module) * 1e3:.0f} ms")
    with tempfile.TemporaryDirectory() as cache:
        for state in ("empty", "filled"):
            print(f"first ResNet-18 step, cache {state}:", run(FIRST_STEP, OARLOCK_CACHE_DIR=cache))
    for model in ("resnet18-train", "transformer-train"):
        code = TRAINING.format(model)
        run(code)  # so that compiling is not measured
        print(f"{model}: {run(code)}; PyTorch {run(code, torch, 'torch')}")
    for length in (2048, 4096, 8192):
        print(f"attention with its gradient at length {length}:", run(ATTENTION.format(length)))
    print("ResNet-18 after 50 and 1,050 steps:", run(THOUSAND_STEPS))


if __name__ == "__main__":
    main()
