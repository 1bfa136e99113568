import shutil
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest
from benchmarks.synthetic import Head, frame_of, frames_of, wall

from facetrail.core.errors import InputError
from facetrail.core.geometry import Box
from facetrail.core.picture import Photo
from facetrail.core.settings import DetectorKind, Settings
from facetrail.detection.cuts import Cut, Cuts
from facetrail.detection.factory import make_detector
from facetrail.detection.scene import Scene
from facetrail.detection.viola_jones import CASCADE, load_cascade
from facetrail.media.photos import read_photo
from facetrail_models.yunet import YuNet


@pytest.fixture(params=["cnn_models", "builtin_models"])
def detector(request):
    return make_detector(request.getfixturevalue(request.param))


@pytest.fixture
def head(samples, builtin_models):
    return Head.of(samples / "people" / "Eileen Collins" / "1.jpg", builtin_models)


def test_yunet_is_read_as_opencv_reads_it(cnn_models, shared, samples):
    pixels = read_photo(samples / "people" / "Eileen Collins" / "1.jpg").pixels
    oracle = cv2.FaceDetectorYN.create(str(shared / "models" / "detector.onnx"), "", (512, 512))
    (expected,) = oracle.detect(pixels)[1]
    for prepared in False, True:  # the two runtimes
        if prepared:
            cnn_models.yunet.prepare(512, 512)
        rows = cnn_models.yunet(pixels, 0.9)
        ours = min(rows, key=lambda row: np.abs(row[:4] - expected[:4]).sum())
        assert ours[4] == pytest.approx(expected[14], abs=0.01)
        assert np.delete(ours, 4) == pytest.approx(expected[:14], abs=1.5 if prepared else 0.01)


def test_a_yunet_whose_heads_cannot_be_merged_gives_the_same_faces(cnn_models, samples, tmp_path):
    model = onnx.load(cnn_models.yunet.path)
    place, last = next((i, n) for i, n in enumerate(model.graph.node) if n.output[0] == "bbox_8")
    last.output[0] = "before"
    model.graph.node.insert(place + 1, onnx.helper.make_node("Identity", ["before"], ["bbox_8"]))
    onnx.save(model, tmp_path / "detector.onnx")
    pixels = read_photo(samples / "people" / "Eileen Collins" / "1.jpg").pixels[:256, 96:352]
    expected = cnn_models.yunet(pixels, 0.3)
    assert len(expected) > 3
    assert YuNet(tmp_path / "detector.onnx")(pixels, 0.3) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    ("width", "height", "face"), [(640, 480, 30), (640, 480, 330), (4000, 3000, 900), (90, 120, 80)]
)
def test_a_photo_gives_its_face_at_any_size(detector, head, width, height, face):
    pixels = wall(width, height)
    box = head.draw(pixels, width / 2, height / 2, face)
    (found,) = detector.find_all(Photo(pixels))
    assert found.box.iou(box) > 0.6
    assert all(box.contains(*point) for point in found.landmarks)


@pytest.mark.parametrize("shape", [(480, 640), (1, 1), (3, 900), (900, 3)])
def test_a_blank_photo_has_no_face(detector, shape):
    assert detector.find_all(Photo(np.full((*shape, 3), 120, np.uint8))) == []


