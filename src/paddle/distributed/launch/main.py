"""Run a script on several processes and machines, through mpiexec."""

from __future__ import annotations

import argparse
import os
import shutil
import socket
import subprocess
import sys

from oarlock.collectives import mpiexec

FIRST_PORT = 6070  # Paddle's. Endpoints only name ranks here: MPI picks its own ports.


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected one positive number, got {text!r}")
    return int(text)


def _cards(text: str) -> str:
    if not all(number.isdecimal() for number in text.split(",")):
        raise argparse.ArgumentTypeError(f"expected numbers with commas, got {text!r}")
    return text


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m paddle.distributed.launch", description=__doc__, allow_abbrev=False
    )

    def option(name: str, text: str, **details: object) -> None:
        default = os.getenv(f"PADDLE_{name.upper()}", details.pop("default", None))
        spellings = dict.fromkeys([f"--{name}", f"--{name.replace('_', '-')}"])
        parser.add_argument(*spellings, help=text, default=default, **details)  # type: ignore[arg-type]

    option("nproc_per_node", "processes on each machine", type=_count)
    cards = "each machine's GPUs, with commas: one for each process"
    parser.add_argument("--devices", "--gpus", "--selected_gpus", help=cards, type=_cards)
    option("nnodes", "machines; by default as many as --ips lists", type=_count)
    option("ips", "the machines' addresses, with commas; under Slurm, leave it out", default="")
    option("master", "address:port of the first machine; the port is not used", default="")
    option("host", "this machine's address", default="")
    option("rank", "this machine's number, if its address does not tell", type=int, default=-1)
    option("log_dir", "the folder for each rank's workerlog.N", default="log")
    option("job_id", "a name, passed on as PADDLE_JOB_ID", default="default")
    option("run_mode", "the only mode", choices=["collective"], default="collective")
    option("log_level", "has no effect")
    parser.add_argument("training_script", help="a Python file, or another program")
    parser.add_argument("training_script_args", nargs=argparse.REMAINDER)
    return parser


def _is_this_machine(address: str) -> bool:
    for family, kind, *_, place in socket.getaddrinfo(address, 0, type=socket.SOCK_DGRAM):
        try:
            with socket.socket(family, kind) as probe:
                probe.bind(place)
            return True
        except OSError:
            continue
    return False


def _hosts(args: argparse.Namespace) -> tuple[list[str], int, bool]:
    """The machines' addresses, their number, and whether this is the first."""
    hosts = [host.strip() for host in args.ips.split(",") if host.strip()]
    master = args.master.rpartition("//")[2].partition(":")[0]
    machines = args.nnodes or len(hosts) or 1
    if hosts and not len(hosts) == len(set(hosts)) == machines:
        raise ValueError(f"--ips must list {machines} different machines, got {hosts}.")
    if machines == 1:
        return hosts or [args.host or master or "127.0.0.1"], 1, True
    if not hosts and "SLURM_JOB_ID" not in os.environ:
        raise ValueError(
            f"MPI starts the ranks on all {machines} machines from the first, over ssh, so it "
            "needs their addresses. Pass --ips=FIRST,SECOND,... or run under Slurm."
        )
    if master in hosts:
        hosts.insert(0, hosts.pop(hosts.index(master)))
    if args.rank >= 0 or not hosts:
        first = (args.rank if args.rank >= 0 else int(os.getenv("SLURM_NODEID", "0"))) == 0
        return hosts, machines, first
    if args.host in hosts:
        return hosts, machines, args.host == hosts[0]
    if (own := next((host for host in hosts if _is_this_machine(host)), None)) is None:
        raise ValueError(f"this machine is not among --ips {hosts}. Say which it is with --host.")
    return hosts, machines, own == hosts[0]


def _program(script: str) -> list[str]:
    if os.path.isfile(script) and (script.endswith(".py") or not os.access(script, os.X_OK)):
        return [sys.executable, script]
    if found := shutil.which(script) or shutil.which(os.path.abspath(script)):
        return [found]
    raise ValueError(f"there is no script at {script}.")


def launch() -> None:
    """Read the command line, and become the job. Its exit status is the first failing rank's."""
    parser = _parser()
    args = parser.parse_args()
    try:
        program = _program(args.training_script) + args.training_script_args
        cards = args.devices.split(",") if args.devices else []
        args.nproc_per_node = args.nproc_per_node or len(cards) or 1
        if 0 < len(cards) < args.nproc_per_node:
            raise ValueError(
                f"{args.nproc_per_node} processes need as many --devices, got {cards}."
            )
        hosts, machines, first = _hosts(args)
        if not first:
            print("The first machine starts this one's ranks, over ssh or Slurm. Nothing to do.")
            return
        ports = range(FIRST_PORT, FIRST_PORT + args.nproc_per_node)
        endpoints = [f"{host}:{port}" for host in hosts for port in ports]
        variables = {
            "PADDLE_TRAINER_ENDPOINTS": ",".join(endpoints),
            "PADDLE_MASTER": args.master or "".join(endpoints[:1]),
            "PADDLE_NNODES": str(machines),
            "PADDLE_DEVICES": args.devices or "",
            "PADDLE_JOB_ID": args.job_id,
            "PADDLE_LOG_DIR": (log_dir := os.path.abspath(args.log_dir)),
        }
        if machines * args.nproc_per_node == 1:
            words, env = mpiexec.supervised(program, log_dir), {**os.environ, **variables}
        else:
            layout = args.nproc_per_node, machines, hosts
            words, env = mpiexec.command(mpiexec.supervised(program, log_dir), *layout, variables)
        if os.name == "nt":  # there, execve starts another process and exits with 0
            sys.exit(subprocess.call(words, env=env))
        os.execve(words[0], words, env)
    except (ValueError, RuntimeError, OSError) as error:
        parser.exit(2, f"launch: {error}\n")
