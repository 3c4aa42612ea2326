-- The modality LUT and the shutters of an image's DICOM source, as DICOM JSON, which a presentation state repeats.
ALTER TABLE images ADD COLUMN source_display TEXT NOT NULL DEFAULT '';

-- The findings that a case's imported reference looked for, as a JSON list. It was not recorded which table gave an
-- earlier reference, so each is taken to have looked for those that any reference of its centre names.
ALTER TABLE cases ADD COLUMN assessed TEXT NOT NULL DEFAULT '[]';
UPDATE cases SET assessed = named.findings FROM (
    SELECT centre, json_group_array(DISTINCT value) AS findings FROM (
        SELECT centre, value FROM cases, json_each(reference, '$.findings') WHERE value NOTNULL
        UNION SELECT centre, value FROM cases, json_each(reference, '$.uncertain') ORDER BY 2
    ) GROUP BY centre
) AS named WHERE named.centre = cases.centre AND reference ->> 'findings' NOTNULL;
CREATE TRIGGER stale_by_assessed AFTER UPDATE OF assessed ON cases
WHEN old.assessed != new.assessed AND EXISTS (SELECT 1 FROM reviews WHERE case_id = new.id) BEGIN
    INSERT OR IGNORE INTO stale_cases VALUES (new.id);
END;

-- Imported boxes belong to an image. Earlier ones were all stored for their case's first frontal image.
CREATE TABLE image_boxes (image_id INTEGER PRIMARY KEY REFERENCES images ON DELETE CASCADE, boxes TEXT NOT NULL);
INSERT INTO image_boxes SELECT (
    SELECT id FROM images WHERE images.case_id = reference_boxes.case_id ORDER BY facts ->> 'view' = 'LAT', id LIMIT 1
), boxes FROM reference_boxes WHERE case_id IN (SELECT case_id FROM images);
DROP TABLE reference_boxes;

INSERT OR IGNORE INTO stale_cases SELECT DISTINCT case_id FROM reviews;

-- A closed batch keeps the figures that it had when it was closed.
DROP TRIGGER worklist_in_batches;
CREATE TRIGGER worklist_in_batches AFTER UPDATE OF status ON worklist WHEN old.status != new.status BEGIN
    UPDATE batch_reads SET status = new.status WHERE case_id = new.case_id AND user_id = new.user_id
        AND batch_id IN (SELECT id FROM batches WHERE closed_at ISNULL);
END;
