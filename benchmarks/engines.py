"""Running an exported model in Oarlock, PaddlePaddle, ONNX Runtime or OpenVINO, a process each."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

THREADS = len(os.sched_getaffinity(0))
PEERS = "paddle+oneDNN", "onnxruntime", "openvino"


def load(engine: str, program: str, weights: str, onnx: str) -> Callable[[Any], list[Any]]:
    """A model of one input, as a function. It computes in float32, on all cores."""
    if engine == "onnxruntime":
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = THREADS
        session = onnxruntime.InferenceSession(onnx, options)
        return lambda images: session.run(None, {session.get_inputs()[0].name: images})
    if engine == "openvino":
        import openvino

        settings = {"INFERENCE_NUM_THREADS": THREADS, "INFERENCE_PRECISION_HINT": "f32"}
        settings["ENABLE_HYPER_THREADING"] = True
        compiled = openvino.Core().compile_model(onnx, "CPU", settings)
        return lambda images: list(compiled(images).values())

    from paddle import inference

    config = inference.Config(program, weights)
    config.disable_glog_info()
    config.enable_mkldnn()
    if program.endswith(".pdmodel"):
        config.enable_memory_optim()  # as PaddleOCR does
    config.set_cpu_math_library_num_threads(THREADS)
    predictor = inference.create_predictor(config)

    def predict(images: Any) -> list[Any]:
        predictor.get_input_handle(predictor.get_input_names()[0]).copy_from_cpu(images)
        predictor.run()
        return [predictor.get_output_handle(n).copy_to_cpu() for n in predictor.get_output_names()]

    return predict


def best_time(function: Callable[[], Any]) -> float:
    times: list[float] = []
    while len(times) < 2 or sum(times) < 0.7:
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def peak_megabytes() -> float:
    with open("/proc/self/status") as status:
        return int(status.read().split("VmHWM:")[1].split()[0]) / 1024


def take_turn(python: str, *args: Any, **env: str) -> dict[str, Any]:
    """Run this script with `--work`. Its last line is JSON, with the time of its "first result"."""
    env = {**os.environ, "OMP_NUM_THREADS": str(THREADS), "ORT_DISABLE_TELEMETRY": "1", **env}
    env.pop("PYTHONDONTWRITEBYTECODE", None)
    start = time.time()
    done = subprocess.run([python, sys.argv[0], "--work", *args], env=env, capture_output=True)
    if done.returncode:
        raise RuntimeError(f"{args[0]} failed:\n{done.stderr.decode()[-1000:]}")
    answer = json.loads(done.stdout.splitlines()[-1])
    return answer | {"first result": answer["first result"] - start}
