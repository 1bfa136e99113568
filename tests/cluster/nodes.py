"""A real Ray cluster of two nodes, with a token and TLS, in a network that has only loopback."""

import contextlib
import ctypes
import os
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from servers import listening, program, wait_for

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
    def __init__(self, folder, *arguments):
        command = [Path(sys.executable).with_name("ray"), "start", "--block", "--num-cpus=1"]
        command += ["--node-ip-address=127.0.0.1", "--disable-usage-stats", *arguments]
        command += ["--object-store-memory=100000000", "--include-log-monitor=false"]
        self._log = folder / f"node-{secrets.token_hex(2)}.txt"
        # A node has neither the head's data folder nor its models.
        elsewhere = {"FACETRAIL_HOME": str(folder / "no store"), "FACETRAIL_MODELS": "/nowhere"}
        with self._log.open("w") as log:
            self.process = psutil.Popen(
                command, stdout=log, stderr=log, env=os.environ | elsewhere, cwd=folder
            )

    def wait(self):
        wait_for(lambda: "--block" in self._log.read_text() or self.process.poll() is not None, 240)
        assert self.process.poll() is None, self._log.read_text()
        return self

    def runs(self, title):
        """Whether one of its workers is at this task."""
        with contextlib.suppress(psutil.Error):
            return any(title in " ".join(p.cmdline()) for p in self.process.children(True))

    def kill(self):
        """Every process of the node at once, as a power cut would."""
        if self.process.poll() is None:
            for process in [*self.process.children(recursive=True), self.process]:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
            self.process.wait()


class Cluster:
    address = f"127.0.0.1:{PORT}"

    def __init__(self, folder):
        self.folder, self.worker = folder, None
        options = "--head", f"--port={PORT}", "--include-dashboard=false", "--no-monitor"
        self.head = Node(folder, *options, f"--temp-dir={folder}/ray")

    def second_node(self):
        """Start it, unless it is running."""
        if self.worker is None or self.worker.process.poll() is not None:
            wait_for(lambda: listening(PORT), 240)
            self.worker = Node(self.folder, f"--address={self.address}")
        self.head.wait()
        return self.worker.wait()

    def kill(self):
        for node in filter(None, [self.worker, self.head]):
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
        cluster = Cluster(folder)
        try:
            yield cluster
        finally:
            cluster.kill()
