"""A real Ray cluster of two nodes, with a token and TLS, in a network that has only loopback."""

import contextlib
import ctypes
import json
import os
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from servers import program

CLONE_NEWNET = 0x40000000
PORT = 6379


@contextlib.contextmanager
def loopback_only():
    """Move this thread, and whatever it starts, into a network namespace, as `unshare -n` does.

    Ray may ask outside addresses where it is running. Here there is no way out.
    """
    if sys.platform != "linux":
        pytest.skip("Ray is only run in a network namespace, which needs Linux")
    libc, ip = ctypes.CDLL(None, use_errno=True), program("ip")
    with Path("/proc/thread-self/ns/net").open() as before:
        if libc.unshare(CLONE_NEWNET):
            pytest.skip("no network namespace can be made: run as root, or under `unshare -rn`")
        try:
            subprocess.run([ip, "link", "set", "lo", "up"], check=True)
            links = subprocess.check_output([ip, "-o", "link", "show", "up"], text=True)
            assert [line.split()[1] for line in links.splitlines()] == ["lo:"]
            yield
        finally:
            assert libc.setns(before.fileno(), CLONE_NEWNET) == 0


class Node:
    def __init__(self, pids):
        self._roots = [psutil.Process(pid) for pid in pids]

    def processes(self):
        found = []
        for root in self._roots:
            with contextlib.suppress(psutil.NoSuchProcess):
                found += [root, *root.children(recursive=True)]
        return found

    def runs(self, title):
        """Its worker that is at this task, if any."""
        for process in self.processes():
            with contextlib.suppress(psutil.NoSuchProcess):
                if title in " ".join(process.cmdline()):
                    return process
        return None

    def kill(self):
        """Every process of the node at once, as a power cut would."""
        for process in self.processes():
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        self._roots = []


class Cluster:
    address = f"127.0.0.1:{PORT}"

    def __init__(self, folder, starter):
        self.folder, self._starter, self._nodes = folder, starter, []

    @property
    def head(self):
        return self._nodes[0]

    def second_node(self):
        """Start it, unless it is running."""
        while len(self._nodes) < 2 or not self._nodes[-1].processes():
            print(file=self._starter.stdin, flush=True)
            self._nodes.append(Node(json.loads(self._starter.stdout.readline())))
        return self._nodes[-1]

    def kill(self):
        for node in [*self._nodes, Node([self._starter.pid])]:
            node.kill()


@contextlib.contextmanager
def two_nodes():
    pytest.importorskip("setproctitle", reason="the ray extra is not installed")
    # Not pytest's own folder: its path is too long for Ray's sockets.
    with (
        loopback_only(),
        tempfile.TemporaryDirectory() as name,
        pytest.MonkeyPatch.context() as patch,
    ):
        folder = Path(name)
        request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=ray -keyout key.pem -out cert.pem"
        command = [program("openssl"), *request.split(), "-addext", "subjectAltName=IP:127.0.0.1"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        # Without this file the head asks clouds' metadata services, even with statistics off.
        (folder / "ray_bootstrap_config.yaml").write_text("{}")
        for key, value in {
            "HOME": folder,
            "RAY_TMPDIR": folder,
            "RAY_USAGE_STATS_ENABLED": 0,
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": 0,
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(16),
            "RAY_USE_TLS": 1,
            "RAY_TLS_CA_CERT": folder / "cert.pem",
            "RAY_TLS_SERVER_CERT": folder / "cert.pem",
            "RAY_TLS_SERVER_KEY": folder / "key.pem",
        }.items():
            patch.setenv(key, str(value))
        # A node has neither the head's data folder nor its models.
        elsewhere = {"FACETRAIL_HOME": str(folder / "no store"), "FACETRAIL_MODELS": "/nowhere"}
        command = [sys.executable, Path(__file__).with_name("add_nodes.py"), str(PORT)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, env=os.environ | elsewhere, cwd=folder, **pipes) as starter:
            cluster = Cluster(folder, starter)
            try:
                cluster.second_node()
                yield cluster
            finally:
                cluster.kill()
