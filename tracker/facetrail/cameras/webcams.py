"""Cameras on this machine, through V4L2, AVFoundation or DirectShow."""

import contextlib
import errno
import re
import sys
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import av
from av.container import InputContainer

DRIVER = {"darwin": "avfoundation", "win32": "dshow"}.get(sys.platform, "v4l2")
V4L2_NODES = Path("/sys/class/video4linux")

_HD = {"video_size": "1280x720", "framerate": "30"}
_VGA = {"video_size": "640x480", "framerate": "30"}
# The modes to ask for, best first. USB 2 carries uncompressed 720p at only 10 frames a second, and
# V4L2 lowers the rate where the others refuse, so there 720p is asked for as MJPEG alone.
MODES: dict[str, list[dict[str, str]]] = {
    "v4l2": [{**_HD, "input_format": "mjpeg"}, _VGA, {}],
    "avfoundation": [{**mode, "pixel_format": "nv12"} for mode in (_HD, _VGA)],
    "dshow": [_HD, _VGA, {}],
}
# Another mode would fail in the same way.
_NOT_THE_MODE = (errno.ENOENT, errno.ENODEV, errno.EACCES, errno.EPERM, errno.EBUSY)
_reading_log = threading.Lock()


@dataclass(frozen=True)
class Webcam:
    device: str | None = None
    """As the driver knows it. None looks `name` up at every connection, which survives a replug."""
    name: str = ""
    """What people call it. With no device, part of a name will do, and "" is the first webcam."""
    driver: str = DRIVER
    """An FFmpeg input device."""

    def __str__(self) -> str:
        return self.name or self.device or "webcam"

    def open(self) -> InputContainer:
        device = self.device or self._look_up()
        url = {"dshow": f"video={device}", "avfoundation": f"{device}:none"}.get(
            self.driver, device
        )
        # AVFoundation numbers the screens after the cameras, so a missing camera's is a screen's.
        if self.driver == "avfoundation" and all(
            webcam.device != device for webcam in list_webcams(self.driver)
        ):
            raise FileNotFoundError(errno.ENOENT, "no such webcam")
        for mode in self._modes(url):
            try:
                return av.open(url, "r", self.driver, container_options=mode)
            except av.FFmpegError as error:
                if error.errno in _NOT_THE_MODE:
                    raise
                refusal = error
        raise refusal

    def _modes(self, url: str) -> Iterator[dict[str, str]]:
        yield from MODES.get(self.driver, [{}])
        if self.driver == "avfoundation":
            # It has no default that every camera takes, but logs the modes when it refuses one.
            log = _log_of_opening(url, self.driver, {"video_size": "2x2"})
            modes = re.findall(r"(\d+)x(\d+)@\[[\d.]+ ([\d.]+)\]fps", log)
            modes.sort(key=lambda m: (abs(float(m[2]) - 30) // 10, abs(int(m[1]) - 720)))
            for width, height, rate in dict.fromkeys(modes):
                yield {"video_size": f"{width}x{height}", "framerate": rate, "pixel_format": "nv12"}

    def _look_up(self) -> str:
        wanted = self.name.casefold()
        webcams = list_webcams(self.driver)
        for webcam in sorted(webcams, key=lambda webcam: webcam.name.casefold() != wanted):
            if webcam.device and wanted in webcam.name.casefold():
                return webcam.device
        if not wanted and self.driver == "v4l2":
            return "/dev/video0"  # a forbidden device is not listed; opening it tells why
        raise FileNotFoundError(errno.ENOENT, "no such webcam")


def list_webcams(driver: str = DRIVER) -> list[Webcam]:
    """The webcams that are plugged in. It can take a second, so keep it off an interface thread."""
    try:
        devices = av.enumerate_input_devices(driver)
    except av.FFmpegError:
        devices = _dshow_devices() if driver == "dshow" else []
    webcams = [
        Webcam(device.name, device.description or device.name, driver)
        for device in devices
        if ("video" in device.media_types or not device.media_types)
        and not device.description.startswith("Capture screen")  # AVFoundation lists displays too
        and not (driver == "v4l2" and _is_metadata_node(device.name))
    ]
    return sorted(webcams, key=lambda webcam: (len(webcam.device or ""), webcam.device or ""))


def _dshow_devices() -> list[av.DeviceInfo]:
    """With no microphone, FFmpeg fails to return DirectShow's devices, but still logs them."""
    log = _log_of_opening("dummy", "dshow", {"list_devices": "true"})
    found = re.findall(r'"(.*)" \(([a-z, ]+)\)\s+Alternative name "(.*)"', log)
    return [av.DeviceInfo(path, name, False, kinds.split(", ")) for name, kinds, path in found]


def _log_of_opening(url: str, driver: str, options: dict[str, str]) -> str:
    with _reading_log, av.logging.Capture() as lines:
        level = av.logging.get_level()
        av.logging.set_level(av.logging.INFO)
        try:
            with contextlib.suppress(av.FFmpegError):
                av.open(url, "r", driver, container_options=options).close()
        finally:
            av.logging.set_level(level)
    return "".join(message for _, _, message in lines)


def _is_metadata_node(device: str) -> bool:
    """Linux gives a USB camera a second device of the same name, which has no picture."""
    node = V4L2_NODES / Path(device).name
    with contextlib.suppress(OSError):
        usb = (node / "device/driver").resolve().name == "uvcvideo"
        return usb and (node / "index").read_text().strip() == "1"
    return False


def numbered_webcam(number: int, driver: str = DRIVER) -> Webcam:
    """Webcam 0, 1 and so on, as other video tools count them."""
    if driver == "dshow":
        listed = list_webcams(driver)[number : number + 1]
        return listed[0] if listed else Webcam(None, f"webcam {number}", driver)
    return Webcam(f"/dev/video{number}" if driver == "v4l2" else str(number), "", driver)
