"""Group photos and short synthetic videos, pasted together from the sample people."""

from pathlib import Path

import av
import numpy as np
from PIL import Image

PEOPLE = Path(__file__).parents[2] / "sample_videos" / "people"
GRACE, EILEEN = PEOPLE / "Grace Hopper" / "1.jpg", PEOPLE / "Eileen Collins" / "1.jpg"
FIVE, EIGHT = sorted((PEOPLE / "ORL 5").iterdir()), sorted((PEOPLE / "ORL 8").iterdir())
CELL = 320  # px


def scene(*portraits):
    """Portraits side by side, one to a cell. Each is a path, or a path and a height."""
    canvas = Image.new("RGB", (CELL * len(portraits), CELL), "grey")
    for cell, portrait in enumerate(portraits):
        path, height = portrait if isinstance(portrait, tuple) else (portrait, 200)
        with Image.open(path) as image:
            width = round(image.width * height / image.height)
            corner = cell * CELL + (CELL - width) // 2, (CELL - height) // 2
            canvas.paste(image.resize((width, height)), corner)
    return canvas


def photo(path, *portraits):
    path.parent.mkdir(parents=True, exist_ok=True)
    scene(*portraits).save(path)
    return path


def video(path, scenes, frames_each=8):
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 10, {"crf": "18", "preset": "ultrafast"})
        stream.width, stream.height = scenes[0].size
        for image in scenes:
            for step in range(frames_each):
                pixels = np.roll(np.asarray(image), 2 * step, axis=1)
                container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())
    return path


def cell_of(box):
    return int((box[0] + box[2] / 2) // CELL)
