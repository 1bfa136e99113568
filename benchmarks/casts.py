"""How well a person keeps one id across several videos."""

import itertools
import math
from collections import Counter, defaultdict

from common import models_of, run_part, unpacked
from facetrail import Settings, Timeline, VideoFile
from facetrail.library.casts import CastVideo, shared_cast
from facetrail.recognition.identifier import Identifier
from facetrail.timelines import exports
from facetrail.timelines.analyser import analyse_files, analyse_piece, part_of
from facetrail.timelines.pieces import Piece
from scene_scores import Scene, all_scenes, score_ids, summary


def takes():
    """Short clips of one person each, from different recordings."""
    models, paths = (
        models_of(),
        [path for own in unpacked("takes") for path in sorted(own.iterdir())],
    )
    identifier, analysed = Identifier(models, None), analyse_files(paths, models, Settings())
    cast = shared_cast([Timeline.of(each, identifier) for _, each, _ in analysed], identifier)
    ids = defaultdict(set)
    for path, video in zip(paths, cast, strict=True):
        ids[path.parent].add(max(video.subjects, key=lambda each: each.seconds).id)
    owners = Counter(itertools.chain(*ids.values()))
    whole, shared = sum(len(own) == 1 for own in ids.values()), sum(n > 1 for n in owners.values())
    yield "Clips", "People", "With one id", "Ids that two share"
    yield len(paths), len(ids), whole, shared


def thirds():
    """Each scene as three videos, with nobody enrolled."""
    models, scores = models_of(), defaultdict(list)
    identifier = Identifier(models, None)

    def timeline(scene: Scene, start: float, end: float) -> Timeline:
        piece = Piece(scene.video, 0, start, end, True, 1.0)
        return Timeline.of(part_of([analyse_piece(piece, models, Settings())]), identifier)

    for scene in all_scenes():
        with VideoFile(scene.video) as video:
            times = [frame.time for frame in video]
        cuts = 0.0, times[len(times) // 3], times[2 * len(times) // 3], math.inf
        parts = [timeline(scene, *span) for span in itertools.pairwise(cuts)]
        apart = [
            CastVideo(part, {each.id: (3 * each.id + place, None) for each in part.subjects})
            for place, part in enumerate(parts)
        ]
        for label, cast in ("Each by itself", apart), ("Together", shared_cast(parts, identifier)):
            results = (
                video.relabelled(r) for video in cast for r in exports.results(video.timeline)
            )
            seen = ((r.frame.number, r.frame.time, r.faces) for r in results)
            scores[label].append(score_ids(scene, seen))
    yield "The thirds", "Under one id", "Mixed"
    for label, own in scores.items():
        right, mixed = summary(own)
        yield label, f"{right:.0%}", f"{mixed:.1%}"


if __name__ == "__main__":
    run_part(__doc__, takes, thirds)