def test_crops_find_each_face_from_a_rough_box(detector, head):
    pixels = wall(1280, 720)
    boxes = [
        head.draw(pixels, 100 + 180 * (i % 7), 120 + 230 * (i // 7), 40 + 3 * i) for i in range(20)
    ]
    rough = [box._replace(left=box.left + box.width / 6).grown(1.1) for box in boxes]
    found = detector.redetect(frame_of(pixels, 1, 0), rough, [0] * len(rough))
    assert len(found) == len(boxes)
    assert all(max(face.box.iou(box) for face in found) > 0.65 for box in boxes)


def test_half_a_face_at_the_edge_of_a_searched_region_is_never_sure(cnn_models, head):
    pixels = wall(960, 540)
    box = head.draw(pixels, 480, 270, 80)
    for left in range(440, 500, 6):
        found = make_detector(cnn_models).detect(
            frame_of(pixels, 1, 0), [Box(left, 180, 135, 180)], 24
        )
        assert all(face.box.iou(box) > 0.7 for face in found if face.score >= 0.7)


def test_the_built_in_set_has_no_cnn_detector(builtin_models):
    with pytest.raises(InputError, match="no CNN detector"):
        make_detector(builtin_models, DetectorKind.CNN)


def test_the_cascade_is_read_from_a_path_in_any_script(head, tmp_path):
    pixels = wall(320, 240)
    head.draw(pixels, 160, 120, 80)
    cascade = load_cascade(Path(shutil.copy(CASCADE, tmp_path / "Jürgen 顔.xml")))
    expected = cv2.CascadeClassifier(str(CASCADE)).detectMultiScale(pixels)
    assert len(expected) and cascade.detectMultiScale(pixels).tolist() == expected.tolist()


def plans(models, pictures, **settings):
    scene, cuts = Scene(Settings(**settings), make_detector(models)), Cuts()
    return [scene.plan(frame, [], cuts.before(frame)) for frame in frames_of(pictures)]


def test_a_still_picture_is_searched_again_after_two_seconds_and_then_every_ten(builtin_models):
    noise = np.random.default_rng(0).normal(0, 3, (8, 240, 320, 1))
    pictures = [(wall(320, 240) + noise[i % 8]).astype(np.uint8) for i in range(300)]
    searched = [i for i, plan in enumerate(plans(builtin_models, pictures)) if plan.regions]
    assert searched == [0, 56, 252]


@pytest.mark.parametrize(
    ("event", "seconds"), [(None, [10, 70]), ("faint change", [10, 40]), ("face", [10, 40])]
)
def test_an_empty_picture_that_stays_the_same_is_searched_once_a_minute(
    builtin_models, event, seconds
):
    scene, pixels, searched = Scene(Settings(), make_detector(builtin_models)), wall(320, 240), []
    for second in range(80):
        if (second, event) == (35, "faint change"):
            pixels[100:130, 100:130] -= 9
        faces = [Box(9, 9, 40, 40)] * ((second, event) == (35, "face"))
        searched += [second] * bool(scene.plan(frame_of(pixels, second + 1, second), faces).regions)
    assert searched == [0, 2, *seconds]


def test_only_what_changed_is_searched_and_then_once_more(builtin_models, head):
    changed = wall(640, 480)
    box = head.draw(changed, 500, 100, 40)
    found = plans(builtin_models, [wall(640, 480)] * 70 + [changed] * 100)
    (first, (region,)), (second, again) = [
        (i, p.regions) for i, p in enumerate(found) if p.regions
    ][2:]
    assert (first, second, again) == (70, 126, (pytest.approx(region),))
    assert region.intersection(box).area == pytest.approx(box.area)
    assert region.area < 640 * 480 / 10


def test_a_cut_is_searched_at_once_and_a_pan_is_no_cut(builtin_models):
    pan = [np.roll(wall(320, 240), 2 * i, axis=1) for i in range(8)]
    found = plans(builtin_models, [*pan, wall(320, 240, seed=1)])
    assert [plan.cut for plan in found] == [None] * 8 + [Cut.SHOT]
    assert found[-1].regions == (Box(0, 0, 320, 240),)


def test_a_change_of_light_is_a_jump_within_one_view(builtin_models):
    *_, plan = plans(builtin_models, [wall(320, 240)] * 3 + [wall(320, 240) // 2])
    assert plan.cut is Cut.JUMP


def test_a_known_face_is_searched_whole(builtin_models, head):
    before, after = wall(640, 480), wall(640, 480)
    face = head.draw(after, 300, 240, 60).grown(2.6)
    scene = Scene(Settings(), make_detector(builtin_models))
    scene.plan(frame_of(before, 1, 0), [])
    (region,) = scene.plan(frame_of(after, 2, 0.3), [face]).regions
    assert region.holds(face)


def test_detect_every_counts_frames(builtin_models):
    found = plans(builtin_models, [wall(320, 240)] * 10, detect_every=4)
    assert [i for i, plan in enumerate(found) if plan.regions] == [0, 4, 8]
