-- Only the SHA-256 of a token is stored.
CREATE TABLE tokens (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    user_id INTEGER NOT NULL REFERENCES users,
    name TEXT NOT NULL COLLATE NOCASE,
    digest TEXT NOT NULL UNIQUE,
    role TEXT NOT NULL,
    created_at TEXT NOT NULL,
    expires_at TEXT NOT NULL,
    revoked_at TEXT
);
CREATE TABLE token_uses (
    id INTEGER PRIMARY KEY,
    token_id INTEGER NOT NULL REFERENCES tokens,
    request TEXT NOT NULL, -- the method and the path, without the query
    time TEXT NOT NULL
);
CREATE INDEX token_uses_token ON token_uses (token_id);

-- Every change to what has been signed. It holds numbers alone, so it outlasts an erasure, which it must report.
CREATE TABLE feed (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,
    case_id INTEGER NOT NULL,
    time TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%f+00:00'))
);
CREATE INDEX feed_case ON feed (case_id);
INSERT INTO feed (kind, case_id, time) SELECT 'signature', case_id, min(acts.created_at) FROM acts
JOIN reviews ON reviews.id = review_id WHERE act ->> 'action' = 'sign' GROUP BY case_id ORDER BY 3;

CREATE TRIGGER feed_signed AFTER UPDATE OF status ON reviews
WHEN old.status != new.status AND 'signed' IN (old.status, new.status) BEGIN
    INSERT INTO feed (kind, case_id) VALUES (CASE WHEN new.status != 'signed' THEN 'reopening'
        WHEN EXISTS (SELECT 1 FROM signatures WHERE review_id = new.id) THEN 'amendment' ELSE 'signature' END, new.case_id);
END;
CREATE TRIGGER feed_ruled AFTER INSERT ON adjudications BEGIN
    INSERT INTO feed (kind, case_id) VALUES ('ruling', new.case_id);
END;
CREATE TRIGGER feed_erased AFTER DELETE ON cases WHEN EXISTS (SELECT 1 FROM feed WHERE case_id = old.id) BEGIN
    INSERT INTO feed (kind, case_id) VALUES ('erasure', old.id);
END;
CREATE TRIGGER feed_moved AFTER UPDATE OF patient_id ON cases
WHEN old.patient_id != new.patient_id AND EXISTS (SELECT 1 FROM feed WHERE case_id = new.id) BEGIN
    INSERT INTO feed (kind, case_id) VALUES ('patient', new.id);
END;
CREATE TRIGGER feed_split AFTER UPDATE OF split ON patients WHEN old.split != new.split BEGIN
    INSERT INTO feed (kind, case_id) SELECT 'patient', id FROM cases
    WHERE patient_id = new.id AND EXISTS (SELECT 1 FROM feed WHERE case_id = cases.id);
END;
CREATE TRIGGER feed_named AFTER UPDATE OF own_id ON images
WHEN old.own_id != new.own_id AND EXISTS (SELECT 1 FROM feed WHERE case_id = new.case_id) BEGIN
    INSERT INTO feed (kind, case_id) VALUES ('patient', new.case_id);
END;
