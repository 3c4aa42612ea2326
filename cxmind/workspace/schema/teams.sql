-- Batches, discussion, tags and releases.

CREATE TABLE batches (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE COLLATE NOCASE,
    rules TEXT NOT NULL DEFAULT '{}', -- JSON: Rules
    is_blind INTEGER GENERATED ALWAYS AS (coalesce(rules ->> 'is_blind', 0)) STORED,
    model TEXT, -- the version that all the readers of a blind batch meet
    created_at TEXT NOT NULL,
    closed_at TEXT
);
CREATE TABLE batch_reads (
    batch_id INTEGER NOT NULL REFERENCES batches,
    case_id INTEGER NOT NULL REFERENCES cases ON DELETE CASCADE,
    user_id INTEGER NOT NULL REFERENCES users,
    status TEXT NOT NULL, -- the worklist's, kept by a trigger
    PRIMARY KEY (batch_id, user_id, case_id)
) WITHOUT ROWID;
CREATE INDEX batch_reads_case ON batch_reads (case_id, user_id);

-- Kept by triggers, so that showing progress counts nothing.
CREATE TABLE batch_readers (
    batch_id INTEGER NOT NULL REFERENCES batches,
    user_id INTEGER NOT NULL REFERENCES users,
    assigned INTEGER NOT NULL,
    signed INTEGER NOT NULL,
    skipped INTEGER NOT NULL,
    PRIMARY KEY (batch_id, user_id)
) WITHOUT ROWID;
CREATE TRIGGER batch_reads_added AFTER INSERT ON batch_reads BEGIN
    INSERT INTO batch_readers VALUES (new.batch_id, new.user_id, 1, new.status = 'signed', new.status = 'skipped')
    ON CONFLICT DO UPDATE SET assigned = assigned + 1, signed = signed + excluded.signed, skipped = skipped + excluded.skipped;
END;
CREATE TRIGGER batch_reads_changed AFTER UPDATE OF status ON batch_reads BEGIN
    UPDATE batch_readers SET signed = signed + (new.status = 'signed') - (old.status = 'signed'),
        skipped = skipped + (new.status = 'skipped') - (old.status = 'skipped')
    WHERE batch_id = new.batch_id AND user_id = new.user_id;
END;
CREATE TRIGGER batch_reads_removed AFTER DELETE ON batch_reads BEGIN
    UPDATE batch_readers SET assigned = assigned - 1, signed = signed - (old.status = 'signed'),
        skipped = skipped - (old.status = 'skipped')
    WHERE batch_id = old.batch_id AND user_id = old.user_id;
END;
CREATE TRIGGER worklist_in_batches AFTER UPDATE OF status ON worklist WHEN old.status != new.status BEGIN
    UPDATE batch_reads SET status = new.status WHERE case_id = new.case_id AND user_id = new.user_id;
END;
CREATE INDEX worklist_skipped ON worklist (case_id) WHERE status = 'skipped';

CREATE VIEW open_reads AS
SELECT batch_id, case_id, user_id, status, rules, is_blind FROM batch_reads JOIN batches ON batches.id = batch_id
WHERE closed_at ISNULL;
-- The cases of which a user may know nothing but the film and their own work.
CREATE VIEW blind_cases AS SELECT user_id, case_id FROM open_reads WHERE is_blind OR status != 'signed';

-- What had been handed to readers becomes a batch.
INSERT INTO batches (name, created_at) SELECT 'Assigned cases', strftime('%Y-%m-%dT%H:%M:%f+00:00')
WHERE EXISTS (SELECT 1 FROM worklist JOIN users ON users.id = user_id WHERE role = 'reader');
INSERT INTO batch_reads SELECT batches.id, case_id, user_id, status
FROM batches, worklist JOIN users ON users.id = user_id WHERE role = 'reader';

