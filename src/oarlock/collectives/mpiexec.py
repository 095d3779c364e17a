"""The command that starts a job, in the words of the mpiexec that is installed."""

from __future__ import annotations

import importlib.util
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence

# Open MPI passes only the variables that it is told to on to other machines.
FORWARDED = (
    "PATH",
    "PYTHON",
    "LD_LIBRARY_PATH",
    "OMP_",
    "MPI4PY_",
    "OARLOCK_",
    "PADDLE_",
    "FLAGS_",
)
# On one machine nothing needs a network. Variables that are already set win.
ONE_MACHINE = {
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo0" if sys.platform == "darwin" else "lo",
    "UCX_TLS": "self,sm",
}


def find() -> str:
    if not (program := shutil.which("mpiexec")) or not importlib.util.find_spec("mpi4py"):
        raise RuntimeError(
            f"several processes need {'mpi4py' if program else 'MPI, and mpiexec is not on PATH'}. "
            "Install Open MPI (`apt install openmpi-bin`, `conda install -c conda-forge openmpi`, "
            "or your cluster's module), and `pip install 'mpi4py>=4'`, which is Oarlock's extra "
            "`mpi`."
        )
    return program


def supervised(program: Sequence[str], log_dir: str = "", owner: int = 0) -> list[str]:
    """The command that runs `program` as a rank, until at most the process `owner` ends."""
    # One plain word, because mpiexec reads words such as ":" as its own.
    task = json.dumps([list(program), log_dir, owner]).encode().hex()
    return [sys.executable, "-m", "oarlock.collectives.supervisor", task]


def command(
    program: Sequence[str],
    per_machine: int,
    machines: int = 1,
    hosts: Sequence[str] = (),
    variables: Mapping[str, str] = {},
) -> tuple[list[str], dict[str, str]]:
    """The arguments and environment that run `program` on each rank.

    Without `hosts`, several machines are those of the scheduler's allocation.
    """
    words, env = [find()], {**os.environ, **variables}
    banner = subprocess.run([*words, "--version"], capture_output=True, text=True).stdout
    env.setdefault("HWLOC_COMPONENTS", "-gl")  # or it tries to open every X display
    if machines == 1:
        env = ONE_MACHINE | env
    words += ["-n", str(per_machine * machines)]
    if "Open MPI" in banner or "OpenRTE" in banner:
        words += ["--bind-to", "none", "--oversubscribe", "--map-by", f"ppr:{per_machine}:node"]
        if hasattr(os, "geteuid") and os.geteuid() == 0:  # as is usual in a container
            words.append("--allow-run-as-root")
        if machines == 1:
            hosts = ["localhost"]
            if "OpenRTE" in banner:  # version 4 would ask for ssh
                env.setdefault("OMPI_MCA_plm", "isolated")
        else:
            words += [word for name in env if name.startswith(FORWARDED) for word in ("-x", name)]
        if hosts:
            words += ["--host", ",".join(f"{host}:{per_machine}" for host in hosts)]
    else:
        words += ["-ppn", str(per_machine)]
        if machines == 1:
            words += ["-launcher", "fork", "-hosts", "127.0.0.1", "-localhost", "127.0.0.1"]
        elif hosts:
            words += ["-hosts", ",".join(hosts)]
    return [*words, *program], env
