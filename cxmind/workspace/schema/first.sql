-- Columns marked JSON hold the dataclass that their comment names. Times are UTC, in ISO 8601.
-- Ids are AUTOINCREMENT so that an erased row's id is never given to another.

CREATE TABLE settings (name TEXT PRIMARY KEY, value NOT NULL) WITHOUT ROWID;

CREATE TABLE users (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE COLLATE NOCASE,
    role TEXT NOT NULL,
    centre TEXT NOT NULL DEFAULT '',
    experience INTEGER, -- in years
    is_active INTEGER NOT NULL DEFAULT 1,
    password TEXT, -- an argon2id hash
    hub_id TEXT UNIQUE, -- of a Hugging Face account
    preferences TEXT NOT NULL DEFAULT '{}', -- JSON: Preferences
    current_review INTEGER REFERENCES reviews ON DELETE SET NULL,
    -- Kept by triggers, so that showing progress does not count the worklist.
    cases_listed INTEGER NOT NULL DEFAULT 0,
    cases_finished INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE patients (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    link TEXT UNIQUE, -- keyed hash of centre, issuer and patient ID; NULL never links
    birth TEXT, -- keyed hash of the ID and the birth date, to tell apart two people with one ID
    split TEXT NOT NULL
);

CREATE TABLE cases (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    patient_id INTEGER NOT NULL REFERENCES patients ON DELETE CASCADE,
    study TEXT UNIQUE, -- keyed hash
    seconds REAL, -- the study's time, moved by a secret amount that is the same for all of a patient's studies
    sequence REAL, -- the study's order, from a case table
    centre TEXT NOT NULL,
    age INTEGER,
    sex TEXT,
    label TEXT NOT NULL DEFAULT '',
    notes TEXT NOT NULL DEFAULT '{}', -- JSON: Notes
    reference TEXT NOT NULL DEFAULT '{}' -- JSON: Reference
);
CREATE INDEX cases_patient ON cases (patient_id);
CREATE INDEX cases_centre ON cases (centre);

CREATE TABLE images (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    case_id INTEGER NOT NULL REFERENCES cases ON DELETE CASCADE,
    fingerprint TEXT NOT NULL UNIQUE, -- keyed hash of the image as imported; a black-out leaves it unchanged
    content TEXT NOT NULL, -- names the pixel file
    width INTEGER NOT NULL,
    height INTEGER NOT NULL,
    facts TEXT NOT NULL, -- JSON: Facts
    display TEXT NOT NULL -- JSON: Display
);
CREATE INDEX images_case ON images (case_id);
CREATE INDEX images_content ON images (content);

-- One row per case, under the case's id. Derived from the other tables.
CREATE VIRTUAL TABLE case_index USING fts5 (words, facets, prefix = '1 2 3 4 5 6');

CREATE TABLE worklist (
    user_id INTEGER NOT NULL REFERENCES users,
    case_id INTEGER NOT NULL REFERENCES cases ON DELETE CASCADE,
    status TEXT NOT NULL DEFAULT 'unread',
    finished INTEGER GENERATED ALWAYS AS (status IN ('signed', 'skipped')) STORED,
    revealed INTEGER NOT NULL DEFAULT 0, -- whether the model's output may reach this reader
    certainty REAL NOT NULL DEFAULT 2, -- the model's, from 0 to 1; 2 until it is known
    PRIMARY KEY (user_id, case_id)
) WITHOUT ROWID;
CREATE INDEX worklist_case ON worklist (case_id);
CREATE INDEX worklist_finished ON worklist (user_id, finished, case_id);
CREATE INDEX worklist_certainty ON worklist (user_id, finished, certainty, case_id);

CREATE TRIGGER worklist_added AFTER INSERT ON worklist BEGIN
    UPDATE users SET cases_listed = cases_listed + 1, cases_finished = cases_finished + new.finished
    WHERE id = new.user_id;
END;
CREATE TRIGGER worklist_changed AFTER UPDATE OF status ON worklist BEGIN
    UPDATE users SET cases_finished = cases_finished + new.finished - old.finished WHERE id = new.user_id;
END;
CREATE TRIGGER worklist_removed AFTER DELETE ON worklist BEGIN
    UPDATE users SET cases_listed = cases_listed - 1, cases_finished = cases_finished - old.finished
    WHERE id = old.user_id;
END;

CREATE TABLE reviews (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    user_id INTEGER NOT NULL REFERENCES users,
    case_id INTEGER NOT NULL REFERENCES cases ON DELETE CASCADE,
    question TEXT NOT NULL, -- JSON: Question
    reading_id INTEGER, -- the reading on screen
    status TEXT NOT NULL DEFAULT 'open',
    revision INTEGER NOT NULL DEFAULT 0, -- rises with every change that a page should show
    UNIQUE (case_id, user_id, question)
);

CREATE TABLE readings (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    review_id INTEGER NOT NULL REFERENCES reviews ON DELETE CASCADE,
    parent_id INTEGER,
    first_id INTEGER, -- the ancestor that no decision steered; NULL on that reading itself
    branch TEXT, -- the checkpoint at which it leaves its parent
    model_version TEXT NOT NULL,
    context TEXT NOT NULL, -- JSON: Context
    status TEXT NOT NULL,
    error TEXT,
    draft TEXT, -- JSON: Draft, the checkpoint that is being written or was cut off
    created_at TEXT NOT NULL
);
CREATE INDEX readings_review ON readings (review_id);

CREATE TABLE checkpoints (
    id TEXT PRIMARY KEY,
    review_id INTEGER NOT NULL REFERENCES reviews ON DELETE CASCADE,
    entry TEXT NOT NULL -- JSON: Entry
);
CREATE INDEX checkpoints_review ON checkpoints (review_id);

-- A checkpoint that a child reading keeps is linked again, not copied, so decisions on it still stand.
CREATE TABLE reading_checkpoints (
    id INTEGER PRIMARY KEY,
    reading_id INTEGER NOT NULL REFERENCES readings ON DELETE CASCADE,
    checkpoint_id TEXT NOT NULL REFERENCES checkpoints ON DELETE CASCADE
);
CREATE INDEX reading_checkpoints_reading ON reading_checkpoints (reading_id);
CREATE INDEX reading_checkpoints_checkpoint ON reading_checkpoints (checkpoint_id);

-- Everything a reader did to a review. `key` is the idempotency key.
CREATE TABLE acts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    key TEXT NOT NULL UNIQUE,
    review_id INTEGER NOT NULL REFERENCES reviews ON DELETE CASCADE,
    act TEXT NOT NULL, -- JSON: Act
    created_at TEXT NOT NULL
);
CREATE INDEX acts_review ON acts (review_id);