-- The part of their worklist that a user has chosen: a batch, or else the cases that matched a filter.
ALTER TABLE users ADD COLUMN focus_batch INTEGER REFERENCES batches;
ALTER TABLE users ADD COLUMN focus TEXT; -- its name
CREATE TABLE focused (
    user_id INTEGER NOT NULL REFERENCES users,
    case_id INTEGER NOT NULL REFERENCES cases ON DELETE CASCADE,
    PRIMARY KEY (user_id, case_id)
) WITHOUT ROWID;
CREATE INDEX focused_case ON focused (case_id);

CREATE TABLE comments (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    key TEXT NOT NULL UNIQUE, -- makes a retry harmless
    case_id INTEGER NOT NULL REFERENCES cases ON DELETE CASCADE,
    user_id INTEGER NOT NULL REFERENCES users,
    thread INTEGER, -- the comment that it answers
    text TEXT NOT NULL,
    about TEXT NOT NULL, -- JSON: About
    returned_to INTEGER REFERENCES users,
    resolved_by INTEGER REFERENCES users,
    created_at TEXT NOT NULL
);
CREATE INDEX comments_case ON comments (case_id);
CREATE INDEX comments_open ON comments (id) WHERE thread ISNULL AND resolved_by ISNULL;

CREATE TABLE tags (
    case_id INTEGER NOT NULL REFERENCES cases ON DELETE CASCADE,
    user_id INTEGER NOT NULL REFERENCES users,
    tag TEXT NOT NULL COLLATE NOCASE,
    PRIMARY KEY (case_id, user_id, tag)
) WITHOUT ROWID;
ALTER TABLE cases ADD COLUMN extras TEXT NOT NULL DEFAULT '{}'; -- JSON: a case table's other columns
ALTER TABLE adjudications ADD COLUMN review_id INTEGER; -- the review whose side and boxes were ruled right

CREATE TABLE releases (
    name TEXT PRIMARY KEY COLLATE NOCASE,
    data_set TEXT NOT NULL REFERENCES data_sets,
    manifest TEXT NOT NULL -- JSON: Manifest
);
CREATE TABLE release_pairs (
    id INTEGER PRIMARY KEY,
    release TEXT NOT NULL REFERENCES releases,
    case_id INTEGER NOT NULL REFERENCES cases ON DELETE CASCADE,
    pair TEXT NOT NULL -- JSON: Pair
);
CREATE INDEX release_pairs_case ON release_pairs (case_id);

-- The index has new facets for every case.
INSERT OR IGNORE INTO stale_cases SELECT id FROM cases;

CREATE TRIGGER batches_counted_insert AFTER INSERT ON batches BEGIN
    UPDATE settings SET value = value + 1 WHERE name = 'changes';
END;
CREATE TRIGGER batches_counted_update AFTER UPDATE ON batches BEGIN
    UPDATE settings SET value = value + 1 WHERE name = 'changes';
END;
CREATE TRIGGER batch_readers_counted_update AFTER UPDATE ON batch_readers BEGIN
    UPDATE settings SET value = value + 1 WHERE name = 'changes';
END;
CREATE TRIGGER comments_counted_insert AFTER INSERT ON comments BEGIN
    UPDATE settings SET value = value + 1 WHERE name = 'changes';
END;
CREATE TRIGGER comments_counted_update AFTER UPDATE ON comments BEGIN
    UPDATE settings SET value = value + 1 WHERE name = 'changes';
END;
CREATE TRIGGER tags_counted_insert AFTER INSERT ON tags BEGIN
    UPDATE settings SET value = value + 1 WHERE name = 'changes';
END;
CREATE TRIGGER tags_counted_delete AFTER DELETE ON tags BEGIN
    UPDATE settings SET value = value + 1 WHERE name = 'changes';
END;
CREATE TRIGGER signatures_counted_insert AFTER INSERT ON signatures BEGIN
    UPDATE settings SET value = value + 1 WHERE name = 'changes';
END;
CREATE TRIGGER releases_counted_insert AFTER INSERT ON releases BEGIN
    UPDATE settings SET value = value + 1 WHERE name = 'changes';
END;
