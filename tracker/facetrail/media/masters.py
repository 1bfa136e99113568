"""Editing codecs: whether a video is in one, and how to encode more of the same."""

from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import Self

import av
from av.codec.context import Flags

from facetrail.core.errors import OutputError
from facetrail.core.interlacing import Order
from facetrail.media.decoding import video_stream
from facetrail.media.files import VideoFile, open_container

CONTAINERS = ".mov", ".mxf"  # that hold these codecs, PCM sound and timecode
LEAST_DNX = 256, 120  # px; FFmpeg encodes no smaller picture

# FFmpeg's names for the profiles, and its encoders' numbers.
_PRORES = {"Proxy": "0", "LT": "1", "Standard": "2", "HQ": "3", "4444": "4", "XQ": "5"}
# A kind of DNxHD has one size of frame in bytes, and its encoder is told the kind by a bit rate.
_DNXHD_MEGABITS = {188_416: 36, 303_104: 60, 458_752: 90, 606_208: 120, 917_504: 185}
_DNXHD_SIZES = (1920, 1080), (1280, 720)
_FIELD_ORDERS = {None: 1, "tff": 4, "bff": 5}  # FFmpeg's AVFieldOrder


@dataclass(frozen=True)
class Master:
    """The encoding of a ProRes, DNxHR or DNxHD video."""

    encoder: str
    profile: str
    pixel_format: str
    size: tuple[int, int]
    aspect: Fraction
    """Of its pixels."""
    field_order: Order | None = None
    """None if it is progressive."""
    megabits: int = 0
    """A second; only for DNxHD."""

    @classmethod
    def of(cls, video: VideoFile) -> Self | None:
        if video.codec not in ("prores", "dnxhd") or not video.path.is_file():
            return None
        with VideoFile(video.path) as copy:
            frame = next(iter(copy))
        with open_container(video.path) as container:
            stream, picture = video_stream(container), frame.decoded
            assert stream
            profile = stream.profile or ""
            aspect = Fraction(1 if frame.is_turned else stream.sample_aspect_ratio or 1)
            megabits = _DNXHD_MEGABITS.get(next(container.demux(stream)).size, 0)
        form, size = picture.format.name.replace("12le", "10le"), (picture.width, picture.height)
        # A picture that is turned on its way to the covers has no fields left.
        order = _field_order(picture) if picture.interlaced_frame and not frame.is_turned else None
        if video.codec == "prores":
            profile = _PRORES.get(profile, "4" if "444" in form else "3")
            # The first is as exact in a third of the time. But it ties subsampling to the profile,
            # and leaves no alpha quite opaque.
            usual = form == ("yuv444p10le" if profile >= "4" else "yuv422p10le")
            return cls("prores_aw" if usual else "prores_ks", profile, form, size, aspect, order)
        if profile.startswith("DNXHR"):
            return cls("dnxhd", profile.lower().replace(" ", "_"), form, size, aspect)
        legacy = cls("dnxhd", "dnxhd", form, size, aspect, order, megabits)
        fits = megabits and size in _DNXHD_SIZES and not frame.is_turned
        return legacy if fits else legacy._as_dnxhr()

    @property
    def name(self) -> str:
        return "DNx" if self.encoder == "dnxhd" else "ProRes"

    @property
    def planes(self) -> str:
        """The pixel format in which it is painted on."""
        return self.pixel_format.replace("gbrp", "yuv444p")

    def progressive(self) -> Self:
        if not self.field_order:
            return self
        return self._as_dnxhr() if self.megabits else replace(self, field_order=None)

    def set_up(self, codec: av.VideoCodecContext, path: Path) -> None:
        """Once the encoder has its size."""
        size = codec.width, codec.height
        master = self._as_dnxhr() if self.megabits and size != self.size else self
        if self.encoder == "dnxhd" and (size[0] < LEAST_DNX[0] or size[1] < LEAST_DNX[1]):
            raise OutputError(
                f"cannot write {path}: {size[0]}×{size[1]} pixels are too few for DNxHR, which "
                f"needs {LEAST_DNX[0]}×{LEAST_DNX[1]}; end its name in .mp4 for H.264 or H.265"
            )
        codec.pix_fmt, codec.options = master.pixel_format, {"profile": master.profile}
        codec.bit_rate = master.megabits * 1_000_000
        codec.field_order = _FIELD_ORDERS[master.field_order]
        if master.field_order:
            codec.flags |= Flags.interlaced_dct

    def marked(self, picture: av.VideoFrame) -> av.VideoFrame:
        """With its order of fields, which only a filter can set."""
        return _filtered(picture, "setfield", self.field_order) if self.field_order else picture

    def _as_dnxhr(self) -> Self:
        """DNxHR has any size, but no fields."""
        profiles = {"yuv422p": "dnxhr_hq", "yuv422p10le": "dnxhr_hqx"}
        profile = profiles.get(self.pixel_format, "dnxhr_444")
        return replace(self, profile=profile, field_order=None, megabits=0)


def _field_order(picture: av.VideoFrame) -> Order:
    """Containers often leave it out, and PyAV does not give a picture's."""
    try:
        _filtered(picture, "select", "eq(interlace_type,TOPFIRST)")
    except av.BlockingIOError:
        return "bff"
    return "tff"


def _filtered(picture: av.VideoFrame, name: str, argument: str) -> av.VideoFrame:
    graph = av.filter.Graph()
    graph.threads = 1
    layout = picture.width, picture.height, picture.format
    source = graph.add_buffer(None, *layout, time_base=picture.time_base)
    graph.link_nodes(source, graph.add(name, argument), graph.add("buffersink")).configure()
    graph.vpush(picture)
    return graph.vpull()
