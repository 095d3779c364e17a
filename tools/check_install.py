"""Install Oarlock as users do, into clean environments outside the checkout, and run it there.

Each Python gets the wheel with the newest dependencies. The first also gets a local git URL with
the oldest that `pyproject.toml` allows, and an installation over real PaddlePaddle.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
SUITES = PROJECT.parent / "shared" / "seeds" / "run"  # Paddle's own tests, if they are at hand


def pip(python: str | Path, *args: str | Path) -> None:
    command = [python, "-m", "pip", "--quiet", "--disable-pip-version-check", *args]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)


def environment(python: str, folder: Path) -> Path:
    subprocess.run([python, "-m", "venv", "--clear", folder], check=True)
    return folder / "bin" / "python"


def oldest() -> list[str]:
    """Each dependency at its lower bound."""
    needs = tomllib.loads((PROJECT / "pyproject.toml").read_text("utf-8"))["project"]
    return [re.sub(r">=([\d.]+).*", r"==\1", need) for need in needs["dependencies"]]


def try_out(what: str, python: Path, *packages: str) -> None:
    pip(python, "install", *packages, "scikit-learn", "pytest", "parameterized")
    folder = python.parents[1]
    env = os.environ | {"PATH": f"{python.parent}{os.pathsep}{os.environ['PATH']}"}
    demo = shutil.copy(PROJECT / "examples" / "digits.py", folder)
    commands = [[python, demo], [python.with_name("oarlock"), "check", demo]]
    for command in commands + [[SUITES]] * SUITES.exists():
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{what}: {command} failed\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
        print(f"{what}: {done.stdout.strip().splitlines()[-1]}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pythons", nargs="+")
    pythons = parser.parse_args().pythons
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch, "environment")
        pip(environment(pythons[0], home), "wheel", "--no-deps", "--wheel-dir", scratch, PROJECT)
        (wheel,) = Path(scratch).glob("oarlock-*-py3-none-any.whl")
        for python in pythons:
            try_out(f"{python}, wheel, newest", environment(python, home), str(wheel))
        url = f"git+{PROJECT.as_uri()}"
        try_out(f"{pythons[0]}, git, oldest", environment(pythons[0], home), url, *oldest())

        pip(python := environment(pythons[0], home), "install", "--no-deps", "paddlepaddle==3.3.1")
        pip(python, "install", wheel)
        done = subprocess.run([python, "-c", "import paddle"], capture_output=True, text=True)
        if "pip uninstall paddlepaddle oarlock" not in done.stderr:
            sys.exit(f"over PaddlePaddle, the repair message is missing:\n{done.stderr}")
        print("over PaddlePaddle:", done.stderr.splitlines()[-1])


if __name__ == "__main__":
    main()
