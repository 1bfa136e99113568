"""`facetrail serve` for half an hour, while its cameras, broker and webhook come and go.

Clips are on, under a limit that is soon reached. It needs ffmpeg, mediamtx and mosquitto on PATH.
"""

import argparse
import contextlib
import itertools
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import psutil

from common import data_folder, enrol_six, print_markdown

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from servers import PASSWORD, USER, Broker, RtspServer, encode, wait_for  # noqa: E402
from serving import Receiver, Served, Subscriber  # noqa: E402

CAMERAS = ("door", "yard")
ROUND = 60.0  # s from one outage to the next
OUTAGE = 8.0  # s; long enough for a frozen camera to be given up
WARM_UP = 5  # rounds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=30)
    rounds = parser.parse_args().minutes
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        models = str(data_folder() / "models")
        os.environ["FACETRAIL_HOME"] = enrol_six(folder / "home", models)
        # An empty stretch ends the visits, so that each loop of the clip makes new ones.
        empty_end = ("-r", "12.5", "-vf", "tpad=stop_duration=7")
        clip = encode(ROOT / "sample_videos/doorbell/video.mp4", folder / "door.mp4", *empty_end)
        rtsp, broker, receiver = RtspServer(folder), Broker(folder), Receiver()
        for server, end in ((rtsp, rtsp.kill), (broker, broker.kill), (receiver, receiver.stop)):
            server.start()
            stack.callback(end)
        subscriber = Subscriber(broker.port)
        stack.callback(subscriber.close)
        (folder / "soak.toml").write_text(
            "max_footage_mb = 5\n"
            + "".join(
                f"[[cameras]]\nname = '{c}'\nsource = '{rtsp.url(c)}'\nclips = true\n"
                for c in CAMERAS
            )
            + f"[mqtt]\nhost = '127.0.0.1'\nport = {broker.port}\n"
            f"username = '{USER}'\npassword = '{PASSWORD}'\npictures = true\n"
            f"[[webhooks]]\nurl = '{receiver.url}'\n"
        )
        served = Served("--config", folder / "soak.toml", "--models", models)
        stack.callback(served.end, "kill")
        client, process = stack.enter_context(served.connect()), psutil.Process(served.process.pid)

        def publish() -> None:
            for camera in CAMERAS:
                rtsp.publish(clip, camera)

        def outage(number: int) -> float:
            """Returns the seconds from the stream's return until both cameras are online."""
            frozen = number % 2
            (rtsp.freeze if frozen else rtsp.kill)()
            broker.stop()
            receiver.stop()
            time.sleep(OUTAGE)
            seen = len(served.events)
            broker.start()
            receiver.start()
            (rtsp.thaw if frozen else rtsp.start)()
            back = time.monotonic()
            publish()
            for camera in CAMERAS:
                served.event("camera_online", seen, camera=camera)
            return time.monotonic() - back

        publish()
        samples, returns, started = [], [], time.monotonic()
        for number in range(rounds):
            returns.append(outage(number))
            for path in itertools.cycle(
                ["/metrics", "/api/sightings", "/api/cameras/door/picture"]
            ):
                if time.monotonic() > started + (number + 1) * ROUND:
                    break
                client.get(path)
                time.sleep(1)
            megabytes = process.memory_info().rss / 2**20
            samples.append(
                (number + 1, round(megabytes, 1), process.num_threads(), process.num_fds())
            )
            print(samples[-1], f"back in {returns[-1]:.1f} s", file=sys.stderr)

        printed = {event["id"] for event in list(served.events)}
        for arrived in (lambda: receiver.events, subscriber.events):
            with contextlib.suppress(AssertionError):
                wait_for(lambda arrived=arrived: printed <= {event["id"] for event in arrived()})
        missing = [
            len(printed - {e["id"] for e in got}) for got in (receiver.events, subscriber.events())
        ]
        code = served.end()
        files = sorted(path.name for path in (folder / "home").iterdir())

    print_markdown(["Minute", "MB", "Threads", "Open files"], samples[WARM_UP - 1 :: 5])
    if len(steady := samples[WARM_UP - 1 :]) > 1:
        minutes, memory, threads, opened = zip(*steady, strict=True)
        slope = statistics.linear_regression(minutes, memory).slope
        print(
            f"\nAfter warm-up: {slope:+.2f} MB a minute, {min(threads)} to {max(threads)} threads,"
        )
        print(f"{min(opened)} to {max(opened)} open files.")
    print(f"Back after {rounds} outages: median {statistics.median(returns):.1f} s, ", end="")
    print(f"worst {max(returns):.1f} s.")
    print(f"{len(printed)} events; missing at the webhook and the broker: {missing}.")
    print(f"Left in the data folder: {', '.join(files)}.")
    print(f"Tracebacks: {served.log.count('Traceback')}. Exit status after SIGTERM: {code}.")


if __name__ == "__main__":
    main()
