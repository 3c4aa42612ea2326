-- Models that run elsewhere, and what they wrote.
CREATE TABLE recorded_models (
    name TEXT PRIMARY KEY COLLATE NOCASE,
    labels TEXT NOT NULL DEFAULT '[]', -- JSON: the names that it gives scores for
    created_at TEXT NOT NULL
);
CREATE TABLE recorded_outputs (
    id INTEGER PRIMARY KEY,
    model TEXT NOT NULL REFERENCES recorded_models ON DELETE CASCADE,
    image_id INTEGER NOT NULL REFERENCES images ON DELETE CASCADE,
    question TEXT NOT NULL, -- JSON: Question
    recording TEXT NOT NULL, -- JSON: Recording
    UNIQUE (image_id, model, question)
);
CREATE INDEX recorded_outputs_model ON recorded_outputs (model);

-- A reader reviews each recorded model's answer apart. Its name is a key of the question, which is unique.
ALTER TABLE reviews ADD COLUMN model TEXT GENERATED ALWAYS AS (coalesce(question ->> 'model', ''));

-- A batch that names a model follows the reviews of that model alone.
DROP TRIGGER worklist_in_batches;
CREATE TRIGGER worklist_in_batches AFTER UPDATE OF status ON worklist WHEN old.status != new.status BEGIN
    UPDATE batch_reads SET status = new.status WHERE case_id = new.case_id AND user_id = new.user_id
        AND batch_id IN (SELECT id FROM batches WHERE closed_at ISNULL AND coalesce(rules ->> 'model', '') = '');
END;

-- The importer's own ID for the image, if they asked for it to be kept.
ALTER TABLE images ADD COLUMN own_id TEXT NOT NULL DEFAULT '' COLLATE NOCASE;
CREATE INDEX images_own_id ON images (own_id);
