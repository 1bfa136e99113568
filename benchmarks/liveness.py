"""Liveness on `nuaa`: which clips of living faces and of prints are ever taken for live.

The crop and the number of looks were chosen on those clips, so it also tries other living faces.
"""

import tempfile
import zipfile
from collections.abc import Iterable
from pathlib import Path

import facetrail
from common import data_folder, print_markdown, video_of


def first_verdicts(results: Iterable[facetrail.FrameResult]) -> dict[bool | None, float]:
    """Seconds into the clip at which any face first had each verdict."""
    firsts: dict[bool | None, float] = {}
    for result in results:
        for face in result.faces:
            firsts.setdefault(face.live, result.frame.time)
    return firsts


def last_verdicts(clips: Iterable[Path], models, settings) -> list[int]:
    """How many tracklets end as live, as a print and as unknown."""
    last = {
        (clip, face.tracklet): face.live
        for clip in clips
        for result in facetrail.replay(clip, models, None, settings)
        for face in result.faces
    }
    return [[*last.values()].count(verdict) for verdict in (True, False, None)]


if __name__ == "__main__":
    models, settings = (
        facetrail.load_models(data_folder() / "models"),
        facetrail.Settings(liveness=True),
    )
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        with zipfile.ZipFile(data_folder() / "faces/nuaa.zip") as archive:
            archive.extractall(scratch)
        for kind in "live", "print":
            clips = sorted(Path(scratch).rglob(f"{kind}-*.mp4"))
            found = [first_verdicts(facetrail.replay(c, models, None, settings)) for c in clips]
            soon = sum(each.get(True, 9) <= 1 for each in found)
            rows.append(
                [kind, len(clips), soon, *(sum(v in each for each in found) for v in (True, False))]
            )
    print_markdown(["Clips", "Number", "Live within 1 s", "Ever live", "Ever a print"], rows)
    others = (
        [c, *last_verdicts([video_of(c)], models, settings)]
        for c in ("webcam", "closeup", "david", "chokepoint")
    )
    print_markdown(["Living faces in", "Tracklets live", "A print", "Unknown"], others)