-- What an act meant for each checkpoint that it touched; "accept all" makes several rows under one key.
CREATE TABLE decisions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    key TEXT NOT NULL,
    review_id INTEGER NOT NULL REFERENCES reviews ON DELETE CASCADE,
    user_id INTEGER NOT NULL REFERENCES users,
    model_version TEXT NOT NULL,
    reading_id INTEGER NOT NULL, -- the reading that was on screen
    action TEXT NOT NULL,
    checkpoint_id TEXT, -- the checkpoint that was on screen
    result_id TEXT, -- the reader's checkpoint that took its place
    reason TEXT,
    matters INTEGER,
    undoes TEXT, -- the key of the undone act
    created_at TEXT NOT NULL
);
CREATE INDEX decisions_review ON decisions (review_id);

-- What the signed reviews of a case say, once for each reader who may know it. Derived from the tables above.
CREATE TABLE signed_facts (
    case_id INTEGER NOT NULL REFERENCES cases ON DELETE CASCADE,
    user_id INTEGER NOT NULL REFERENCES users,
    kind TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (case_id, user_id, kind, value)
) WITHOUT ROWID;

CREATE TABLE model_versions (
    name TEXT PRIMARY KEY,
    used_erased_patient INTEGER NOT NULL DEFAULT 0,
    created_at TEXT NOT NULL
);

CREATE TABLE model_patients (
    patient_id INTEGER NOT NULL REFERENCES patients ON DELETE CASCADE,
    model_version TEXT NOT NULL REFERENCES model_versions,
    PRIMARY KEY (patient_id, model_version)
) WITHOUT ROWID;

-- Erasures and black-outs: who, when and how much, never what.
CREATE TABLE erasures (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    user_id INTEGER NOT NULL REFERENCES users,
    kind TEXT NOT NULL,
    images INTEGER NOT NULL,
    created_at TEXT NOT NULL
);

