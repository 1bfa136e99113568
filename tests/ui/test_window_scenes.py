"""Labelling real scenes through the window's widgets, answering from their model-labelled truth.

An action is a name, or one confirmation of a selection. The scenes have also tuned the linker and
the ranking, so other video may take more. Run with `-s` for each scene's figures.
"""

from collections import Counter
from statistics import mean

import pytest
from PyQt6.QtCore import Qt

from ui.driver import LEFT, Key

pytestmark = pytest.mark.slow

MOST_PEOPLE, NAMED, ACTIONS = 8, 0.97, 3


class Labeller:
    """Names each person's longest row, confirms the rest in the grid, and corrects what is left."""

    def __init__(self, app, scene, true_box):
        self.app, self.actions, self.seen = app, 0, app.show_tab(app.window.seen)
        self.found = [
            (time, face.box, f"Person {chr(ord('A') + true.id)}")
            for number, time, faces in app.feed.cast.timeline.frames()
            for face in faces
            if (true := true_box(scene.truth, number, face.box))
        ]
        self.look()

    def look(self):
        self.app.settle()
        faces_at, self.truth, self.wrong = self.app.feed.cast.timeline.faces_at, {}, []
        for time, box, name in self.found:
            face = max(faces_at(time), key=lambda face: face.box.iou(box))
            self.truth.setdefault(face.id, Counter())[name] += 1
            self.wrong += [(time, face, name)] * (face.name != name)
        self.share = 1 - len(self.wrong) / len(self.found)

    def who(self, number):
        return self.truth[number].most_common(1)[0][0] if number in self.truth else None

    def run(self):
        while self.share < NAMED and self.actions < 2 * ACTIONS * MOST_PEOPLE:
            self.name_someone_new() or self.confirm() or self.correct()
            self.actions += 1
            self.look()

    def name_someone_new(self):
        app, rows = self.app, self.app.feed.seen.rows()
        for row in (row for row in rows if not row.name):
            if (name := self.who(row.number)) and name not in [each.name for each in rows]:
                self.select(row.label)
                app.press(self.seen.list, Key.Key_Return)
                app.qtbot.keyClicks(app.window.card.field, f"{name}\r")
                return True
        return False

    def confirm(self):
        """Only among the faces that are in view without scrolling."""
        app, grid, missing = self.app, self.seen.pane.grid, Counter(n for *_, n in self.wrong)
        for name in (name for name, _ in missing.most_common() if name in app.cast()):
            self.select(name)
            app.press(self.seen.list, Key.Key_Right)
            app.qtbot.wait(1)
            tiles = {r.key: grid.visualRect(grid.model().index(n)) for n, r in enumerate(grid.rows)}
            theirs, subject = [], app.feed.cast.timeline.subject
            for number, tile in tiles.items():
                apart = all(subject(number).meets(subject(other)) is None for other in theirs)
                if self.who(number) == name and grid.viewport().rect().contains(tile) and apart:
                    held = Qt.KeyboardModifier.ControlModifier if theirs else Qt.KeyboardModifier(0)
                    app.qtbot.mouseClick(grid.viewport(), LEFT, held, tile.center())
                    theirs.append(number)
            if theirs:
                app.press(grid, Key.Key_Y)
                return True
        return False

    def correct(self):
        """Click the face in the appearance that has the most wrong boxes, and type its name."""
        app, subject, runs = self.app, self.app.feed.cast.timeline.subject, {}
        for time, face, name in self.wrong:
            span = next(span for span in subject(face.id).spans if span[0] <= time < span[1])
            runs.setdefault((face.id, span, name), []).append(time)
        (id, _, name), times = max(runs.items(), key=lambda pair: len(pair[1]))
        app.feed.seek(time := times[len(times) // 2])
        app.wait(lambda: app.feed.position == time and id in [m.face.id for m in app.marks()])
        card = app.click_face([mark.face.id for mark in app.marks()].index(id))
        if card.only.isVisible():
            card.only.click()
        app.qtbot.keyClicks(card.field, f"{name}\r")

    def select(self, title):
        rows = self.seen.list
        self.app.wait(lambda: self.app.titles(rows) == self.app.cast())
        rows.scrollTo(rows.model().index(self.app.cast().index(title)))
        self.app.click_row(rows, title)


def test_scenes_are_labelled_in_three_actions_a_person(
    launch, cnn_models, monkeypatch, request, tmp_path
):
    monkeypatch.syspath_prepend(request.config.rootpath / "benchmarks")
    from scene_scores import all_scenes, true_box

    shares, efforts = {}, {}
    for scene in (scene for scene in all_scenes() if len(scene.boxes) <= MOST_PEOPLE):
        monkeypatch.setenv("FACETRAIL_HOME", str(tmp_path / scene.name))
        app = launch(scene.video, models=cnn_models)
        app.window.resize(1280, 800)
        app.feed.play(False)
        app.settle()
        rows, user = len(app.cast()), Labeller(app, scene, true_box)
        user.run()
        app.close()
        people = len({name for *_, name in user.found})
        shares[scene.name], efforts[scene.name] = user.share, user.actions / people
        print(f"{scene.name}: {people} in {rows} rows, {user.actions} actions, {user.share:.1%}")
    print(f"{mean(shares.values()):.1%} named, {mean(efforts.values()):.2f} actions a person")
    assert len(shares) == 20
    assert min(shares.values()) >= NAMED, shares
    assert mean(efforts.values()) <= ACTIONS, efforts
