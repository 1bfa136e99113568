"""Lists the pairs of photos in a folder that show the same person. Each photo is embedded once.

python examples/same_person.py FOLDER
"""

import itertools
import sys
from pathlib import Path

import facetrail

photos = facetrail.PhotoIdentifier(facetrail.load_models())
embeddings = [
    (path, face.embedding)
    for path in sorted(Path(sys.argv[1]).rglob("*.jpg"))
    for face in photos.identify(path)
]
for (one, a), (other, b) in itertools.combinations(embeddings, 2):
    if (answer := photos.compare(a, b)).same:
        print(f"{one} and {other}: false-match rate {answer.false_match_rate:.0e}")
