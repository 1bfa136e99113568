import pytest

from facetrail.core.errors import InputError
from facetrail.core.geometry import Box
from facetrail.evaluation.truth import MAX_BOXES_PER_FRAME, TruthBox, read_truth

BOX = Box(9, 19, 30, 40)  # the files count pixels from 1


@pytest.fixture
def truth(tmp_path):
    def read(text, name="gt.txt", names=None):
        (tmp_path / name).write_text(text, "utf-8")
        if names:
            (tmp_path / "Names.CSV").write_text(names, "utf-8")
        return read_truth(tmp_path / name)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "3,7,10,20,30,40",
        "3,7,10,20,30,40,1,1,0.5",
        "3,7,10,20,30,40,0.93,-1,-1,-1",
        "3,7,10,20,30,40,1,8.25,3.5,0",
        "<frame>, <id>, <bb_left>, <bb_top>, <bb_width>, <bb_height>\n3,7,10,20,30,40",
        "ID;Frame;X;Y;W;H\n7;3;10;20;30;40",
        "frame,id,bb_left,bb_top,bb_width,bb_height,conf,x,y,z\n3,7,10,20,30,40,1,-1,-1,-1",
    ],
)
def test_each_dialect_of_mot_text(truth, text):
    read = truth(text)
    assert read.frames == {3: [TruthBox(7, BOX)]}
    assert read.names is None


def test_flags_and_classes_say_what_is_ignored(truth):
    kinds = ["1,1", "0,1", "0,8", "1,3"]
    boxes = truth("\n".join(f"1,{id},10,20,30,40,{kind},1" for id, kind in enumerate(kinds)))
    assert [(box.counts, box.excuses) for box in boxes.frames[1]] == [
        (True, False),
        (False, False),
        (False, True),
        (False, False),
    ]


@pytest.mark.parametrize("separator", [",", "\t", " "])
def test_otb_has_a_row_per_frame_and_marks_absence(truth, separator):
    text = "10,20,30,40\n0,0,0,0\nNaN,NaN,NaN,NaN\n10,20,30,40\n".replace(",", separator)
    assert truth(text, "groundtruth_rect.txt").frames == {n: [TruthBox(1, BOX)] for n in (1, 4)}


def test_empty_cells_never_shift_the_frames_of_otb(truth):
    """pandas saves a row of NaN as three commas."""
    name = "groundtruth_rect.txt"
    assert list(truth("10,20,30,40\n\n10,20,30,40\n,,,\n", name).frames) == [1, 2]
    for text in "10,20,30,40\n,,,\n10,20,30,40", "x;y;w;h\n;;;\n10;20;30;40":
        with pytest.raises(InputError, match="line 2: the cells are empty"):
            truth(text, name)


def test_names_come_from_the_file_beside_the_truth(truth):
    text = "\n".join(f"1,{id},10,20,30,40" for id in (1, 2, 3))
    assert truth(text, names="Name;ID\n Zoë  Lee ;1\n;2\n").names == {1: "Zoë Lee"}


def test_someone_who_has_only_ignored_boxes_may_be_named(truth):
    text = "1,1,10,20,30,40,1,1,1\n1,2,50,20,30,40,0,8,0.4"
    assert truth(text, names="id,name\n1,Ann\n2,Bob").names == {1: "Ann", 2: "Bob"}


@pytest.mark.parametrize(
    ("text", "names", "message"),
    [
        ("0,1,10,20,30,40", None, "line 1: frames count from 1"),
        ("1,1,10,20,30,40\n1,1,50,20,30,40", None, "line 2: id 1 has two boxes in frame 1"),
        ("1,1,10,20,-30,40", None, "cannot be -30 wide"),
        ("1,1,1e300,20,30,40", None, "beyond the limit"),
        ("10,20,30,40", None, "must be named groundtruth_rect.txt"),
        ("1,1,10,20,30,40,0,1,1", None, "no box that counts"),
        ("frame,id,x1,y1,x2,y2\n1,1,10,20,40,60", None, "needs the columns frame, id, left"),
        ("1,1,10,20,30,40", "id,name\n2,Ann", "line 2: .* no box .* id 2"),
        ("1,1,10,20,30,40", "id,name\n1,Ann\n1,Bob", "line 3: id 1 is already 'Ann'"),
        ("1,1,10,20,30,40", "id,name\n1,\x1b[32mAnn", "line 2: .* control character"),
    ],
)
def test_bad_truth_is_refused_with_its_line(truth, text, names, message):
    with pytest.raises(InputError, match=message):
        truth(text, names=names)


def test_mot_text_under_otbs_name_is_refused(truth):
    with pytest.raises(InputError, match="expected four numbers"):
        truth("1,1,10,20,30,40", "groundtruth_rect.txt")


def test_a_frame_has_a_limited_number_of_boxes(truth):
    with pytest.raises(InputError, match="the limit"):
        truth("".join(f"1,{id},10,20,30,40\n" for id in range(MAX_BOXES_PER_FRAME + 1)))
