-- Text is now covered in the copy of a film that leaves, so it no longer holds the film back.
ALTER TABLE burned_text ADD COLUMN in_overlay INTEGER NOT NULL DEFAULT 0;
ALTER TABLE burned_text ADD COLUMN is_cleared INTEGER NOT NULL DEFAULT 0; -- a coordinator has let it leave
CREATE TABLE searched_images (image_id INTEGER PRIMARY KEY REFERENCES images ON DELETE CASCADE);
CREATE TRIGGER images_unsearched AFTER UPDATE OF display ON images BEGIN
    DELETE FROM searched_images WHERE image_id = new.id;
END;
CREATE TRIGGER burned_text_counted_update AFTER UPDATE ON burned_text BEGIN
    UPDATE settings SET value = value + 1 WHERE name = 'changes';
END;
DROP VIEW held_images;
DELETE FROM settings WHERE name = 'finds_text';

-- The clinical notes that one person has written on a case of a blind batch. Nobody else is shown them.
CREATE TABLE own_notes (
    case_id INTEGER NOT NULL REFERENCES cases ON DELETE CASCADE,
    user_id INTEGER NOT NULL REFERENCES users,
    notes TEXT NOT NULL, -- JSON: Notes
    PRIMARY KEY (case_id, user_id)
) WITHOUT ROWID;

-- Keyed hashes of what an image's source is called: its file's name, its accession number and its UID.
CREATE TABLE source_names (
    name TEXT NOT NULL,
    image_id INTEGER NOT NULL REFERENCES images ON DELETE CASCADE,
    PRIMARY KEY (name, image_id)
) WITHOUT ROWID;
CREATE INDEX source_names_image ON source_names (image_id);

-- A case's kept columns and its reference are indexed apart, since not everybody may search them.
DROP TABLE case_index;
CREATE VIRTUAL TABLE case_index USING fts5 (words, extras, reference, facets, prefix = '1 2 3 4 5 6');
INSERT OR IGNORE INTO stale_cases SELECT id FROM cases;
