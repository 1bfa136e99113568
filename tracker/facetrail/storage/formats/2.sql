-- From format 1 to 2. It runs in one transaction, with foreign keys off.

-- `core.names.name_key`. It is not unique: format 1 could hold both O'Neil and O’Neil.
ALTER TABLE people ADD COLUMN folded TEXT;
UPDATE people SET folded = name_key(name);
CREATE INDEX people_by_folded ON people (folded);

-- Whom a counter-example really shows, if that is known. It is their face, so it goes with them.
ALTER TABLE photos ADD COLUMN shown_person_id INTEGER REFERENCES people (id) ON DELETE CASCADE;
CREATE INDEX photos_by_shown_person ON photos (shown_person_id);

-- Names that a visit had before its last. Forgetting any of these people erases the sighting.
CREATE TABLE sighting_former_names (
    sighting_id INTEGER NOT NULL REFERENCES sightings (id) ON DELETE CASCADE,
    person_id INTEGER NOT NULL REFERENCES people (id) ON DELETE CASCADE,
    PRIMARY KEY (sighting_id, person_id)
);
CREATE INDEX former_names_by_person ON sighting_former_names (person_id);

-- A path may have held several recordings, one after another.
CREATE TABLE new_recordings (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    path TEXT NOT NULL,
    fingerprint BLOB NOT NULL,
    parts INTEGER NOT NULL,
    replaced INTEGER NOT NULL DEFAULT 0,  -- 1: the path holds another recording by now
    -- `media.fingerprints.Footage`, by which a file that has grown is known. NULL from format 1.
    first_packet BLOB,
    packets INTEGER,
    packets_digest BLOB,
    grade INTEGER NOT NULL DEFAULT -1,  -- `history.grades.grade`: what a lower one made is redone
    recipe TEXT,  -- the models' tag and the settings of its analysis. NULL from format 1
    -- What its clusters and sightings were last made of: NULL while they lag behind its parts.
    analysis BLOB,
    named_by TEXT
);
INSERT INTO sqlite_sequence SELECT 'new_recordings', seq FROM sqlite_sequence
    WHERE name = 'recordings';
INSERT INTO new_recordings (id, path, fingerprint, parts, grade) SELECT *, 2 FROM recordings;
DROP TABLE recordings;
ALTER TABLE new_recordings RENAME TO recordings;
CREATE UNIQUE INDEX recordings_by_path ON recordings (path) WHERE NOT replaced;
CREATE INDEX recordings_by_fingerprint ON recordings (fingerprint);
CREATE INDEX recordings_by_first_packet ON recordings (first_packet);

-- A recording's timeline. `history.packing` has the layout of the blobs; boxes are `analysis.BOX`.
ALTER TABLE recording_parts ADD COLUMN frames BLOB;  -- NULL from format 1

CREATE TABLE tracklets (
    id INTEGER PRIMARY KEY,
    recording_id INTEGER NOT NULL REFERENCES recordings (id) ON DELETE CASCADE,
    part INTEGER NOT NULL,
    track BLOB NOT NULL
);
CREATE INDEX tracklets_by_recording ON tracklets (recording_id, part);

-- Its template and portraits, which `forget` erases.
CREATE TABLE tracklet_faces (
    tracklet_id INTEGER PRIMARY KEY REFERENCES tracklets (id) ON DELETE CASCADE,
    face BLOB NOT NULL
);

-- A cache of linking and naming, which holds while `recordings.named_by` does.
CREATE TABLE tracklet_clusters (
    tracklet_id INTEGER PRIMARY KEY REFERENCES tracklets (id) ON DELETE CASCADE,
    cluster INTEGER NOT NULL,
    person_id INTEGER REFERENCES people (id) ON DELETE CASCADE,
    score REAL
);
CREATE INDEX clusters_by_person ON tracklet_clusters (person_id);

CREATE TABLE edits (
    id TEXT PRIMARY KEY,
    recording_id INTEGER NOT NULL REFERENCES recordings (id) ON DELETE CASCADE,
    position INTEGER NOT NULL,
    undone INTEGER NOT NULL,
    kind TEXT NOT NULL,
    anchors BLOB NOT NULL,
    name TEXT,  -- only if nobody of that name is enrolled
    person_id INTEGER REFERENCES people (id) ON DELETE CASCADE,
    lesson_id TEXT REFERENCES lessons (id) ON DELETE SET NULL
);
CREATE INDEX edits_by_recording ON edits (recording_id, position);
CREATE INDEX edits_by_person ON edits (person_id);
CREATE INDEX edits_by_name ON edits (name) WHERE name NOT NULL;
CREATE INDEX edits_by_lesson ON edits (lesson_id);

-- Where in the timeline a sighting is. It outlasts the tracklets, when those are made anew.
CREATE TABLE sighting_boxes (
    sighting_id INTEGER PRIMARY KEY REFERENCES sightings (id) ON DELETE CASCADE,
    boxes BLOB NOT NULL,
    portrait BLOB  -- the box of its best view
);

CREATE TABLE sighting_tracklets (
    sighting_id INTEGER NOT NULL REFERENCES sightings (id) ON DELETE CASCADE,
    tracklet_id INTEGER NOT NULL REFERENCES tracklets (id) ON DELETE CASCADE,
    PRIMARY KEY (sighting_id, tracklet_id)
);
CREATE INDEX sightings_by_tracklet ON sighting_tracklets (tracklet_id);

