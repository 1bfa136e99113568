"""Tracks as text: MOTChallenge rows and JSON lines."""

import json

from facetrail.core.results import FrameResult


def mot_rows(result: FrameResult) -> str:
    """`frame,id,left,top,width,height,1,-1,-1,-1` for each face."""
    return "".join(
        f"{result.frame.number},{face.id},{','.join(map(str, face.box.rounded()))},1,-1,-1,-1\n"
        for face in result.faces
    )


def json_line(result: FrameResult) -> str:
    return json.dumps(result.to_json(), ensure_ascii=False) + "\n"
