-- In a crossover, an item is one of a case's two reads, and lies in the first session or the second.
ALTER TABLE study_items ADD COLUMN phase TEXT NOT NULL DEFAULT '';
ALTER TABLE study_items ADD COLUMN session INTEGER NOT NULL DEFAULT 1;

-- Those who have something left to rate in a study that is not yet unblinded.
CREATE VIEW unfinished_readers AS
SELECT user_id, study_id FROM study_readers JOIN studies ON studies.id = study_id
WHERE state != 'unblinded' AND standing = 'active'
    AND EXISTS (SELECT 1 FROM study_items WHERE reader_id = study_readers.id AND NOT is_finished);

-- A coordinator who rates is kept from a study's cases only from its launch until they have finished.
DROP VIEW blinded_readers;
CREATE VIEW blinded_readers AS
SELECT user_id, study_id FROM study_readers own JOIN studies ON studies.id = study_id JOIN users ON users.id = user_id
WHERE state != 'unblinded' AND (role = 'reader' OR EXISTS (
    SELECT 1 FROM unfinished_readers WHERE user_id = own.user_id AND study_id = own.study_id
));
