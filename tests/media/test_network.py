"""Logins, certificates and refusals, against a camera that notes what it is sent."""

import contextlib
import hashlib
import itertools
import os
import ssl
import subprocess
import sys
import time
from itertools import repeat

import pytest

from facetrail.cameras import live
from facetrail.cameras.authentication import Challenge, challenges_in, strongest
from facetrail.cameras.certificates import KnownCertificates
from facetrail.cameras.live import LiveSource, State
from facetrail.cameras.sources import Fault, parse_source
from media.cameras import COLOUR, Camera, certificate, outcome
from servers import ffmpeg, wait_for

SCHEMES = pytest.mark.parametrize("scheme", ["rtsp", "rtsps", "http", "https"])
TLS = pytest.mark.parametrize("scheme", ["rtsps", "https"])


@pytest.fixture(scope="module")
def pems(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")
    return certificate(folder, "own"), certificate(folder, "other", "DNS:camera.example")


@pytest.fixture
def start(scheme, pems):
    with contextlib.ExitStack() as stack:
        shown = {"certificates": repeat(pems[0]) if scheme.endswith("s") else None}
        yield lambda **habits: stack.enter_context(Camera(**shown | habits))


@SCHEMES
@pytest.mark.parametrize(
    "offers",
    ["", "Basic", "Digest", "MD5", "MD5-sess", "SHA-256", "SHA-512-256", "MD5 SHA-256 Basic"],
)
@pytest.mark.slow
def test_every_kind_of_login_works_and_a_wrong_one_is_sent_once(scheme, offers, start):
    assert outcome(start(offers=offers.split()).url(scheme)).fault is None
    if offers:
        camera = start(offers=offers.split())
        assert outcome(camera.url(scheme, "wrong")).fault is Fault.WRONG_PASSWORD
        assert [login.split()[0] for login in camera.logins] == [
            "Basic" if offers == "Basic" else "Digest"
        ]


@pytest.mark.parametrize("scheme", ["rtsp", "http"])
@pytest.mark.parametrize("one_header", [True, False])
@pytest.mark.parametrize(
    "offers", ["Basic MD5", "MD5 Basic", "NTLM Basic SHA-256", "NTLM Digest", "NTLM Basic"]
)
def test_the_password_goes_as_basic_only_if_there_is_no_digest(scheme, one_header, offers, start):
    camera = start(offers=offers.split(), one_header=one_header)
    assert outcome(camera.url(scheme)).fault is None
    expected = "Basic" if offers == "NTLM Basic" else "Digest"
    assert {login.split()[0] for login in camera.logins} == {expected}


@pytest.mark.parametrize(
    "header",
    [
        'Negotiate YII/x+z==, Basic realm="Digest", DIGEST Realm="a b",qop="auth",nonce="n"',
        'Digest realm="a b" qop="auth" nonce="n" Basic realm="other"',
        "Digest realm = a b, qop=auth,auth-int, nonce=n",
    ],
)
def test_a_digest_is_found_however_the_header_is_written(header):
    fields = {"realm": "a b", "qop": "auth", "nonce": "n"}
    assert strongest(challenges_in([header])) == Challenge("digest", fields)


@SCHEMES
@pytest.mark.parametrize(("offers", "cause"), [("NTLM", "NTLM"), ("Basic SHA-3", "kind of Digest")])
def test_a_login_that_we_lack_is_sent_nothing(scheme, offers, cause, start):
    camera = start(offers=offers.split(), one_header=True)
    assert cause in outcome(camera.url(scheme)).message
    assert not camera.logins


@pytest.mark.parametrize("scheme", ["http", "rtsps"])
@pytest.mark.parametrize("realm", ["Küche", "Küche".encode().decode("latin-1"), '7" screen', ""])
def test_a_realm_is_given_back_byte_for_byte(scheme, realm, start):
    camera = start(offers=["Digest"], realm=realm)
    assert outcome(camera.url(scheme)).fault is None
    assert 'opaque=""' in camera.logins[0]


@pytest.mark.parametrize("scheme", ["rtsp", "https"])
def test_all_the_channels_of_a_recorder_cannot_lock_its_account(scheme, start, monkeypatch):
    assert sum(live.LOGIN_RETRIES) > 30 * 60
    monkeypatch.setattr(live, "LOGIN_RETRIES", (0.01,))
    camera = start()
    with contextlib.ExitStack() as stack:
        urls = (camera.url(scheme, "wrong", f"channel{number}") for number in range(8))
        sources = [stack.enter_context(LiveSource(parse_source(url))) for url in urls]
        wait_for(lambda: all(source.status.fault is Fault.WRONG_PASSWORD for source in sources))
        time.sleep(0.3)
    assert len(camera.logins) == 3
    assert outcome(camera.url(scheme)).fault is None


@pytest.mark.parametrize("scheme", ["rtsp", "rtsps"])
@pytest.mark.parametrize(
    ("method", "status", "cause"),
    [("SETUP", 453, "too many viewers"), ("PLAY", 453, "too many viewers"), ("SETUP", 461, "TCP")],
)
def test_a_refusal_names_its_cause(scheme, method, status, cause, start):
    assert cause in outcome(start(answers={method: status}).url(scheme)).message


@pytest.mark.parametrize("offers", ["Basic", "Basic MD5"])
def test_a_camera_without_tcp_is_read_over_udp(offers):
    with Camera(tcp=False, offers=offers.split(), one_header=True) as camera:
        assert outcome(camera.url("rtsp")).fault is None


@pytest.mark.parametrize("scheme", ["rtsps"])
@pytest.mark.slow
def test_the_requests_that_keep_a_stream_alive_carry_the_login(scheme, start):
    camera = start(offers=["SHA-256"])
    with LiveSource(parse_source(camera.url(scheme))):
        wait_for(lambda: "PLAY" in "".join(camera.requests[:-1]))
    assert "Authorization: Digest" in camera.requests[-1]


@SCHEMES
def test_no_camera_is_reached_through_a_proxy(scheme, start, monkeypatch):
    with Camera() as proxy:
        for name in "http_proxy", "https_proxy", "all_proxy":
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.port}")
        for name in "no_proxy", "NO_PROXY":
            monkeypatch.delenv(name, raising=False)
        assert outcome(start().url(scheme)).fault is None
    assert not proxy.requests