-- A ruling on a verdict on which readers are tied.
CREATE TABLE adjudications (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    case_id INTEGER NOT NULL REFERENCES cases ON DELETE CASCADE,
    question TEXT NOT NULL, -- JSON: Question
    step TEXT NOT NULL, -- JSON: Step
    verdict TEXT NOT NULL,
    user_id INTEGER NOT NULL REFERENCES users,
    created_at TEXT NOT NULL
);
CREATE INDEX adjudications_case ON adjudications (case_id);

CREATE TABLE data_sets (
    hash TEXT PRIMARY KEY,
    examples INTEGER NOT NULL,
    patients INTEGER NOT NULL,
    reviews INTEGER NOT NULL,
    model_labelled INTEGER NOT NULL,
    used_erased_patient INTEGER NOT NULL DEFAULT 0,
    created_at TEXT NOT NULL
);

CREATE TABLE data_set_examples (
    id INTEGER PRIMARY KEY,
    data_set TEXT NOT NULL REFERENCES data_sets,
    patient_id INTEGER REFERENCES patients ON DELETE CASCADE, -- NULL for a public data set's patient
    example TEXT NOT NULL -- JSON: Example
);
CREATE INDEX data_set_examples_set ON data_set_examples (data_set);
CREATE INDEX data_set_examples_patient ON data_set_examples (patient_id);

CREATE TRIGGER data_set_examples_erased AFTER DELETE ON data_set_examples BEGIN
    UPDATE data_sets SET used_erased_patient = 1 WHERE hash = old.data_set;
END;

-- A run has the name of the model version that it makes.
CREATE TABLE runs (
    name TEXT PRIMARY KEY,
    recipe_name TEXT NOT NULL,
    recipe TEXT NOT NULL, -- JSON: Recipe
    parent TEXT NOT NULL,
    state TEXT NOT NULL DEFAULT 'running',
    detail TEXT NOT NULL DEFAULT '',
    pid INTEGER,
    started REAL, -- when that process began
    user_id INTEGER NOT NULL REFERENCES users,
    created_at TEXT NOT NULL
);

CREATE TABLE run_data (
    id INTEGER PRIMARY KEY,
    run TEXT NOT NULL REFERENCES runs,
    stage TEXT NOT NULL,
    data_set TEXT NOT NULL REFERENCES data_sets
);

CREATE TABLE run_steps (
    run TEXT NOT NULL REFERENCES runs,
    stage TEXT NOT NULL,
    step INTEGER NOT NULL,
    steps INTEGER NOT NULL,
    loss REAL,
    reward REAL,
    accuracy REAL,
    PRIMARY KEY (run, stage, step)
) WITHOUT ROWID;

-- A version's comparisons with the model that was served at the time. They hold scores, and nothing of any patient.
CREATE TABLE trials (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    model_version TEXT NOT NULL REFERENCES model_versions,
    trial TEXT NOT NULL, -- JSON: Trial
    created_at TEXT NOT NULL
);

-- The last row is the chosen model; NULL is the machine's default.
CREATE TABLE promotions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    model TEXT,
    previous TEXT NOT NULL,
    overridden TEXT NOT NULL,
    user_id INTEGER NOT NULL REFERENCES users,
    created_at TEXT NOT NULL
);

-- Tokens are stored as their SHA-256. `expires` and `at` are seconds since 1970.
CREATE TABLE links (user_id INTEGER PRIMARY KEY REFERENCES users, token TEXT NOT NULL UNIQUE, expires REAL NOT NULL);
CREATE TABLE logins (token TEXT PRIMARY KEY, user_id INTEGER NOT NULL REFERENCES users, expires REAL NOT NULL);
CREATE TABLE sign_in_tries (name TEXT NOT NULL, address TEXT NOT NULL, at REAL NOT NULL); -- keyed hashes
CREATE VIEW invited AS
SELECT user_id FROM links WHERE user_id != (SELECT value FROM settings WHERE name = 'local_user');

-- Cases that a reader has called urgent.
CREATE TABLE flags (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    case_id INTEGER NOT NULL REFERENCES cases ON DELETE CASCADE,
    user_id INTEGER NOT NULL REFERENCES users,
    note TEXT NOT NULL,
    created_at TEXT NOT NULL,
    closed_by INTEGER REFERENCES users,
    closed_at TEXT
);
CREATE INDEX flags_case ON flags (case_id);

