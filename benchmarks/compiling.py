"""Measure what `to_static` costs: its first call beside torch.compile's, depth, and memory."""

import argparse
import sys
import tempfile

from footprint import run

FIRST_CALL = """
    step, start = WORKLOADS["model/{}"](), time.perf_counter()
    step()
    print(f"{{time.perf_counter() - start:.1f}} s")
"""
DEPTH = """
    def first_call(depth):
        step = train(lambda: nn.Sequential(*[Attention(64, 4) for _ in range(depth)],
                                           Apply(lambda x: x.mean(1))), 2, 16, 64)
        start = time.perf_counter()
        step()
        return f"{time.perf_counter() - start:.2f} s"

    first_call(2)  # for the kernels
    print(first_call(12), "and", first_call(120))
"""
MEMORY = """
    step = WORKLOADS["model/{}"]()
    before = memory("VmRSS")
    for _ in range(4):
        step()
    print(f"{{memory() - before:.0f}} MB")
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--torch", required=True, metavar="PYTHON")
    torch = parser.parse_args().torch

    for model in ("mlp-train", "resnet18-infer", "resnet18-train", "transformer-train"):
        with tempfile.TemporaryDirectory() as cache:
            code, empty = FIRST_CALL.format(model), dict(OARLOCK_CACHE_DIR=f"{cache}/ours")
            ours = run(code, sys.executable, "paddle --compiled", **empty)
            peer = run(code, torch, "torch --compiled", TORCHINDUCTOR_CACHE_DIR=cache, TMPDIR=cache)
        print(f"{model}, first call with empty caches: {ours}; torch.compile {peer}", flush=True)
    print("first step of 12 and 120 transformer blocks:", run(DEPTH, mode="paddle --compiled"))
    for model in ("resnet18-infer", "mobilenet-infer", "transformer-infer"):
        code, modes = MEMORY.format(model), ("paddle --compiled", "paddle") * 2
        *_, planned, eager = (run(code, mode=mode) for mode in modes)  # the first two compile
        print(f"{model}, memory for running: {planned}; eager {eager}")


if __name__ == "__main__":
    main()
