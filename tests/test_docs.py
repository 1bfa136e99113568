"""The manual's links, commands, Python examples and limits are checked against the product."""

import functools
import importlib
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pillow_heif
import pytest
import typer
from PIL import Image
from typer.testing import CliRunner

from enrolment.scenes import EIGHT, EILEEN, FIVE, GRACE, scene, video
from facetrail.cli.main import make_app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
NOTES = [
    path
    for folder in ("tracker", "models", "sample_videos", "examples")
    for path in sorted(ROOT.glob(f"{folder}/**/*.md"))
]


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page", [*PAGES, *NOTES, ROOT / "CHANGELOG.md"], ids=lambda page: str(page.relative_to(ROOT))
)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def commands_in(text):
    """The arguments of each command in a block of code, or that ends a table's row."""
    pattern = r"^```\w*\n(.*?)^```|\| `(facetrail [^`]+)` \|$"
    code = "\n".join(map("".join, re.findall(pattern, text.replace("\\\n", " "), re.M | re.S)))
    return re.findall(r"^facetrail (.+)$", code, re.M)


def test_every_command_shown_has_the_options_it_is_given():
    lines = commands_in("\n".join(page.read_text("utf-8") for page in PAGES))
    assert len(lines) > 20
    for line in lines:
        command, words = typer.main.get_command(make_app()), shlex.split(line, comments=True)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        known = {name for option in command.params for name in option.opts + option.secondary_opts}
        assert {word for word in words if word.startswith("--")} <= known, line


