"""What is refused before Ray is so much as imported."""

import pytest

from facetrail.cluster.connection import ClusterError, check_guarded, parse_address
from facetrail.core.errors import InputError
from servers import free_port

GUARDS = (
    "RAY_AUTH_MODE",
    "RAY_USE_TLS",
    "RAY_TLS_CA_CERT",
    "RAY_TLS_SERVER_CERT",
    "RAY_TLS_SERVER_KEY",
)


@pytest.mark.parametrize(
    ("typed", "parsed"),
    [(" Head:7000 ", ("head", 7000)), ("127.0.0.1", ("127.0.0.1", 6379)), ("[::1]:1", ("::1", 1))],
)
def test_addresses(typed, parsed):
    assert parse_address(typed) == parsed


@pytest.mark.parametrize(
    "typed", ["", "auto", "local", "ray://head:10001", "a:b", "a:99999", "a..b"]
)
def test_what_is_no_address(typed):
    with pytest.raises(InputError, match="HOST:PORT"):
        parse_address(typed)


@pytest.mark.parametrize("left_out", GUARDS)
def test_off_loopback_each_guard_is_needed(left_out, monkeypatch):
    for key, value in zip(GUARDS, ["token", "1", *[__file__] * 3], strict=True):
        monkeypatch.setenv(key, value)
    check_guarded("head.example")
    monkeypatch.delenv(left_out)
    for host in "localhost", "127.0.0.1", "::1":
        check_guarded(host)
    for host in "head.example", "192.0.2.1", "0.0.0.0", "127.0.0.2", "127.0.0.1.example":
        with pytest.raises(ClusterError, match=f"set {left_out}"):
            check_guarded(host)


@pytest.mark.slow
def test_no_cluster_is_one_clear_line(facetrail, samples, loopback_only):
    pytest.importorskip("setproctitle", reason="the ray extra is not installed")
    done = facetrail("index", samples / "cut/video.mp4", "--ray", f"127.0.0.1:{free_port()}")
    assert done.returncode == 1 and done.stderr.count("\n") == 1
    assert "no Ray cluster answers" in done.stderr
