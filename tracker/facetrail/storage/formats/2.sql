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
    packets_digest BLOB
);
INSERT INTO sqlite_sequence SELECT 'new_recordings', seq FROM sqlite_sequence
    WHERE name = 'recordings';
INSERT INTO new_recordings (id, path, fingerprint, parts) SELECT * FROM recordings;
DROP TABLE recordings;
ALTER TABLE new_recordings RENAME TO recordings;
CREATE UNIQUE INDEX recordings_by_path ON recordings (path) WHERE NOT replaced;
CREATE INDEX recordings_by_fingerprint ON recordings (fingerprint);
CREATE INDEX recordings_by_first_packet ON recordings (first_packet);

-- Where sightings were erased, so that indexing the file again does not bring the faces back.
CREATE TABLE erased_spans (
    recording_id INTEGER NOT NULL REFERENCES recordings (id) ON DELETE CASCADE,
    started REAL NOT NULL,
    ended REAL NOT NULL
);
CREATE INDEX erased_spans_by_recording ON erased_spans (recording_id);

-- `history.grades.grade` of the models that made a row: what a lower grade made is redone.
ALTER TABLE recording_parts ADD COLUMN grade INTEGER NOT NULL DEFAULT 2;
ALTER TABLE sightings ADD COLUMN grade INTEGER NOT NULL DEFAULT 2;  -- in recordings only
ALTER TABLE sighting_visitors ADD COLUMN grade INTEGER NOT NULL DEFAULT 2;

-- Format 1 has no grades, but its built-in set left vectors under one known tag. A sighting's
-- first vector is from the models that found it.
CREATE TEMP VIEW builtin AS SELECT 'f53c6da9d0fd18be' AS tag;
UPDATE sightings SET grade = 0 WHERE recording_id NOT NULL AND
    (SELECT tag FROM sighting_vectors WHERE sighting_id = id ORDER BY rowid LIMIT 1) IN builtin;
UPDATE recording_parts SET grade = 0 WHERE ifnull(
    (SELECT min(grade) FROM sightings WHERE recording_id = recording_parts.recording_id) = 0,
    -- Nobody was found in the file. That stands only if the built-in set surely never ran.
    (SELECT ifnull(max(tag IN builtin), 1)
        FROM (SELECT tag FROM photo_vectors UNION ALL SELECT tag FROM sighting_vectors))
);
UPDATE sighting_visitors SET grade = 0 WHERE visitor IN (
    SELECT visitor FROM sighting_visitors JOIN sighting_vectors USING (sighting_id)
    WHERE tag IN builtin
);
DROP VIEW builtin;
