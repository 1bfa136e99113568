-- From format 2 to 3. Edits and lessons become one log of decisions. Who a sighting shows is
-- derived from that log and from the photos that it matches: see `names.py`.
DROP TRIGGER sighting_erased;
DROP VIEW footage_showing;

CREATE TABLE new_people (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL,
    key TEXT NOT NULL,  -- `core.names.spelling`
    folded TEXT NOT NULL,  -- `core.names.name_key`
    kept INTEGER NOT NULL DEFAULT 0,  -- 1: listed even with no photo and no sighting
    same_as INTEGER REFERENCES people (id) ON DELETE CASCADE  -- themselves, unless merged. A cache
);
INSERT INTO sqlite_sequence SELECT 'new_people', seq FROM sqlite_sequence WHERE name = 'people';
INSERT INTO new_people SELECT id, name, key, folded,
    id IN (SELECT person_id FROM photos
        WHERE NOT counter_example AND lesson_id IS NULL AND anchor IS NULL)
    OR id NOT IN (SELECT person_id FROM photos WHERE NOT counter_example
        UNION SELECT person_id FROM sightings WHERE person_id NOT NULL),
    id FROM people;
INSERT INTO new_people (name, key, folded) SELECT name, spelling(name), name_key(name) FROM edits
    WHERE name NOT NULL AND name_key(ifnull(name, '?')) NOT IN (SELECT folded FROM people)
    GROUP BY 3;
UPDATE new_people SET same_as = id;
DROP TABLE people;
ALTER TABLE new_people RENAME TO people;
CREATE INDEX people_by_folded ON people (folded);
CREATE INDEX people_by_same_as ON people (same_as);

