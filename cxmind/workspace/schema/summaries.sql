-- What follows from signed reviews, kept up as they are signed so that no page has to read them all.

ALTER TABLE reviews ADD COLUMN opened_at TEXT; -- when it was first on screen; NULL while it is only read ahead
UPDATE reviews SET opened_at = coalesce(
    (SELECT min(created_at) FROM acts WHERE review_id = reviews.id),
    (SELECT created_at FROM readings WHERE id = reading_id AND reviews.id IN (SELECT current_review FROM users))
);

-- Cases whose summaries are to be made again.
CREATE TABLE stale_cases (case_id INTEGER PRIMARY KEY REFERENCES cases ON DELETE CASCADE);
INSERT INTO stale_cases SELECT DISTINCT case_id FROM worklist;
CREATE TRIGGER stale_by_split AFTER UPDATE OF split ON patients BEGIN
    INSERT OR IGNORE INTO stale_cases SELECT id FROM cases WHERE patient_id = new.id;
END;
CREATE TRIGGER stale_by_case AFTER UPDATE OF patient_id, reference ON cases
WHEN (old.patient_id, old.reference) != (new.patient_id, new.reference)
    AND EXISTS (SELECT 1 FROM reviews WHERE case_id = new.id) BEGIN
    INSERT OR IGNORE INTO stale_cases VALUES (new.id);
END;

-- A row for each review that has ever been signed. `run` is when the last training run before it was planned.
CREATE TABLE signatures (
    review_id INTEGER PRIMARY KEY REFERENCES reviews ON DELETE CASCADE,
    case_id INTEGER NOT NULL,
    is_diagnosis INTEGER NOT NULL,
    signed_at TEXT NOT NULL,
    run TEXT NOT NULL,
    is_train INTEGER NOT NULL,
    signature TEXT NOT NULL -- JSON: Signature
);
CREATE INDEX signatures_case ON signatures (case_id);
CREATE INDEX signatures_time ON signatures (is_diagnosis, signed_at);

-- Standing corrections. The row with no finding counts the reviews themselves.
CREATE TABLE tallies (
    run TEXT, is_train INTEGER, finding TEXT, reason TEXT, count INTEGER NOT NULL,
    PRIMARY KEY (run, is_train, finding, reason)
) WITHOUT ROWID;
CREATE VIEW tallied AS
SELECT review_id, run, is_train, value ->> 0 AS finding, value ->> 1 AS reason
FROM signatures, json_each(signature, '$.corrections') WHERE signature ->> 'is_standing'
UNION ALL SELECT review_id, run, is_train, '', '' FROM signatures WHERE signature ->> 'is_standing';
CREATE TRIGGER signatures_added AFTER INSERT ON signatures BEGIN
    INSERT INTO tallies SELECT run, is_train, finding, reason, 1 FROM tallied WHERE review_id = new.review_id
    ON CONFLICT DO UPDATE SET count = count + 1;
END;
CREATE TRIGGER signatures_removed BEFORE DELETE ON signatures BEGIN
    INSERT INTO tallies SELECT run, is_train, finding, reason, -1 FROM tallied WHERE review_id = old.review_id
    ON CONFLICT DO UPDATE SET count = count - 1;
    DELETE FROM tallies WHERE count = 0;
END;

-- Cases with a verdict that their readers leave unsettled.
CREATE TABLE tied_cases (case_id INTEGER PRIMARY KEY REFERENCES cases ON DELETE CASCADE);

-- What the readers of a training patient's case make of each finding, and what each model made of it.
CREATE TABLE lessons (
    case_id INTEGER PRIMARY KEY REFERENCES cases ON DELETE CASCADE,
    signed_at TEXT NOT NULL,
    support TEXT NOT NULL -- JSON: each finding's share of the readers
);
CREATE INDEX lessons_time ON lessons (signed_at);
CREATE TABLE film_scores (
    case_id INTEGER NOT NULL REFERENCES cases ON DELETE CASCADE,
    model TEXT NOT NULL,
    scores TEXT NOT NULL, -- JSON: each finding's raw probability
    PRIMARY KEY (case_id, model)
);

-- The versions that learning at signing has made.
CREATE TABLE adaptations (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    parent TEXT NOT NULL,
    adaptation TEXT NOT NULL -- JSON: Adaptation
);
INSERT INTO settings VALUES ('lessons_changed', 0);
CREATE TRIGGER lessons_added AFTER INSERT ON lessons BEGIN
    UPDATE settings SET value = value + 1 WHERE name = 'lessons_changed';
END;
CREATE TRIGGER lessons_amended AFTER UPDATE ON lessons BEGIN
    UPDATE settings SET value = value + 1 WHERE name = 'lessons_changed';
END;
CREATE TRIGGER lessons_removed AFTER DELETE ON lessons BEGIN
    UPDATE settings SET value = value + 1 WHERE name = 'lessons_changed';
    -- Nothing that was learnt from an erased patient is kept.
    DELETE FROM adaptations WHERE NOT EXISTS (SELECT 1 FROM cases WHERE id = old.case_id);
END;
CREATE TRIGGER lessons_studied AFTER INSERT ON study_cases BEGIN
    UPDATE settings SET value = value + 1 WHERE name = 'lessons_changed';
END;
CREATE TRIGGER lessons_released AFTER DELETE ON study_cases BEGIN
    UPDATE settings SET value = value + 1 WHERE name = 'lessons_changed';
END;
CREATE TRIGGER lessons_scored AFTER INSERT ON film_scores
WHEN EXISTS (SELECT 1 FROM lessons WHERE case_id = new.case_id) BEGIN
    UPDATE settings SET value = value + 1 WHERE name = 'lessons_changed';
END;
CREATE INDEX reviews_open ON reviews (reading_id) WHERE status = 'open';
