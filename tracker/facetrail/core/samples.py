"""The sample clip and its people. An install holds a copy of them from `sample_videos/`."""

from importlib import resources
from pathlib import Path

CLIP = Path(str(resources.files("facetrail_samples") / "gallery")) / "video.mp4"
PEOPLE = CLIP.parents[1] / "people"
