"""The `oarlock` command. Each subcommand loads only what it needs."""

from __future__ import annotations

import argparse
import importlib
import io
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

import oarlock
from paddle._command.text import complain

MODEL = "a .json or .pdmodel file, its path without the suffix, or its folder"


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"expected a whole number from 1, got {text!r}")
    return int(text)


def _share(text: str) -> float:
    if not (number := float(text)) > 0:
        raise argparse.ArgumentTypeError(f"expected a number above 0, such as 0.05, got {text!r}")
    return number


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "oarlock",
        description="Work with Paddle's models, checkpoints and scripts.",
        epilog="The exit status is 1 if inspect or check finds something that Oarlock lacks, "
        "and 2 after an error.",
    )
    parser.add_argument("--version", action="version", version=f"oarlock {oarlock.__version__}")
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, module: str, text: str) -> argparse.ArgumentParser:
        own = commands.add_parser(name, help=text, description=text)
        own.set_defaults(module=f"{__name__}.{module}")
        return own

    inspect = command("inspect", "describing", "show what a model or a checkpoint holds")
    inspect.add_argument("path", help=f"a checkpoint, or {MODEL}")
    run = command("run", "serving", "run a model on .npy files")
    bench = command("bench", "serving", "time a model on .npy files")
    convert = command("convert", "converting", "write a model as JSON or ONNX")
    compile = command("compile", "compiling", "fill a cache with a model's plan and kernels")
    quantize = command("quantize", "quantizing", "write a model that computes in 8 bits")
    for own in (run, bench, convert, compile, quantize):
        own.add_argument("model", help=MODEL)
    for own in (run, bench):
        own.add_argument(
            "inputs", nargs="*", metavar="[NAME=]FILE", help="the inputs, in order or by name"
        )
        own.add_argument("--threads", type=_positive, metavar="N", help="use at most N threads")
    for own in (inspect, run, bench, convert, compile, quantize):
        own.add_argument("--weights", metavar="FILE", help="in place of the model's .pdiparams")
    run.add_argument("-o", "--output", metavar="FILE", help="save the outputs in this .npz file")
    bench.add_argument("--runs", type=_positive, default=20, metavar="N", help="default: 20")
    bench.add_argument("--profile", action="store_true", help="also rank its kernels by time")
    compile.add_argument(
        "--shapes",
        action="append",
        default=[],
        metavar="1x3x64x64[,...]",
        help="a shape for each input, in order. Repeat it for each size that you expect",
    )
    compile.add_argument("--cache", metavar="FOLDER", help="default: the cache in use")
    compile.add_argument("--level", help="avx512, avx2, sse or neon. Default: this very processor")
    convert.add_argument("output", help="the .json or .onnx file to write")
    convert.add_argument("--opset", type=_positive, metavar="N", help="the least ONNX opset")
    quantize.add_argument(
        "samples", nargs="+", metavar="SAMPLE", help="a .npy or .npz file of inputs, or a folder"
    )
    quantize.add_argument(
        "-o", "--output", required=True, metavar="FILE", help="the .json to write"
    )
    quantize.add_argument(
        "--max-error",
        type=_share,
        default=0.05,
        metavar="SHARE",
        help="leave layers in floats until each output is this close. Default: 0.05",
    )
    check = command("check", "checking", "list the Paddle names in scripts that Oarlock lacks")
    check.add_argument(
        "paths", nargs="+", metavar="PATH", help="a script, a folder or an installed package"
    )
    command("doctor", "diagnosing", "describe this installation, and what is slowing it")
    return parser


def _options(arguments: Sequence[str] | None) -> dict[str, Any]:
    """Inputs may follow an option, where older versions of argparse leave them over."""
    parsed, rest = (parser := _parser()).parse_known_args(arguments)
    if "inputs" in parsed and not any(word.startswith("-") for word in rest):
        parsed.inputs += rest
    elif rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    return vars(parsed)


def _reason(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename is not None:
        return f"{error.filename}: {error.strerror}."
    return str(error) or type(error).__name__


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one subcommand, and return the exit status."""
    options = _options(arguments)
    name, module = options.pop("command"), options.pop("module")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *rest: complain(name, str(message))
            status = getattr(importlib.import_module(module), name)(**options)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader has had enough, and the last flush must not fail again
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        if os.environ.get("OARLOCK_DEBUG") == "1":
            raise
        complain(name, _reason(error))
        return 2
    return status
