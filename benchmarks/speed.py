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
SLOW_FRAMES = {"face_recognition": 8, "viola-jones": 60}  # these cost the same on every frame


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", nargs="*", default=CLIPS)
    parser.add_argument("--peers", action="store_true", help="also N = 1 and the other trackers")
    parser.add_argument("--rounds", type=int, default=3, help="the median one is shown")
    parser.add_argument("--sample", type=int, default=1, help="time the loop on one frame in N")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        models = str(data_folder() / "models")
        home = enrol_six(Path(scratch, "cnn"), models)
        job = Job("hindsight", "", models, home, sample=arguments.sample)
        headings = ["Clip", "Decoding", "Loop", "Live", "`replay`"]
        headings += ["Loop ÷ live", "Loop ÷ `replay`", "Peak MB"]
        if arguments.peers:
            headings += ["Live, N = 1", *PEERS]
        peers = Path(scratch) if arguments.peers else None
        print_markdown(headings, _rows(job, arguments.clips, arguments.rounds, peers))
        if "chokepoint" in arguments.clips:
            home = enrol_six(Path(scratch, "builtin"), "builtin")
            job = Job("live", str(video_of("chokepoint")), "builtin", home)
            every_frame = replace(job, contender="viola-jones", frames=SLOW_FRAMES["viola-jones"])
            ours, plain = (cost.cpu for cost in measure([job, every_frame]))
            print_markdown(
                ["Clip", "Viola-Jones on every frame", "Built-in set", "Ratio"],
                [["chokepoint", f"{plain:.0f}", f"{ours:.1f}", f"{plain / ours:.1f}×"]],
            )


def _rows(base: Job, clips: list[str], rounds: int, peers: Path | None) -> Iterator[list[str]]:
    """`peers` is a scratch folder, if they are wanted."""
    gains = []
    for clip in clips:
        job = replace(base, video=str(video_of(clip)))
        jobs = [*(replace(job, contender=each) for each in ("decoding", "loop", "live")), job]
        jobs += [replace(job, contender="live", detect_every=1)] * bool(peers)
        tries = sorted((measure(jobs) for _ in range(rounds)), key=lambda c: c[1].cpu / c[3].cpu)
        costs = tries[rounds // 2]
        decoding, loop, live, ours, *every_frame = (cost.cpu for cost in costs)
        gains.append((loop / live, loop / ours))
        row = [clip, f"{decoding:.2f}", f"{loop:.1f}", f"{live:.2f}", f"{ours:.2f}"]
        row += [*(f"{gain:.1f}×" for gain in gains[-1]), f"{costs[3].megabytes:.0f}"]
        if peers:
            row.append(f"{every_frame[0]:.1f}")
            for peer in PEERS:
                detector, frames = Path(job.models, "detector.onnx"), SLOW_FRAMES.get(peer)
                run = run_peer(peer, Path(job.video), detector, peers / "mot.txt", frames)
                row.append(f"{run.cpu_seconds / run.frames * 1000:.1f}")
        yield row
    means = (f"{statistics.geometric_mean(each):.1f}×" for each in zip(*gains, strict=True))
    yield ["geometric mean", "", "", "", "", *means]


if __name__ == "__main__":
    main()
