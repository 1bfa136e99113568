"""Tracks as text: MOTChallenge rows and JSON lines."""

import json

from facetrail.core.geometry import Box
from facetrail.core.results import FrameResult

MOT_ORIGIN = 1  # MOTChallenge calls the top left pixel (1, 1), and we call it (0, 0)


def mot_rows(result: FrameResult) -> str:
    """`frame,id,left,top,width,height,1,-1,-1,-1` for each face."""
    return "".join(
        f"{result.frame.number},{face.id},{','.join(map(str, mot_box(face.box)))},1,-1,-1,-1\n"
        for face in result.faces
    )


def mot_box(box: Box) -> list[float]:
    left, top, width, height = box.rounded()
    return Box(left + MOT_ORIGIN, top + MOT_ORIGIN, width, height).rounded()


def json_line(result: FrameResult) -> str:
    return json.dumps(result.to_json(), ensure_ascii=False) + "\n"
