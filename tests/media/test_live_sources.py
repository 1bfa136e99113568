"""What users type as a source, and that a password never shows."""

import errno
import os
import random
import string
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

import av
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facetrail.cameras import webcams
from facetrail.cameras.pacing import Backlog
from facetrail.cameras.sources import Clip, Fault, explain, parse_source
from facetrail.cameras.webcams import Webcam, list_webcams
from facetrail.core.errors import InputError
from facetrail.media.address import Address, without_login
from media.cameras import KEY
from servers import PASSWORD, shows_password


def password_of(address):
    return unquote(urlsplit(address.secret_url).password)


@pytest.mark.parametrize("typed", [PASSWORD, quote(PASSWORD, safe="")])
def test_a_password_is_read_raw_or_encoded(typed):
    address = parse_source(f" RTSP://admin:{typed}@10.0.0.2:554/live/main ")
    assert password_of(address) == PASSWORD
    assert str(address) == "rtsp://10.0.0.2:554/live/main"
    assert not shows_password(repr(address))


def test_a_password_given_apart_is_literal():
    assert password_of(Address.parse("rtsp://admin@cam/x", password="100%41+")) == "100%41+"


@given(st.text("ab1@#:/?&+ ü[", min_size=1, max_size=10))
def test_any_raw_password_is_read_whole_or_refused(password):
    try:
        address = Address.parse(f"rtsp://admin:{password}@[fd00::2]:554/live")
    except InputError as error:
        assert "%2F" in str(error)
        assert set(password) & set("/?")
    else:
        assert password_of(address) == password
        assert str(address) == "rtsp://[fd00::2]:554/live"


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        (f"http://cam:88/video.cgi?usr=admin&pwd={PASSWORD}", "http://cam:88/video.cgi?…"),
        ("http://cam:88/video.cgi?pwd=s3cr@t", "http://cam:88/video.cgi?…"),
        (f"rtsp://cam/user=admin_password={PASSWORD}_channel=1/0.sdp", "rtsp://cam/…"),
    ],
)
def test_parameters_are_sent_and_not_shown(typed, shown):
    address = parse_source(typed)
    assert str(address) == shown
    assert unquote(address.secret_url) == typed
    assert "#" not in address.secret_url


@pytest.mark.parametrize(
    "typed",
    [
        f"rtps://admin:{PASSWORD}@cam/x",
        f"rtsp:/admin:{PASSWORD}@cam/x",
        f"admin:{PASSWORD}@cam/x",
        f"a:{PASSWORD}@cam/x",
        f"rtsp://admin:{PASSWORD}",
        f"rtsp://admin:{PASSWORD}@cam:99999/x",
        "rtsp://admin:s3cr@t/pa:ss@cam/x",
        "cam/video.cgi?pwd=s3cr",
    ],
)
def test_a_mistyped_address_is_refused_without_being_repeated(typed):
    with pytest.raises(InputError) as caught:
        parse_source(typed)
    assert not shows_password(repr(caught.value))
    assert caught.value.__context__ is None


@pytest.mark.parametrize(
    "typed",
    [
        f"rtsps://nvr:7441/{KEY}?enableSrtp",
        f"rtsp://nvr:7447/{KEY}",
        f"rtsp://admin:word@nvr:7447/{KEY}",
        f"rtspx://nvr:7441/{KEY}",
        f"rtsps:/nvr:7441/{KEY}",
        f"nvr:7441/{KEY}?enableSrtp",
        f"https://nvr/api/{KEY.lower()}/snapshot.jpg",
        f"http://nvr/{KEY[:8]}/video",
        f"rtsp://nvr/live/{KEY[:4]}-{KEY[4:8]}-{KEY[8:]}",
    ],
)
def test_a_key_in_the_path_is_not_shown(typed):
    try:
        address = parse_source(typed)
        assert address.secret_url == typed
    except InputError as error:
        address = error
    assert KEY[:4].lower() not in f"{address} {address!r} {without_login(typed)}".lower()


def test_random_keys_are_hidden_also_beside_a_login():
    draw = random.Random(0)
    keys = ("".join(draw.choices(string.ascii_letters + string.digits, k=15)) for _ in range(5000))
    assert {str(Address.parse(f"rtsp://a:b@nvr/{key}")) for key in keys} == {"rtsp://nvr/…"}


@pytest.mark.parametrize(
    "path",
    "stream1 door Streaming/Channels/101 h264Preview_01_main axis-cgi/mjpg/video.cgi "
    "ISAPI/Streaming/channels/101/picture cam/realmonitor capture".split(),
)
def test_a_usual_path_is_shown(path):
    assert str(parse_source(f"http://cam/{path}")) == f"http://cam/{path}"


def test_webcams_and_files():
    assert parse_source("webcam") == Webcam()
    assert parse_source("Webcam: C920") == Webcam(None, "C920")
    assert parse_source("/dev/video2") == Webcam("/dev/video2")
    assert webcams.numbered_webcam(1, "v4l2").device == "/dev/video1"
    assert parse_source("door 1.mp4") == Clip(Path("door 1.mp4"))
    assert parse_source(r"C:\clips\me@home.mp4") == Clip(Path(r"C:\clips\me@home.mp4"))


