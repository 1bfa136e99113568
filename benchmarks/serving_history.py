"""How soon an alert has its picture, and the API with 100,000 sightings.

The history is synthetic, as in stores.py. Cameras play `chokepoint` meanwhile, with clips on.
It needs ffmpeg and mediamtx on PATH. With `grid`, only Review's grid is measured, which does not.
"""

import collections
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
import httpx2
import numpy as np

import stores
from common import enrol_six, print_markdown, video_of
from facetrail import Gallery, load_models
from facetrail.core.times import iso_time
from facetrail.media.address import Address
from facetrail.recognition.fusion import CNN, Embedding
from servers import RtspServer, encode, wait_for
from serving import Served
from sites import start_site

ROOT = Path(__file__).parents[1]
SIGHTINGS, START = 100_000, 1.7e9
CAMERAS, ARRIVALS = 2, 8
ALIKE, ANSWERS = 1000, 20  # unknown sightings that are like one person; times that each is asked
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


def grid(folder: Path) -> None:
    """CPU time of the service and its client together. All sightings are unknown."""
    stores.SIGHTINGS, random = SIGHTINGS, np.random.default_rng(0)
    stores.fill(home := folder / "grid", 1)
    with Gallery(home) as gallery, gallery.database.writing() as db:
        db.execute("DELETE FROM matches")
        db.execute("UPDATE sightings SET person_id = NULL")
        query = "SELECT vector FROM photo_vectors JOIN photos ON id = photo_id WHERE person_id = 7"
        photo = Embedding.from_bytes(db.execute(query).fetchone()[0])
        for key in range(1, SIGHTINGS, SIGHTINGS // ALIKE):
            values = photo.values.copy()
            values[CNN] += random.normal(0, 0.15, values[CNN].shape)
            values[CNN] /= np.linalg.norm(values[CNN])
            query = "UPDATE sighting_vectors SET vector = ? WHERE sighting_id = ?"
            db.execute(query, (Embedding(values).to_bytes(), key))
        gallery.sightings.keep_days(float("inf"))
    times = collections.defaultdict(list)
    with contextlib.ExitStack() as stack:
        client = start_site(stack, home, load_models(stores.MODELS)).client

        def timed(what: str, method: str, path: str, **options: object) -> httpx2.Response:
            began = time.process_time()
            answer = client.request(method, f"/api/{path}", **options).raise_for_status()
            times[what].append(1000 * (time.process_time() - began))
            return answer

        timed("The first grid, which packs the vectors", "GET", "people/7/likely")
        for turn in range(2 * ANSWERS):
            ids = [each["id"] for each in timed("The grid", "GET", "people/7/likely").json()]
            assert len(ids) > 90
            timed("Whom each is closest to", "GET", "sightings/closest", params={"id": ids})
            said = {"sightings": ids[:5], "same": bool(turn % 2)}
            what = f"{'Yes' if said['same'] else 'No'} to five"
            lesson = timed(what, "POST", "people/7/answers", json=said).json()["lesson"]
            if said["same"]:
                timed("Undoing that", "DELETE", f"lessons/{lesson}")
    rows = ([n, f"{statistics.median(ms):.0f}", f"{max(ms):.0f}"] for n, ms in times.items())
    print_markdown(["Review, with 100,000 sightings", "Median, ms of CPU", "Worst"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        if sys.argv[1:] != ["grid"]:
            header = ["From a face to a webhook with pictures", "Median", "Worst"]
            print_markdown(header, alerts(Path(scratch)))
            history(Path(scratch))
        grid(Path(scratch))
