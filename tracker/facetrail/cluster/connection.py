"""Joins a running Ray cluster, and refuses one that would carry faces over a network unguarded."""

import contextlib
import importlib.util
import logging
import os
import socket
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO, cast
from urllib.parse import urlsplit

from facetrail.core.errors import FacetrailError, InputError

log = logging.getLogger(__name__)

DEFAULT_PORT = 6379
CONNECT_TIMEOUT = 5.0  # s; Ray itself would go on trying for minutes
ATTEMPTS = 2  # of Ray's, to reach a head that is known to listen
# Given any other address, even 127.0.0.2, Ray may listen on every interface.
LOOPBACK = ("localhost", "127.0.0.1", "::1")
_EXTRA = ("ray", "setproctitle")
_TLS_FILES = ("RAY_TLS_CA_CERT", "RAY_TLS_SERVER_CERT", "RAY_TLS_SERVER_KEY")


class ClusterError(FacetrailError, ConnectionError):
    """The cluster cannot be used."""


@contextlib.contextmanager
def connected(address: str) -> Iterator[None]:
    """Call it on the main thread of a machine that is one of the cluster's nodes."""
    host, port = parse_address(address)
    if missing := [name for name in _EXTRA if importlib.util.find_spec(name) is None]:
        raise ClusterError(f"--ray needs {', '.join(missing)}: pip install '.[ray]'")
    check_guarded(host)
    try:
        socket.create_connection((host, port), CONNECT_TIMEOUT).close()
    except OSError as error:
        cause = error.strerror or "no answer"
        raise ClusterError(f"no Ray cluster answers at {address}: {cause}") from error
    with contextlib.redirect_stdout(cast(TextIO, _ResultsOnly(sys.stdout))), _joined(host, port):
        import ray

        # A head also answers on loopback when it listens to the whole network.
        nodes = ray.nodes()
        for node in nodes:
            check_guarded(node["NodeManagerAddress"])
        if not any(node["Alive"] and node["Resources"].get("CPU") for node in nodes):
            log.warning("The Ray cluster has no node with a CPU. Waiting for one to join.")
        yield


class _ResultsOnly:
    """Ray prints its notices, such as of a lost node, to standard output from a thread."""

    def __init__(self, output: TextIO) -> None:
        self._output = output

    def write(self, text: str) -> int:
        ours = threading.current_thread() is threading.main_thread()
        return (self._output if ours else sys.stderr).write(text)

    def __getattr__(self, name: str) -> object:
        return getattr(self._output, name)


def parse_address(address: str) -> tuple[str, int]:
    with contextlib.suppress(ValueError):
        parts = urlsplit(f"//{address.strip()}")
        plain = not parts.path and "@" not in address and parts.hostname not in ("auto", "local")
        if parts.hostname and plain:
            parts.hostname.encode("idna")
            return parts.hostname, parts.port or DEFAULT_PORT
    raise InputError("--ray takes the address that `ray start --head` printed, as HOST:PORT")


def check_guarded(host: str) -> None:
    """Whoever can reach an open Ray port can run code there, and read faces and passwords."""
    if host in LOOPBACK:
        return
    wanted = {"RAY_AUTH_MODE": "token", "RAY_USE_TLS": "1"}
    missing = [f"{key}={value}" for key, value in wanted.items() if os.environ.get(key) != value]
    missing += [key for key in _TLS_FILES if not Path(os.environ.get(key, "")).is_file()]
    if missing:
        raise ClusterError(
            f"the Ray node at {host} is not on loopback, so the cluster needs Ray's authentication "
            f"and TLS: set {', '.join(missing)} here and on every node"
        )


@contextlib.contextmanager
def _joined(host: str, port: int) -> Iterator[None]:
    from setproctitle import setproctitle

    # Ray records its driver's command line, which may hold a camera's password.
    setproctitle("facetrail")
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ.setdefault("RAY_NUM_REDIS_GET_RETRIES", str(ATTEMPTS))
    if host in LOOPBACK:
        # Despite its name, this is what keeps Ray on loopback on any system.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    import ray

    address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (ConnectionError, RuntimeError, ray.exceptions.RayError) as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise ClusterError(
            f"cannot join the Ray cluster at {address} ({cause}). This machine must be one of its "
            "nodes, with the same versions of Ray and Python, the same token and TLS"
        ) from error
    try:
        yield
    finally:
        ray.shutdown()