@TLS
@pytest.mark.slow
def test_a_changed_certificate_is_told_nothing_until_the_user_accepts(scheme, start, pems):
    camera = start()
    assert outcome(camera.url(scheme)).fault is None
    camera.certificates = repeat(pems[1])
    with LiveSource(parse_source(camera.url(scheme, path="door?new"))) as source:
        wait_for(lambda: source.status.fault is Fault.CERTIFICATE)
        assert fingerprint(pems[1]) in source.status.message
        assert not any("new" in request for request in camera.requests)
    with LiveSource(parse_source(camera.url(scheme))) as source:
        advice = wait_for(lambda: source.status.message).partition("with: ")[2]
        subprocess.run([sys.executable, "-m", *advice.split()], check=True, capture_output=True)
        wait_for(lambda: source.take(1))
    camera.certificates = repeat(pems[0])
    assert outcome(camera.url(scheme)).fault is Fault.CERTIFICATE


@TLS
@pytest.mark.parametrize("honest", [1, 2, 3])
@pytest.mark.slow
def test_each_connection_is_checked_and_not_just_the_first(scheme, honest, start, pems):
    camera, served = start(), []
    KnownCertificates().accept(parse_source(camera.url(scheme)), fingerprint(pems[0]))

    def swapping():
        for pem in itertools.chain([pems[0]] * honest, repeat(pems[1])):
            served.append((pem, len(camera.logins)))
            yield pem

    camera.certificates = swapping()
    outcome(camera.url(scheme))
    assert all(before == len(camera.logins) for pem, before in served if pem == pems[1])


def fingerprint(pem):
    der = ssl.PEM_cert_to_DER_cert("-----BEGIN C" + pem.read_text().split("-----BEGIN C")[1])
    return hashlib.sha256(der).hexdigest()


@TLS
@pytest.mark.slow
def test_a_trusted_certificate_for_the_host_may_change(scheme, start, pems, tmp_path, monkeypatch):
    renewed, camera = certificate(tmp_path, "renewed"), start()
    (tmp_path / "trusted").write_text("".join(pem.read_text() for pem in (*pems, renewed)))
    monkeypatch.setenv("SSL_CERT_FILE", os.fspath(tmp_path / "trusted"))
    untrusted = certificate(tmp_path, "impostor")
    faults = []
    for pem in pems[0], untrusted, renewed, pems[1]:  # the last is trusted for another host
        camera.certificates = repeat(pem)
        faults.append(outcome(camera.url(scheme)).fault)
    assert faults == [None, Fault.CERTIFICATE, None, Fault.CERTIFICATE]


@TLS
def test_a_damaged_list_of_certificates_admits_nobody(scheme, start, home):
    home.mkdir()
    KnownCertificates().path.write_text("{")
    camera = start()
    assert "certificates.json: it is damaged" in outcome(camera.url(scheme)).message
    assert not camera.requests


@TLS
@pytest.mark.parametrize("with_tls", [True, False])
def test_a_redirect_does_not_take_the_login_elsewhere(scheme, with_tls, start, pems):
    other = start(certificates=repeat(pems[1]) if with_tls else None)
    place = f"{scheme if with_tls else scheme[:-1]}://127.0.0.1:{other.port}/door"
    camera = start(answers={"GET": place, "DESCRIBE": place})
    assert outcome(camera.url(scheme)).state is State.OFFLINE
    assert (bool(other.requests), other.logins) == (with_tls, [])


@TLS
def test_a_redirect_into_tls_is_checked(scheme, start, pems):
    secure = start()
    place = f"{scheme}://127.0.0.1:{secure.port}/door"
    camera = start(certificates=None, answers={"GET": place, "DESCRIBE": place})
    assert outcome(camera.url(scheme[:-1])).fault is None
    secure.certificates = repeat(pems[1])
    assert outcome(camera.url(scheme[:-1])).fault is Fault.CERTIFICATE


@pytest.mark.parametrize("scheme", ["https"])
def test_the_segments_of_a_playlist_get_the_login_too(scheme, start, tmp_path):
    colour = "color=0x{2:02x}{1:02x}{0:02x}:64x48:d=1".format(*COLOUR)
    ffmpeg("-f", "lavfi", "-i", colour, "-pix_fmt", "yuv420p", tmp_path / "door.m3u8")
    camera = start(files={file.name: file.read_bytes() for file in tmp_path.iterdir()})
    assert outcome(camera.url(scheme, path="door.m3u8")).fault is None


@pytest.mark.parametrize(
    ("scheme", "clock"),
    [("rtsp", 10), ("http", 1), pytest.param("rtsp", 0.1, marks=pytest.mark.slow)],
)
def test_times_follow_our_clock_whatever_the_camera_s_does(scheme, clock, start):
    with LiveSource(parse_source(start(clock=clock).url(scheme))) as source:
        taken = [wait_for(lambda: source.take(1))]
        while taken[-1].decoded_at - taken[0].decoded_at < (5 if clock < 1 else 1):
            taken.append(wait_for(lambda: source.take(1)))
    leads = [frame.time - frame.decoded_at for frame in taken]
    assert max(leads) - min(leads) < 2.6
    assert all(a.time < b.time for a, b in itertools.pairwise(taken))