@pytest.mark.parametrize(
    ("driver", "device", "url"),
    [
        ("v4l2", "/dev/video2", "/dev/video2"),
        ("avfoundation", "1", "1:none"),
        ("dshow", "@x", "video=@x"),
    ],
)
def test_a_webcam_is_found_by_name_and_asked_for_lesser_modes_in_turn(
    monkeypatch, driver, device, url
):
    listed = [
        av.DeviceInfo("0", "Capture screen 0", False, ["video"]),
        av.DeviceInfo("mic", "C920 microphone", False, ["audio"]),
        av.DeviceInfo(device, "HD Pro Webcam C920", False, ["video"]),
    ]
    asked = []

    def open_vga_only(*arguments, container_options):
        asked.append((*arguments, container_options["video_size"], container_options["framerate"]))
        if container_options["video_size"] != "640x480":
            raise av.error.ArgumentError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(av, "enumerate_input_devices", lambda driver: listed)
    monkeypatch.setattr(av, "open", open_vga_only)
    assert list_webcams(driver) == [Webcam(device, "HD Pro Webcam C920", driver)]
    Webcam(None, "c920", driver).open()
    assert asked == [(url, "r", driver, size, "30") for size in ("1280x720", "640x480")]


@pytest.mark.parametrize(
    ("code", "fault"),
    [(errno.ENOENT, Fault.MISSING), (errno.EBUSY, Fault.BUSY), (errno.EACCES, Fault.FORBIDDEN)],
)
def test_a_webcam_error_names_its_cause(code, fault):
    assert (
        explain(Webcam("/dev/video0"), av.error.OSError(code, os.strerror(code)), False)[0] is fault
    )


def worst_delay(decode_cost, clock_rate=1.0, seconds=600, gop=50):
    """Simulate a 25 fps camera. Returns the worst delay and the share of frames decoded."""
    backlog, now, worst, decoded = Backlog(), 0.0, 0.0, 0
    for number in range(seconds * 25):
        if not backlog.skipping or number % gop == 0:
            now = max(now, number / 25) + decode_cost
            backlog.note(number / 25 * clock_rate, now)
            worst, decoded = max(worst, now - number / 25), decoded + 1
    return worst, decoded / (seconds * 25)


@pytest.mark.parametrize("gop", [10, 50, 250])
@pytest.mark.parametrize("decode_cost", [0.045, 0.08, 0.2])
def test_delay_does_not_grow_when_decoding_is_too_slow(decode_cost, gop):
    assert worst_delay(decode_cost, gop=gop)[0] < 3


def test_nothing_is_skipped_for_a_clock_that_drifts():
    assert worst_delay(0.01, clock_rate=0.9995, seconds=4000)[1] == 1


@pytest.mark.parametrize("clock_rate", [0.5, 0.96])
def test_a_camera_with_a_slow_clock_is_not_taken_for_a_backlog_for_long(clock_rate):
    assert worst_delay(0.01, clock_rate)[1] > 0.98


def test_a_usb_cameras_metadata_device_is_not_listed(monkeypatch, tmp_path):
    for number in range(4):
        (tmp_path / f"video{number}/device").mkdir(parents=True)
        (tmp_path / f"video{number}/device/driver").symlink_to(tmp_path / "uvcvideo")
        (tmp_path / f"video{number}/index").write_text(f"{number % 2}\n")
    listed = [av.DeviceInfo(f"/dev/video{number}", "C920", False, []) for number in (3, 2, 1, 0)]
    monkeypatch.setattr(av, "enumerate_input_devices", lambda driver: listed)
    monkeypatch.setattr(webcams, "V4L2_NODES", tmp_path)
    assert [webcam.device for webcam in list_webcams("v4l2")] == ["/dev/video0", "/dev/video2"]


def refusing(*log):
    """Stands for a driver that writes these pieces to FFmpeg's log, and fails."""
    for piece in log:
        av.logging.log(av.logging.INFO, "driver", piece)
    raise av.error.OSError(errno.EIO, "Input/output error")


def test_directshow_lists_webcams_on_a_machine_with_no_microphone(monkeypatch):
    log = '"HD Webcam"', " (video", ")", "\n", '  Alternative name "@device_pnp_1"\n'
    monkeypatch.setattr(av, "enumerate_input_devices", lambda driver: refusing())
    monkeypatch.setattr(av, "open", lambda *_, **__: refusing(*log, "Could not enumerate audio"))
    assert list_webcams("dshow") == [Webcam("@device_pnp_1", "HD Webcam", "dshow")]
    assert av.logging.get_level() is None


@pytest.fixture
def mac(monkeypatch):
    """One camera, which has none of the usual modes, and a screen."""
    modes = ("3840x2160", 25), ("1920x1080", 5), ("1920x1080", 25)
    listed = [av.DeviceInfo("0", "Cam Link", False, ["video"])]
    listed += [av.DeviceInfo("1", "Capture screen 0", False, ["video"])]

    def open_device(url, *_, container_options):
        mode = container_options.get("video_size"), float(container_options.get("framerate", 29.97))
        if url == "0:none" and mode not in modes:
            refusing(*(f"  {size}@[1.000000 {rate:f}]fps\n" for size, rate in modes))
        return url, mode

    monkeypatch.setattr(av, "enumerate_input_devices", lambda driver: listed)
    monkeypatch.setattr(av, "open", open_device)


def test_avfoundation_gets_a_mode_that_the_camera_has(mac):
    assert webcams.numbered_webcam(0, "avfoundation").open() == ("0:none", ("1920x1080", 25))


def test_avfoundation_never_opens_the_screen(mac):
    with pytest.raises(FileNotFoundError):
        webcams.numbered_webcam(1, "avfoundation").open()
