"""The tracklets of a clip, cached, so that linking and naming can be tried on them in seconds.

Tracklets depend on neither the gallery nor the linker, so playing them back gives the very ids and
names of a replay.
"""

import functools
import pickle
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import facetrail
from facetrail.core.frame import Frame
from facetrail.core.geometry import Box
from facetrail.core.results import TrackedFace
from facetrail.evaluation.truth import Truth
from facetrail.identity.fit import FIT
from facetrail.identity.linking import Linker
from facetrail.identity.live import LiveIdentities
from facetrail.identity.naming import Namer
from facetrail.identity.tracklets import Appearance, Tracklet
from facetrail.pipeline.hindsight import Reading
from facetrail.timelines.analyser import analyse
from facetrail.timelines.analysis import Analysis, TrackletRecorder
from facetrail_models.cache import cached, source_of
from facetrail_models.sets import ModelSet
from scene_scores import Seen, all_scenes, true_box

Step = tuple[int, float, Sequence[TrackedFace], Sequence[Tracklet]]
Clips = Iterable[tuple[str, Iterable[Frame], Truth]]


@dataclass(frozen=True, eq=False)
class Recording:
    steps: Sequence[Step]
    analysis: Analysis
    truth: Truth

    @property
    def tracklets(self) -> list[Tracklet]:
        return [each.tracklet for each in self.analysis.trajectories]

    @functools.cached_property
    def people(self) -> dict[int, Counter[int]]:
        """By tracklet, how many of its boxes are on each true person."""
        votes = defaultdict(Counter)
        for each in self.analysis.trajectories:
            for number, _, box, _ in each.boxes.tolist():
                if true := true_box(self.truth, number, Box(*box)):
                    votes[each.tracklet.number][true.id] += 1
        return votes

    def live(self, linker: Linker) -> Seen:
        identities = LiveIdentities(linker, Namer(linker.identifier, fit=linker.fit))
        for number, time, faces, tracklets in self.steps:
            on_screen = {face.tracklet for face in faces}
            shown = [each for each in tracklets if each.number in on_screen]
            ended = [each for each in tracklets if each.number not in on_screen]
            labels = identities.update(time, shown, ended)
            labelled = ((face, labels[face.tracklet]) for face in faces)
            yield number, time, [replace(f, id=x.id, name=x.verdict.name) for f, x in labelled]


def recordings(label: str, clips: Callable[[], Clips], models: ModelSet) -> dict[str, Recording]:
    """From the user's cache, unless the code that makes tracklets has changed."""

    def make() -> bytes:
        with facetrail.Recogniser(models) as recogniser:
            made = {name: _record(recogniser, *clip) for name, *clip in clips()}
        return pickle.dumps(made)

    root = Path(facetrail.__file__).parent
    code = [source_of(root / part) for part in ("core", "detection", "tracking", "recognition")]
    for name in "identity/sampling", "identity/following", "timelines/analysis":
        code.append((root / f"{name}.py").read_bytes())
    inputs = label, models.embedder.tag, FIT.resemblance, FIT.jump, code
    return pickle.loads(cached(make, *inputs, folder="tracklets"))


def replayed(models: ModelSet) -> dict[str, Analysis]:
    """What `facetrail replay` finds in each scene. Unlike the live pass, it leaves frames out."""

    def make() -> bytes:
        made = {}
        for scene in all_scenes():
            with facetrail.VideoFile(scene.video) as video:
                analysis = analyse(video, models, reading=Reading.ACTIVE, threads=1)
            made[scene.name] = _without_pictures(analysis)
        return pickle.dumps(made)

    inputs = models.embedder.tag, FIT.resemblance, FIT.jump, source_of(Path(facetrail.__path__[0]))
    return pickle.loads(cached(make, *inputs, folder="tracklets"))


def _record(recogniser: facetrail.Recogniser, frames: Iterable[Frame], truth: Truth) -> Recording:
    recorder, steps = TrackletRecorder(), []

    @functools.cache
    def bare(appearance: Appearance) -> Appearance:
        return replace(appearance, views=())

    for result in map(facetrail.Pipeline(recogniser).process, frames):
        recorder.add(result)
        faces = [replace(face, views=(), points=None) for face in result.faces]
        tracklets = [replace(each, appearance=bare(each.appearance)) for each in result.tracklets]
        steps.append((result.frame.number, result.frame.time, faces, tracklets))
    return Recording(steps, _without_pictures(recorder.analysis()), truth)


def _without_pictures(analysis: Analysis) -> Analysis:
    trajectories = tuple(replace(each, portraits=()) for each in analysis.trajectories)
    return replace(analysis, trajectories=trajectories)
