"""Which living faces and which printed photos are ever taken for live."""

from collections import defaultdict

import facetrail
from common import Table, models_of, run_part, unpacked, video_of

OTHERS = "webcam", "closeup", "david", "chokepoint"


def verdicts() -> Table:
    """The crop and the number of looks were chosen on NUAA, so it also tries other living faces."""
    yield "Faces", "Number", "Live within 1 s", "Ever live", "Ever a print"
    models, settings, nuaa = models_of(), facetrail.Settings(liveness=True), unpacked("nuaa")
    for label, clips, by_tracklet in (
        ("NUAA's living clips", [c for person in nuaa for c in person.glob("live-*")], False),
        ("NUAA's prints", [c for person in nuaa for c in person.glob("print-*")], False),
        ("Living tracklets elsewhere", map(video_of, OTHERS), True),
    ):
        began, firsts = {}, defaultdict(dict)  # the seconds after which each verdict first came
        for clip in clips:
            for result in facetrail.replay(clip, models, None, settings):
                for face in result.faces:
                    key = clip, by_tracklet and face.tracklet
                    start = began.setdefault(key, result.frame.time * by_tracklet)
                    firsts[key].setdefault(face.live, result.frame.time - start)
        soon = sum(True in each and each[True] <= 1 for each in firsts.values())
        ever = (sum(verdict in each for each in firsts.values()) for verdict in (True, False))
        yield label, len(firsts) if by_tracklet else len(clips), soon, *ever


if __name__ == "__main__":
    run_part(__doc__, verdicts)