CREATE TABLE studies (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    state TEXT NOT NULL DEFAULT 'draft',
    design TEXT NOT NULL, -- JSON: Design
    is_joined INTEGER NOT NULL DEFAULT 0, -- whether the design came from another install, and so cannot be edited
    site TEXT NOT NULL, -- random: tells this install's ratings from another's
    cases_hash TEXT, -- of the cases and their outputs, from the launch on
    parts TEXT, -- JSON: Parts, from the launch on
    used_erased_patient INTEGER NOT NULL DEFAULT 0,
    job TEXT NOT NULL DEFAULT '{}' -- JSON: Job, the process that generates outputs
);

CREATE TABLE study_cases (
    study_id INTEGER NOT NULL REFERENCES studies ON DELETE CASCADE,
    case_id INTEGER NOT NULL REFERENCES cases ON DELETE CASCADE,
    is_practice INTEGER NOT NULL,
    context TEXT NOT NULL, -- JSON: Context, which outputs are made on and readers are shown
    truth TEXT, -- JSON: the reference findings at the launch
    PRIMARY KEY (study_id, case_id)
) WITHOUT ROWID;
CREATE INDEX study_cases_case ON study_cases (case_id);

CREATE TABLE study_outputs (
    study_id INTEGER NOT NULL,
    case_id INTEGER NOT NULL,
    arm TEXT NOT NULL,
    output TEXT NOT NULL, -- JSON: Output
    PRIMARY KEY (study_id, case_id, arm),
    FOREIGN KEY (study_id, case_id) REFERENCES study_cases ON DELETE CASCADE
);

CREATE TABLE study_readers (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    study_id INTEGER NOT NULL REFERENCES studies ON DELETE CASCADE,
    user_id INTEGER NOT NULL REFERENCES users,
    pseudonym INTEGER, -- drawn at the launch, or on being added after it, when the next two are copied as well
    centre TEXT,
    experience INTEGER,
    standing TEXT NOT NULL DEFAULT 'active',
    consented_at TEXT,
    UNIQUE (user_id, study_id)
);

-- What one reader is to rate, in their order. Only `position` ever reaches their browser.
CREATE TABLE study_items (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    reader_id INTEGER NOT NULL REFERENCES study_readers ON DELETE CASCADE,
    position INTEGER NOT NULL,
    case_id INTEGER NOT NULL REFERENCES cases ON DELETE CASCADE,
    arm TEXT NOT NULL,
    other_arm TEXT, -- on the right, in a side-by-side item
    purpose TEXT NOT NULL,
    is_finished INTEGER NOT NULL DEFAULT 0,
    UNIQUE (reader_id, position)
);
CREATE INDEX study_items_case ON study_items (case_id);

-- Every change to an item. The last mark on a criterion stands. `key` is the idempotency key.
CREATE TABLE marks (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    key TEXT NOT NULL UNIQUE,
    item_id INTEGER NOT NULL REFERENCES study_items ON DELETE CASCADE,
    mark TEXT NOT NULL, -- JSON: Mark
    created_at TEXT NOT NULL
);
CREATE INDEX marks_item ON marks (item_id);

-- The latest ratings that each other install has sent.
CREATE TABLE study_returns (
    study_id INTEGER NOT NULL REFERENCES studies ON DELETE CASCADE,
    site TEXT NOT NULL,
    ratings TEXT NOT NULL, -- JSON: Return
    PRIMARY KEY (study_id, site)
);

CREATE TABLE study_log (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    study_id INTEGER NOT NULL REFERENCES studies ON DELETE CASCADE,
    user_id INTEGER NOT NULL REFERENCES users,
    deed TEXT NOT NULL,
    created_at TEXT NOT NULL
);

CREATE VIEW blinded_readers AS
SELECT user_id, study_id FROM study_readers JOIN studies ON studies.id = study_id WHERE state != 'unblinded';
CREATE VIEW masked_cases AS SELECT user_id, case_id FROM blinded_readers JOIN study_cases USING (study_id);

CREATE TRIGGER study_cases_erased AFTER DELETE ON study_cases BEGIN
    UPDATE studies SET used_erased_patient = 1 WHERE id = old.study_id AND state != 'draft';
END;
CREATE TRIGGER marks_fixed BEFORE UPDATE ON marks BEGIN SELECT raise(ABORT, 'ratings are append-only'); END;
CREATE TRIGGER marks_kept BEFORE DELETE ON marks WHEN EXISTS (SELECT 1 FROM study_items WHERE id = old.item_id) BEGIN
    SELECT raise(ABORT, 'ratings are append-only');
END;
