"""Makes a data set of a video: a folder for each face, with a good, aligned crop every second.

python examples/crops.py VIDEO FOLDER
"""

import math
import sys
from pathlib import Path

from PIL import Image

import facetrail

video, folder = sys.argv[1:]
saved_at = {}
for result in facetrail.replay(video, facetrail.load_models()):
    for face in result.faces:
        if result.frame.time >= saved_at.get(face.id, -math.inf) + 1 and face.quality >= 0.5:
            saved_at[face.id] = result.frame.time
            path = Path(folder, str(face.id), f"{result.frame.number}.png")
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(face.crop(112)[..., ::-1]).save(path)
print(f"{len(saved_at)} faces are in {folder}")
