-- What is known of an image beyond its pixels. Regions are JSON: Box.

-- Regions that have been blacked out, so that a damaged file can be made again from its original.
CREATE TABLE black_outs (image_id INTEGER NOT NULL REFERENCES images ON DELETE CASCADE, region TEXT NOT NULL);
CREATE INDEX black_outs_image ON black_outs (image_id);

-- Text in the pixels on which nobody has decided yet. The words themselves are not kept.
CREATE TABLE burned_text (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    image_id INTEGER NOT NULL REFERENCES images ON DELETE CASCADE,
    region TEXT NOT NULL
);
CREATE INDEX burned_text_image ON burned_text (image_id);

CREATE TABLE damaged_images (image_id INTEGER PRIMARY KEY REFERENCES images ON DELETE CASCADE, reason TEXT NOT NULL);

-- Images that stay out of studies and exports, and keep their case out with them.
CREATE VIEW held_images AS
SELECT image_id, 'burned-in text' AS cause FROM burned_text UNION ALL SELECT image_id, 'a damaged film' FROM damaged_images;

CREATE TRIGGER burned_text_counted AFTER DELETE ON burned_text BEGIN
    UPDATE settings SET value = value + 1 WHERE name = 'changes';
END;

-- Images that have gone, and whose links to their sources are still to be deleted.
CREATE TABLE unlinked (fingerprint TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TRIGGER images_unlinked AFTER DELETE ON images BEGIN INSERT OR IGNORE INTO unlinked VALUES (old.fingerprint); END;
CREATE TRIGGER images_relinked AFTER UPDATE OF fingerprint ON images WHEN old.fingerprint != new.fingerprint BEGIN
    INSERT OR IGNORE INTO unlinked VALUES (old.fingerprint);
END;

-- A keyed hash of each DICOM instance that has been fetched from a PACS, so that a retry can pass over it.
CREATE TABLE fetched (instance TEXT PRIMARY KEY, image_id INTEGER NOT NULL REFERENCES images ON DELETE CASCADE) WITHOUT ROWID;
CREATE INDEX fetched_image ON fetched (image_id);

-- Boxes that came from a file as the truth, on a case's first image. A box's label is its finding.
CREATE TABLE reference_boxes (case_id INTEGER PRIMARY KEY REFERENCES cases ON DELETE CASCADE, boxes TEXT NOT NULL);

INSERT INTO settings SELECT 'last_case_of_first_release', coalesce(max(id), 0) FROM cases;