-- Where sightings were erased, so that a new analysis does not bring the faces back.
CREATE TABLE erased_boxes (
    recording_id INTEGER NOT NULL REFERENCES recordings (id) ON DELETE CASCADE,
    boxes BLOB NOT NULL
);
CREATE INDEX erased_boxes_by_recording ON erased_boxes (recording_id);

-- One naming or correction by the user, and what the sightings that it decided on were before.
CREATE TABLE lessons (
    id TEXT PRIMARY KEY,
    time REAL NOT NULL,
    kind TEXT NOT NULL,
    person_id INTEGER NOT NULL REFERENCES people (id) ON DELETE CASCADE
);
CREATE INDEX lessons_by_person ON lessons (person_id);

CREATE TABLE lesson_sightings (
    lesson_id TEXT NOT NULL REFERENCES lessons (id) ON DELETE CASCADE,
    sighting_id INTEGER NOT NULL REFERENCES sightings (id) ON DELETE CASCADE,
    person_id INTEGER REFERENCES people (id) ON DELETE CASCADE,
    score REAL,
    corrected INTEGER NOT NULL,
    PRIMARY KEY (lesson_id, sighting_id)
);
CREATE INDEX lessons_by_sighting ON lesson_sightings (sighting_id);
CREATE INDEX lesson_sightings_by_person ON lesson_sightings (person_id);

-- Where a photo came from, and the correction that has made a counter-example of it.
ALTER TABLE photos ADD COLUMN origin TEXT;
ALTER TABLE photos ADD COLUMN added REAL;
ALTER TABLE photos ADD COLUMN lesson_id TEXT REFERENCES lessons (id) ON DELETE SET NULL;
ALTER TABLE photos ADD COLUMN withdrawn_by TEXT REFERENCES lessons (id) ON DELETE SET NULL;
ALTER TABLE photos ADD COLUMN sighting_id INTEGER REFERENCES sightings (id) ON DELETE SET NULL;
ALTER TABLE photos ADD COLUMN recording_id INTEGER REFERENCES recordings (id) ON DELETE SET NULL;
ALTER TABLE photos ADD COLUMN anchor BLOB;
CREATE INDEX photos_by_lesson ON photos (lesson_id);
CREATE INDEX photos_by_withdrawal ON photos (withdrawn_by);
CREATE INDEX photos_by_sighting ON photos (sighting_id);
CREATE INDEX photos_by_recording ON photos (recording_id);

ALTER TABLE sighting_visitors ADD COLUMN grade INTEGER NOT NULL DEFAULT 2;
ALTER TABLE sighting_visitors ADD COLUMN shown INTEGER NOT NULL DEFAULT 0;  -- by `visitors`

-- Format 1 has no grades, but its built-in set left vectors under one known tag. A sighting's
-- first vector is from the models that found it.
CREATE TEMP VIEW builtin AS SELECT 'f53c6da9d0fd18be' AS tag;
UPDATE recordings SET grade = 0 WHERE ifnull(
    (SELECT max(
        (SELECT tag FROM sighting_vectors WHERE sighting_id = sightings.id ORDER BY rowid LIMIT 1)
        IN builtin
    ) FROM sightings WHERE recording_id = recordings.id),
    -- Nobody was found in the file. That stands only if the built-in set surely never ran.
    (SELECT ifnull(max(tag IN builtin), 1)
        FROM (SELECT tag FROM photo_vectors UNION ALL SELECT tag FROM sighting_vectors))
);
UPDATE sighting_visitors SET grade = 0 WHERE visitor IN (
    SELECT visitor FROM sighting_visitors JOIN sighting_vectors USING (sighting_id)
    WHERE tag IN builtin
);
DROP VIEW builtin;

-- A visit's whole frame as JPEG, and its clip as MP4. See footage.py.
CREATE TABLE footage (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    sighting_id INTEGER NOT NULL REFERENCES sightings (id) ON DELETE CASCADE,
    kind TEXT NOT NULL,  -- 'clip' or 'scene'
    source TEXT NOT NULL,
    started REAL NOT NULL,
    ended REAL NOT NULL,
    size INTEGER NOT NULL,
    content BLOB NOT NULL,
    UNIQUE (sighting_id, kind)
);
CREATE INDEX footage_by_age ON footage (kind, started, size);
CREATE INDEX footage_by_time ON footage (source, started, ended);
-- Footage shows whoever was before that camera at the time, give or take 2 s, so it goes with the
-- sighting of any of them. None is longer than 200 s.
CREATE VIEW footage_showing AS
    SELECT sightings.id AS shown, footage.id, size FROM sightings JOIN footage USING (source)
    WHERE footage.started BETWEEN sightings.started - 200 AND sightings.ended + 2
    AND footage.ended >= sightings.started - 2 AND recording_id IS NULL;
CREATE TRIGGER sighting_erased BEFORE DELETE ON sightings BEGIN
    DELETE FROM footage WHERE id IN (SELECT id FROM footage_showing WHERE shown = old.id);
END;

CREATE INDEX sightings_by_source_and_person ON sightings (source, person_id, started)
    WHERE recording_id IS NULL;
-- The longest visit bounds how far back a search by time has to look.
CREATE INDEX sightings_by_length ON sightings (ended - started) WHERE recording_id IS NULL;
