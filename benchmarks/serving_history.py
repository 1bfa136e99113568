"""How soon an alert has its picture, and how the API answers over 100,000 sightings.

The history is synthetic, as in stores.py. Cameras play `chokepoint` meanwhile, with clips on.
It needs ffmpeg and mediamtx on PATH.
"""

import contextlib
import http.server
import itertools
import json
import os
import statistics
import sys
import tempfile
import threading
import time
from pathlib import Path

import av

import stores
from common import enrol_six, print_markdown, video_of
from facetrail import Gallery
from facetrail.core.times import iso_time
from facetrail.media.address import Address

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from servers import RtspServer, encode, wait_for  # noqa: E402
from serving import Served  # noqa: E402

SIGHTINGS, START = 100_000, 1.7e9
CAMERAS, ARRIVALS = 2, 8
STRETCH = 23.5  # s; one play of the clip, so that every stretch has the same work
PAGES = {
    "The latest": "",
    "Half way back": f"before={START + SIGHTINGS / 2}_0",
    "The oldest": f"before={START + 30}_0",
    "One person": "person=7",
    "Unknown faces": "unknown=true",
    "One camera": "camera=yard",
    "A person never seen by that camera": "person=7&camera=yard",
    "Unknown faces, of which that camera has none": "unknown=true&camera=yard",
    "Ten seconds, long ago": f"since={iso_time(START + 9e4)}&until={iso_time(START + 9e4 + 10)}",
}


def alerts(folder: Path) -> list[list[object]]:
    """A face comes out of the dark on an RTSP camera, which a second reader watches to time it."""
    os.environ["FACETRAIL_HOME"] = enrol_six(folder / "alerts", str(stores.MODELS))
    sudden = "trim=1.5:2.5,setpts=PTS-STARTPTS,tpad=start_duration=6"
    clip = encode(ROOT / "sample_videos/doorbell/video.mp4", folder / "door.mp4", "-vf", sudden)
    shown, received = [], []

    class Hook(http.server.BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            assert all(event["pictures"].values())
            received.append((event["event"], time.monotonic()))
            self.send_response_only(200)
            self.end_headers()

    with contextlib.ExitStack() as stack:
        hook = stack.enter_context(http.server.HTTPServer(("127.0.0.1", 0), Hook))
        threading.Thread(target=hook.serve_forever, daemon=True).start()
        (rtsp := RtspServer(folder)).start()
        stack.callback(rtsp.kill)
        rtsp.publish(clip)
        (folder / "alerts.toml").write_text(
            f"[[cameras]]\nsource = '{rtsp.url()}'\nclips = true\n[[webhooks]]\npictures = true\n"
            f"url = 'http://127.0.0.1:{hook.server_port}'\nevents = ['appeared', 'identified']\n"
        )
        served = Served("--config", folder / "alerts.toml", "--models", stores.MODELS)
        stack.callback(served.end)
        served.event("identified")
        with av.open(
            Address.parse(rtsp.url()).secret_url, options={"rtsp_transport": "tcp"}
        ) as video:
            lit = (frame.to_ndarray(format="gray").max() > 40 for frame in video.decode())
            for before, now in itertools.pairwise(lit):
                if now and not before:
                    shown.append(time.monotonic())
                if before and not now and len(shown) > ARRIVALS:
                    break
    rows = []
    for kind in "appeared", "identified":
        times = [at for each, at in received if each == kind]
        delays = [min(times, key=lambda at: abs(at - start)) - start for start in shown[1:]]
        rows.append([f"`{kind}`", f"{statistics.median(delays):.2f} s", f"{max(delays):.2f} s"])
    return rows


def history(folder: Path) -> None:
    stores.SIGHTINGS = SIGHTINGS
    stores.fill(home := folder / "history", 1)
    with Gallery(home) as gallery, gallery.database.writing() as db:
        db.execute("UPDATE sightings SET source = 'yard' WHERE id % 2 AND person_id != 7")
    os.environ["FACETRAIL_HOME"] = str(home)
    options = "--loop", "--clips", "--keep-days", "inf", "--models", stores.MODELS
    served = Served(*[video_of("chokepoint")] * CAMERAS, *options)
    with contextlib.ExitStack() as stack:
        stack.callback(served.end)
        client = stack.enter_context(served.connect())
        served.event("left")

        def analysed() -> float:
            lines = client.get("/metrics").text.splitlines()
            prefix = "facetrail_camera_frames_analysed_total"
            return sum(float(line.split()[-1]) for line in lines if line.startswith(prefix))

        def stretch(pages: dict[str, str]) -> tuple[float, dict[str, list[float]]]:
            """Five requests a second. Gives each camera's frames a second, and each page's ms."""
            before, began, times = analysed(), time.monotonic(), {name: [] for name in pages}
            for name in itertools.cycle(pages or [None]):
                if (asked := time.monotonic()) > began + STRETCH:
                    break
                if name:
                    client.get(f"/api/sightings?limit=42&{pages[name]}").raise_for_status()
                    times[name].append(1000 * (time.monotonic() - asked))
                time.sleep(0.2)
            return (analysed() - before) / (time.monotonic() - began) / CAMERAS, times

        (alone, _), (browsed, times) = stretch({}), stretch(PAGES)
        with Gallery(home) as gallery, gallery.database.writing() as db:
            db.execute("DELETE FROM matches")
            db.execute("UPDATE sightings SET person_id = NULL")
        wait_for(lambda: client.get("/api/visitors").headers["Facetrail-Grouping"] == "true")
        grouping, more = stretch({"The latest, while all are grouped for the first time": ""})
    rows = (
        [n, f"{statistics.median(ms):.0f}", f"{max(ms):.0f}"] for n, ms in (times | more).items()
    )
    print_markdown(["A page of 42 sightings", "Median, ms", "Worst, ms"], rows)
    rates = [[f"{rate:.1f}" for rate in (alone, browsed, grouping)]]
    print_markdown(["Frames a second, no request", "While paging", "While grouping"], rates)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print_markdown(
            ["From a face to a webhook with pictures", "Median", "Worst"], alerts(Path(scratch))
        )
        history(Path(scratch))
