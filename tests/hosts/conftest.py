"""Two hosts with sshd: network namespaces that veth joins to each other and to nothing else."""

import contextlib
import os
import shutil
import signal
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest
from jobs import wait_until

ADDRESSES = ["10.77.0.1", "10.77.0.2"]
SERVER = """
ListenAddress {address}
HostKey {keys}/host
AuthorizedKeysFile {keys}/user.pub
PidFile {keys}/{address}.pid
AuthenticationMethods publickey
StrictModes no
"""
CLIENT = """
IdentityFile {keys}/user
UserKnownHostsFile {keys}/known_hosts
BatchMode yes
"""


class Host(NamedTuple):
    address: str
    namespace: str
    keys: Path

    def ip(self, line):
        subprocess.run(["ip", "-n", self.namespace, *line.split()], check=True)

    def command(self, *words):
        """Runs there, under a host name of its own, and finds an ssh that knows the keys."""
        script = f'hostname host-{self.address[-1]} && PATH={self.keys}:$PATH exec "$@"'
        inside = ["ip", "netns", "exec", self.namespace, "unshare", "--uts"]
        return [*inside, "sh", "-c", script, "sh", *map(str, words)]

    def processes(self):
        return [*map(int, subprocess.check_output(["ip", "netns", "pids", self.namespace]).split())]

    def boot(self):
        (config := self.keys / f"{self.address}.conf").write_text(SERVER.format(**self._asdict()))
        (started := self.keys / f"{self.address}.pid").unlink(missing_ok=True)
        subprocess.run(self.command("/usr/sbin/sshd", "-f", config), check=True)
        wait_until(started.exists, 10, "sshd did not start")

    def kill(self):
        for process in self.processes():
            with contextlib.suppress(ProcessLookupError):
                os.kill(process, signal.SIGKILL)


@pytest.fixture
def hosts(tmp_path_factory):
    keys = tmp_path_factory.mktemp("keys")
    for name in ("host", "user"):
        subprocess.run(
            ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", keys / name], check=True
        )
    (keys / "known_hosts").write_text(f"{','.join(ADDRESSES)} {(keys / 'host.pub').read_text()}")
    (keys / "config").write_text(CLIENT.format(keys=keys))
    (keys / "ssh").write_text(f'#!/bin/sh\nexec {shutil.which("ssh")} -F {keys}/config "$@"\n')
    (keys / "ssh").chmod(0o755)
    os.makedirs("/run/sshd", exist_ok=True)  # its empty folder, which Debian's service would make

    found = [Host(address, f"oarlock-{os.getpid()}-{address}", keys) for address in ADDRESSES]
    with contextlib.ExitStack() as stack:
        for host in found:
            subprocess.run(["ip", "netns", "add", host.namespace], check=True)
            stack.callback(subprocess.run, ["ip", "netns", "delete", host.namespace])
            stack.callback(host.kill)
        found[0].ip(f"link add wire type veth peer name wire netns {found[1].namespace}")
        for host in found:
            host.ip(f"address add {host.address}/24 dev wire")
            host.ip("link set wire up")
            host.ip("link set lo up")
            host.boot()
        yield found