CREATE TABLE decisions (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    time REAL NOT NULL,
    kind TEXT,  -- as it is listed. NULL: it cannot be undone
    person_id INTEGER REFERENCES people (id) ON DELETE CASCADE,
    merged_person_id INTEGER REFERENCES people (id) ON DELETE CASCADE,  -- into person_id
    undone INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX decisions_by_person ON decisions (person_id);
CREATE INDEX decisions_by_merged_person ON decisions (merged_person_id);

-- What a decision says of boxes in a recording, or of sightings. They apply in the order of ids.
CREATE TABLE targets (
    id INTEGER PRIMARY KEY,
    decision_id TEXT NOT NULL REFERENCES decisions (id) ON DELETE CASCADE,
    verb TEXT NOT NULL,  -- `core.decisions.Verb`
    person_id INTEGER REFERENCES people (id) ON DELETE CASCADE,
    recording_id INTEGER REFERENCES recordings (id) ON DELETE CASCADE,
    subject INTEGER NOT NULL DEFAULT 0,  -- the id of those boxes, if it parts them from others
    boxes BLOB  -- `timelines.analysis.BOX`
);
CREATE INDEX targets_by_decision ON targets (decision_id);
CREATE INDEX targets_by_person ON targets (person_id);
CREATE INDEX targets_by_recording ON targets (recording_id);

-- For a target with boxes, this is a cache.
CREATE TABLE target_sightings (
    sighting_id INTEGER NOT NULL REFERENCES sightings (id) ON DELETE CASCADE,
    target_id INTEGER NOT NULL REFERENCES targets (id) ON DELETE CASCADE,
    PRIMARY KEY (sighting_id, target_id)
);
CREATE INDEX sightings_by_target ON target_sightings (target_id);

-- A decision's word that a photo does not stand for its person.
CREATE TABLE objections (
    photo_id INTEGER NOT NULL REFERENCES photos (id) ON DELETE CASCADE,
    decision_id TEXT REFERENCES decisions (id) ON DELETE CASCADE,
    against INTEGER NOT NULL,  -- 1: it counts against them. 0: it counts for nothing
    shown_person_id INTEGER REFERENCES people (id) ON DELETE CASCADE  -- whom it really shows
);
CREATE INDEX objections_by_photo ON objections (photo_id);
CREATE INDEX objections_by_decision ON objections (decision_id);
CREATE INDEX objections_by_shown_person ON objections (shown_person_id);

-- The photos by which a sighting was recognised.
CREATE TABLE matches (
    id INTEGER PRIMARY KEY,
    sighting_id INTEGER NOT NULL REFERENCES sightings (id) ON DELETE CASCADE,
    photo_id INTEGER NOT NULL REFERENCES photos (id) ON DELETE CASCADE,
    score REAL,
    source TEXT NOT NULL,  -- `names.Evidence`
    decision_id TEXT REFERENCES decisions (id) ON DELETE CASCADE,  -- that led to the search
    counter_example_id INTEGER REFERENCES photos (id) ON DELETE SET NULL,  -- that it is more like
    UNIQUE (sighting_id, photo_id)
);
CREATE INDEX matches_by_photo ON matches (photo_id);
CREATE INDEX matches_by_decision ON matches (decision_id);
CREATE INDEX matches_by_counter_example ON matches (counter_example_id);

-- Only their numbers, by which a running program knows the face that it has just named.
CREATE TABLE forgotten_photos (id INTEGER PRIMARY KEY);
ALTER TABLE open_visits ADD COLUMN forgotten INTEGER NOT NULL DEFAULT 0;
-- 1: its sightings lag behind its decisions or the gallery.
ALTER TABLE recordings ADD COLUMN stale INTEGER NOT NULL DEFAULT 0;

-- Format 2 kept what a sighting was before each lesson. `after` is NULL for its first state.
CREATE TEMP TABLE states AS
    SELECT sighting_id, person_id, score, corrected, step,
        lag(lesson_id) OVER (PARTITION BY sighting_id ORDER BY step) AS after
    FROM (SELECT sighting_id, person_id, score, corrected, lesson_id, rowid AS step
        FROM lesson_sightings
        UNION ALL SELECT id, person_id, score, corrected, NULL, 1e18 FROM sightings);
-- It did not say which photo a name rested on, so the closest is taken.
INSERT INTO matches (sighting_id, photo_id, score, source)
    SELECT sighting_id, photo_id, score, 'track' FROM (
        SELECT states.sighting_id, photos.id AS photo_id, score,
            max(closeness(ours.vector, theirs.vector))
        FROM states JOIN photos ON photos.person_id = states.person_id
            AND (NOT counter_example OR (withdrawn_by NOT NULL AND step < 1e18))
        LEFT JOIN sighting_vectors AS ours ON ours.sighting_id = states.sighting_id
        LEFT JOIN photo_vectors AS theirs ON theirs.photo_id = photos.id AND theirs.tag = ours.tag
        WHERE NOT corrected GROUP BY states.sighting_id, states.person_id)
    ORDER BY sighting_id;
INSERT OR IGNORE INTO matches (sighting_id, photo_id, source)
    SELECT former.sighting_id, min(photos.id), 'former' FROM sighting_former_names AS former
    JOIN photos USING (person_id) WHERE NOT counter_example GROUP BY 1, person_id;

INSERT INTO decisions (id, time)
    SELECT 'erased-' || rowid, strftime('%s', 'now') FROM erased_boxes;
INSERT INTO targets (decision_id, verb, recording_id, boxes)
    SELECT 'erased-' || rowid, 'forget', recording_id, boxes FROM erased_boxes;
UPDATE edits SET person_id = (SELECT min(id) FROM people WHERE folded = name_key(edits.name))
    WHERE name NOT NULL;
-- An edit that was undone in the window left its lesson standing.
UPDATE edits SET lesson_id = NULL WHERE undone;
-- The next to be redone was stored last.
UPDATE edits SET position = 1e9 - position WHERE undone;
INSERT INTO decisions (id, time, kind, person_id, undone)
    SELECT id, strftime('%s', 'now'),
        CASE kind WHEN 'name' THEN 'naming' WHEN 'not this person' THEN 'correction' ELSE kind END,
        person_id, undone
    FROM edits WHERE lesson_id IS NULL ORDER BY recording_id, position;
INSERT INTO decisions (id, time, kind, person_id)
    SELECT id, time, kind, person_id FROM lessons ORDER BY rowid;
INSERT INTO targets (decision_id, verb, person_id, recording_id, boxes)
    SELECT ifnull(lesson_id, id), kind, person_id, recording_id, anchors FROM edits
    ORDER BY recording_id, position;
INSERT INTO target_sightings
    SELECT sightings.id, max(targets.id) FROM sightings JOIN targets USING (recording_id, person_id)
    JOIN decisions ON decisions.id = decision_id
    WHERE corrected AND verb = 'name' AND NOT undone GROUP BY sightings.id;

-- The user's other words on sightings, and names whose photos have all been removed.
CREATE TEMP TABLE words AS
    SELECT (SELECT ifnull(max(id), 0) FROM targets) + row_number() OVER (ORDER BY step) AS id,
        sighting_id, person_id, ifnull(after, 'sighting-' || sighting_id) AS decision_id
    FROM states WHERE sighting_id NOT IN (SELECT sighting_id FROM target_sightings) AND iif(
        corrected, sighting_id NOT IN (SELECT sighting_id FROM sighting_boxes),
        person_id NOT NULL AND step = 1e18
        AND person_id NOT IN (SELECT person_id FROM photos WHERE NOT counter_example));
INSERT OR IGNORE INTO decisions (id, time) SELECT decision_id, strftime('%s', 'now') FROM words;
INSERT INTO targets (id, decision_id, verb, person_id)
    SELECT id, decision_id, iif(person_id, 'name', 'unknown'), person_id FROM words;
INSERT INTO target_sightings SELECT sighting_id, id FROM words;
ALTER TABLE sightings RENAME COLUMN corrected TO decided;  -- now a cache, as person_id is

CREATE TABLE new_photos (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    person_id INTEGER NOT NULL REFERENCES people (id) ON DELETE CASCADE,
    counter_example INTEGER NOT NULL,  -- 1: it was stored as a view that is not this person
    digest BLOB NOT NULL,  -- SHA-256 of the crop's pixels
    origin TEXT,
    added REAL,
    decision_id TEXT REFERENCES decisions (id) ON DELETE CASCADE,  -- that made it
    -- The sighting, or the box of a recording, that it was cut from.
    sighting_id INTEGER REFERENCES sightings (id) ON DELETE SET NULL,
    recording_id INTEGER REFERENCES recordings (id) ON DELETE SET NULL,
    anchor BLOB
);
INSERT INTO sqlite_sequence SELECT 'new_photos', seq FROM sqlite_sequence WHERE name = 'photos';
INSERT INTO new_photos SELECT id, person_id, counter_example AND withdrawn_by IS NULL, digest,
    origin, added, ifnull(lesson_id, (
        SELECT decision_id FROM targets JOIN decisions ON decisions.id = decision_id
        WHERE recording_id = photos.recording_id AND targets.person_id = photos.person_id
        AND verb = 'name' AND NOT undone AND instr(boxes, photos.anchor))),
    sighting_id, recording_id, anchor FROM photos;
INSERT INTO objections SELECT id, ifnull(withdrawn_by, lesson_id), 1, shown_person_id FROM photos
    WHERE counter_example;
DROP TABLE photos;
ALTER TABLE new_photos RENAME TO photos;
CREATE INDEX photos_by_person ON photos (person_id, digest);
CREATE INDEX photos_by_decision ON photos (decision_id);
CREATE INDEX photos_by_sighting ON photos (sighting_id);
CREATE INDEX photos_by_recording ON photos (recording_id);

CREATE TABLE tracklet_identities (
    tracklet_id INTEGER PRIMARY KEY REFERENCES tracklets (id) ON DELETE CASCADE,
    subject INTEGER NOT NULL,  -- its id in the timeline, which is given once
    -- A cache of naming, which holds while `recordings.named_by` does.
    cluster INTEGER NOT NULL,
    photo_id INTEGER REFERENCES photos (id) ON DELETE SET NULL,
    score REAL
);
CREATE INDEX identities_by_photo ON tracklet_identities (photo_id);
INSERT INTO tracklet_identities SELECT tracklet_id, cluster + 1, cluster, (
    SELECT min(id) FROM photos WHERE person_id = clusters.person_id AND NOT counter_example
    AND id NOT IN (SELECT photo_id FROM objections)), score FROM tracklet_clusters AS clusters;
UPDATE recordings SET named_by = NULL;

-- A visit's whole frame as JPEG, and its clip as MP4, are files. See snapshots.py.
CREATE TABLE snapshots (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    sighting_id INTEGER NOT NULL REFERENCES sightings (id) ON DELETE CASCADE,
    kind TEXT NOT NULL,  -- 'clip' or 'scene'
    source TEXT NOT NULL,
    started REAL NOT NULL,
    ended REAL NOT NULL,
    size INTEGER NOT NULL,
    file TEXT NOT NULL,
    UNIQUE (sighting_id, kind)
);
INSERT INTO snapshots SELECT footage.id, sighting_id, kind, footage.source, footage.started,
    footage.ended, size, write_snapshot(visit, content)
    FROM footage JOIN sightings ON sightings.id = sighting_id;
INSERT OR REPLACE INTO settings SELECT 'scrub_owed', 'format 3' FROM people LIMIT 1;
INSERT OR REPLACE INTO settings SELECT 'scrub_owed', 'format 3' FROM footage LIMIT 1;
CREATE INDEX snapshots_by_age ON snapshots (kind, started, size);
CREATE INDEX snapshots_by_time ON snapshots (source, started, ended);
-- Each transaction empties this, and deletes the files once it has committed.
CREATE TABLE erased_files (file TEXT NOT NULL);
CREATE TRIGGER snapshot_erased AFTER DELETE ON snapshots BEGIN
    INSERT INTO erased_files VALUES (old.file);
END;
-- A snapshot shows whoever was before that camera at the time, give or take 2 s, so it goes with
-- the sighting of any of them. None is longer than 200 s.
CREATE TRIGGER sighting_erased BEFORE DELETE ON sightings WHEN old.recording_id IS NULL BEGIN
    DELETE FROM snapshots WHERE source = old.source
    AND started BETWEEN old.started - 200 AND old.ended + 2 AND ended >= old.started - 2;
END;

DROP TABLE states;
DROP TABLE words;
DROP TABLE footage;
DROP TABLE edits;
DROP TABLE erased_boxes;
DROP TABLE lesson_sightings;
DROP TABLE lessons;
DROP TABLE sighting_former_names;
DROP TABLE tracklet_clusters;

CREATE VIEW standing_objections AS SELECT objections.* FROM objections
    WHERE NOT EXISTS (SELECT 1 FROM decisions WHERE id = decision_id AND undone);

-- The photos and counter-examples that count now. "Not A but B" falls away if A and B are merged.
CREATE VIEW gallery AS
    SELECT photos.id, owner.same_as AS person_id, digest, origin, added, decision_id, sighting_id,
        recording_id, anchor, counter_example OR EXISTS (
            SELECT 1 FROM standing_objections WHERE photo_id = photos.id) AS counter_example
    FROM photos JOIN people AS owner ON owner.id = photos.person_id
    WHERE NOT EXISTS (SELECT 1 FROM decisions WHERE id = photos.decision_id AND undone)
    AND NOT EXISTS (SELECT 1 FROM standing_objections WHERE photo_id = photos.id AND (
        NOT against OR owner.same_as = (SELECT same_as FROM people WHERE id = shown_person_id)));

-- Not those who were merged into another, nor a name that was taken back or corrected.
CREATE VIEW enrolled AS SELECT * FROM people WHERE same_as = id AND (
    EXISTS (SELECT 1 FROM people AS alias WHERE alias.same_as = people.id AND alias.kept)
    OR EXISTS (SELECT 1 FROM gallery WHERE person_id = people.id AND NOT counter_example)
    OR EXISTS (SELECT 1 FROM sightings WHERE person_id = people.id));

-- For every id of `people`: who that is now.
CREATE VIEW aliases AS SELECT alias.id AS alias, people.id, people.name
    FROM people AS alias JOIN people ON people.id = alias.same_as;