def python_examples(page, folder):
    """What they print."""
    (folder / "sample_videos").symlink_to(ROOT / "sample_videos")
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)
    command = [sys.executable, "-c", "\n".join(examples)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout


@pytest.mark.slow
def test_the_api_examples_run(tmp_path):
    printed = python_examples("docs/api.md", tmp_path)
    assert "ORL 8" in printed
    assert printed.splitlines()[-1].startswith("Grace Hopper")
    assert 0.9 < float(re.search(r"^IDF1 (\S+)", printed, re.M)[1]) <= 1
    assert (tmp_path / "named.mp4").exists() and (tmp_path / "tall.mp4").exists()


@pytest.mark.slow
def test_the_readmes_example_runs(tmp_path):
    assert python_examples("README.md", tmp_path).startswith("[(1, None, Box(")


def test_the_reference_is_what_the_code_gives(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    script = importlib.import_module("make_reference")
    assert script.PAGE.read_text("utf-8") == script.page(), "run scripts/make_reference.py"


# What the manual of 0.2 told programs to import, and the members that it named.
PROMISED = {
    "facetrail": (
        "FacetrailError load_models replay Recogniser VideoWriter.write VideoFile "
        "Settings.min_face Settings.detector Settings.detect_every Settings.flow Settings.kalman "
        "Settings.matcher Settings.false_name_rate Gallery.people Gallery.rename Gallery.forget "
        "Enroller.enrol_folder Enroller.enrol_files Enroller.enrol_views Enroller.correct "
        "PhotoIdentifier.identify Pipeline.process Pipeline.configure FrameResult.to_json "
        "TrackedFace.name TrackedFace.score TrackedFace.views"
    ),
    "facetrail.evaluation.scorer": "Scorer",
    "facetrail.evaluation.truth": "read_truth",
}


@pytest.mark.parametrize("module", PROMISED)
def test_what_earlier_manuals_showed_can_still_be_imported(module):
    for name in PROMISED[module].split():
        *owners, last = name.split(".")
        assert hasattr(functools.reduce(getattr, owners, importlib.import_module(module)), last)


@pytest.fixture(scope="module")
def users_files(tmp_path_factory):
    """The files that the pages speak of, made from the samples. Ada is Eileen Collins."""
    folder = tmp_path_factory.mktemp("user")
    for copy, original in {
        "people/Ada/1.jpg": EILEEN,
        "people/Bob/1.jpg": FIVE[0],
        "people/Robert/1.jpg": FIVE[1],
        "people/Grace/1.jpg": GRACE,
        "a.jpg": EILEEN,
        "trip/1.jpg": EILEEN,
        "holiday/1.jpg": GRACE,
        "door.jpg": EIGHT[0],
        "visitor.jpg": GRACE,
        "photo.jpg": EILEEN,
        "Videos/cut.mp4": ROOT / "sample_videos/cut/video.mp4",
    }.items():
        (folder / copy).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(original, folder / copy)
    party = scene(GRACE, GRACE)
    with Image.open(EILEEN) as ada:
        party.paste(ada.crop((120, 20, 330, 260)), (350, 77))  # her face is at 410,120,90,110
        pillow_heif.from_pillow(ada).save(folder / "b.heic")
    party.save(folder / "party.jpg")
    video(folder / "door.mp4", [party] * 212, frames_each=1)
    video(folder / "selfie.mp4", [scene((EILEEN, 320))])
    video(folder / "party.mp4", [party])
    shutil.copy(folder / "party.mp4", folder / "Videos")
    (folder / "sample_videos").symlink_to(ROOT / "sample_videos")
    return folder


# These wait for a user, a camera or a download, or take minutes. Other tests run them.
NOT_RUN = "gui", "doctor", "blur"
ENROL, ENROL_ADA = "enroll people/", "enroll --name 'Ada Lovelace' a.jpg"


@pytest.mark.parametrize(
    ("page", "heading", "before", "expected"),
    [
        ("README.md", "Your own people", [], "Grace Hopper +0:03"),
        ("docs/getting-started.md", "Your first video", [], "ORL 8 +0:0"),
        ("docs/people.md", "Enrolling", [], "Robert: 1 photo added"),
        ("docs/people.md", "Managing", [ENROL], "Ada Lovelace"),
        ("docs/people.md", "Naming faces in photos", [ENROL], r'"name": "Grace"'),
        ("docs/people.md", "Comparing two photos", [], r'The same person.*"same": true'),
        ("docs/people.md", "Correcting a name", [ENROL], "(Ada: correction stored.){3}Grace"),
        ("docs/videos.md", "Who is on screen when", [], "Grace Hopper +0:03"),
        ("docs/videos.md", "Into an editing program", [ENROL_ADA], "Ada Lovelace +2 videos"),
        ("docs/videos.md", "Searching many videos", [], r"Ada Lovelace: .* 2 sightings named"),
        (
            "docs/videos.md",
            "Search and visitors",
            ["index Videos", ENROL_ADA],
            r'cut.mp4.*"name": "Ada Lovelace"',
        ),
        ("docs/videos.md", "Scoring your own footage", [], r"\(all clips\).*Best for its cost"),
        ("docs/blur.md", "Reframing", [ENROL_ADA], "Wrote tall.mp4.*Wrote square.mp4"),
    ],
    ids=(
        "readme first enrol manage identify compare correct replay edit index search evaluate "
        "reframe"
    ).split(),
)
@pytest.mark.slow
def test_the_commands_of_a_section_run_as_written(
    page, heading, before, expected, users_files, tmp_path, monkeypatch
):
    monkeypatch.chdir(shutil.copytree(users_files, tmp_path / "user", symlinks=True))
    text = (ROOT / page).read_text("utf-8")
    section = text.split(f"\n## {heading}\n")[1]
    shown = commands_in(section.split("\n## ")[0])
    printed = ""
    for line in before + [line for line in shown if not line.startswith(NOT_RUN)]:
        words = shlex.split(line.replace("~/", ""), comments=True)
        if words[:2] == ["visitors", "12"]:
            words[1] = re.search(r"^Visitor .*\n(\d+)", printed, re.M)[1]
        if words[0] == "sweep":
            words += ["--seconds", "0.2"]
        done = CliRunner().invoke(make_app(), words, catch_exceptions=False)
        assert done.exit_code == 0, f"{line}\n{done.output}"
        written = re.findall(r"--(?:out|csv|edit|cast|report|plot|sheet|clips) (\S+)", line)
        assert all(Path(name).exists() for name in written), line
        printed += done.stdout
    assert re.search(expected, printed, re.S), printed
