"""Whether a sleeping stream wakes for the hardest visit, among random synthetic cameras.

Each visit is a bare head with the smallest face, for 0.7 s, wholly between two key frames. The
constants of `cameras/idle/motion.py` were chosen on seed 0.
"""

import argparse
import functools
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import cv2
import numpy as np

import facetrail
from common import data_folder, print_markdown, video_of
from facetrail.cameras.idle.decoder import Gate, Skimmer
from facetrail_models.arrays import Image
from footage import unpacked
from idle_scenes import ENTRIES, Call, Camera, encode, pictures, scenery
from synthetic import Head

SIZE, RATE, FACE = (512, 288), 15, 40
FIRST, VISITS, EVERY = 14, 6, 4  # s before the first visit; how many; s from one to the next
KINDS = {
    "Variable bit rate": {},
    "With a clock in the picture": {"clock": True},
    "B-frames": {"tuning": "bframes=2:b-adapt=0:rc-lookahead=3"},
    "Open groups": {"tuning": "bframes=3:b-adapt=0:rc-lookahead=4:open-gop=1"},
    "Constant bit rate": {"kbits": True},
    "The same, from frame to frame": {"kbits": True, "tuning": "vbv-bufsize=40:strict-cbr=1"},
    "The same, with filler": {"kbits": True, "codec": "h264", "tuning": "nal-hrd=cbr"},
    "Intra refresh": {"tuning": "intra-refresh=1"},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cameras", type=int, default=96)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cache", type=Path, help="a folder that keeps the videos for another run")
    arguments, models = parser.parse_args(), facetrail.load_models(data_folder() / "models")
    totals = defaultdict[str, Counter[str]](Counter)
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.cache or Path(scratch)
        people = unpacked("lfw", folder)
        for number in range(arguments.cameras):
            random = np.random.default_rng([arguments.seed, number])
            kind = list(KINDS)[number % len(KINDS)]
            camera, calls = _camera(KINDS[kind], random), _calls(random)
            path = folder / f"signs-{arguments.seed}-{number}.mp4"
            if not path.exists():
                chosen = random.choice(len(people), VISITS)
                heads = [Head.of(min(people[each].iterdir()), models) for each in chosen]
                scene = _background(random), FIRST + VISITS * EVERY, calls, heads, number
                encode(path, camera, pictures(camera, *scene))
            counts = _skim(path, calls)
            totals[kind] += counts
            if counts["lost"]:
                print(f"Camera {number} lost {counts['lost']}: {camera}")
    keys = "cameras", "slept", "asleep", "lost"
    print_markdown(
        ["Stream", "Cameras", "That slept", "Visits that found it asleep", "Lost"],
        ([kind, *(counts[key] for key in keys)] for kind, counts in totals.items()),
    )


def _camera(kind: dict, random: np.random.Generator) -> Camera:
    noise, quality = 0.5 * 12 ** random.random(), int(random.integers(20, 36))
    fields = {"codec": ("h264", "hevc")[random.integers(2)], "noise": round(noise, 1)} | kind
    if "kbits" in kind:
        fields["kbits"] = round(40 * 15 ** random.random())
    return Camera(size=SIZE, rate=RATE, quality=quality, **fields)


def _calls(random: np.random.Generator) -> list[Call]:
    starts = FIRST + EVERY * np.arange(VISITS) + random.uniform(0.01, 1.29, VISITS)
    places = random.random((VISITS, 2))
    return [Call(starts[n], 0.7, n, FACE, places[n], ENTRIES[n % 3]) for n in range(VISITS)]


def _background(random: np.random.Generator) -> Image:
    """A plain wall, a real room, or something like leaves, whose key frames are large."""
    kind = random.integers(3)
    if kind == 0:
        return scenery(SIZE, random.integers(1000))
    if kind == 1:
        with facetrail.VideoFile(video_of("room")) as video:
            return next(iter(video)).bgr(None, SIZE)
    return cv2.resize(random.integers(30, 200, (SIZE[1] // 3, SIZE[0] // 3, 3), np.uint8), SIZE)


def _skim(path: Path, calls: list[Call]) -> Counter[str]:
    """No network runs, so nothing but the stream's own signs wakes it."""
    skipped = []
    gate = Gate(lambda _: FACE, lambda _, time: skipped.append(time))
    with facetrail.VideoFile(path) as video:
        shown = [frame.time for frame in video.frames(functools.partial(Skimmer, gate=gate))]
    counts = Counter(cameras=1, slept=bool(skipped))
    for call in calls:
        # A head that walks or fades in is wholly there for the middle third of its visit.
        middle = [time for time in shown if 1 / 3 <= (time - call.start) / call.seconds <= 2 / 3]
        counts["asleep"] += any(0 < call.start - time < 0.3 for time in skipped)
        counts["lost"] += not middle
    return counts


if __name__ == "__main__":
    main()
