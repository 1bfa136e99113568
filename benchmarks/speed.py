"""CPU time a frame: decoding alone, the every-frame loop, facetrail, and with --peers others'."""

import argparse
import statistics
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from common import data_folder, enrol_six, print_markdown, video_of
from contenders import Job, measure
from peers import PEERS, run_peer

CLIPS = ("chokepoint", "street", "closeup", "stage", "room", "sofa")
ROUNDS = 3  # the one with the median ratio to the loop is reported
SLOW_FRAMES = {"face_recognition": 8, "viola-jones": 60}  # these cost the same on every frame


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", nargs="*", default=CLIPS)
    parser.add_argument("--peers", action="store_true", help="also N = 1 and the other trackers")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        models = str(data_folder() / "models")
        job = Job("facetrail", "", models, enrol_six(Path(scratch, "cnn"), models))
        headings = ["Clip", "Decoding", "Loop", "facetrail", "Loop ÷ ours", "Ours ÷ decoding", "MB"]
        if arguments.peers:
            headings += ["Ours, N = 1", *PEERS]
        print_markdown(headings, _rows(job, arguments.clips, Path(scratch), peers=arguments.peers))
        if "chokepoint" in arguments.clips:
            home = enrol_six(Path(scratch, "builtin"), "builtin")
            job = Job("facetrail", str(video_of("chokepoint")), "builtin", home)
            every_frame = replace(job, contender="viola-jones", frames=SLOW_FRAMES["viola-jones"])
            ours, plain = (cost.cpu for cost in measure([job, every_frame]))
            print_markdown(
                ["Clip", "Viola-Jones on every frame", "Built-in set", "Ratio"],
                [["chokepoint", f"{plain:.0f}", f"{ours:.1f}", f"{plain / ours:.1f}×"]],
            )


def _rows(base: Job, clips: list[str], scratch: Path, *, peers: bool) -> Iterator[list[str]]:
    gains = []
    for clip in clips:
        job = replace(base, video=str(video_of(clip)))
        others = [replace(job, contender="decoding"), replace(job, contender="loop")]
        jobs = [job, *others, *[replace(job, detect_every=1)] * peers]
        rounds = sorted((measure(jobs) for _ in range(ROUNDS)), key=lambda c: c[2].cpu / c[0].cpu)
        costs = rounds[ROUNDS // 2]
        ours, decoding, loop, *every_frame = (cost.cpu for cost in costs)
        gains.append(loop / ours)
        row = [clip, f"{decoding:.2f}", f"{loop:.1f}", f"{ours:.2f}", f"{loop / ours:.1f}×"]
        row += [f"{ours / decoding:.2f}×", f"{costs[0].megabytes:.0f}"]
        if peers:
            row.append(f"{every_frame[0]:.1f}")
            for peer in PEERS:
                detector, frames = Path(job.models, "detector.onnx"), SLOW_FRAMES.get(peer)
                run = run_peer(peer, Path(job.video), detector, scratch / "mot.txt", frames)
                row.append(f"{run.cpu_seconds / run.frames * 1000:.1f}")
        yield row
    yield ["geometric mean", "", "", "", f"{statistics.geometric_mean(gains):.1f}×"]


if __name__ == "__main__":
    main()
