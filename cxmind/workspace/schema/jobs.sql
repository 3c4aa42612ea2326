-- Long work of every kind. A job is running only while the process `pid`, which began at `started`, is alive.
CREATE TABLE jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,
    subject TEXT NOT NULL,
    arguments TEXT, -- JSON; NULL while a command or a request does the work itself
    state TEXT NOT NULL DEFAULT 'running',
    detail TEXT NOT NULL DEFAULT 'Starting',
    done INTEGER NOT NULL DEFAULT 0,
    total INTEGER NOT NULL DEFAULT 0,
    result TEXT NOT NULL DEFAULT 'null', -- JSON
    pid INTEGER NOT NULL DEFAULT 0,
    started REAL NOT NULL DEFAULT 0,
    starts INTEGER NOT NULL DEFAULT 0,
    user_id INTEGER NOT NULL REFERENCES users,
    created_at TEXT NOT NULL
);
CREATE INDEX jobs_subject ON jobs (kind, subject);

INSERT INTO jobs (kind, subject, state, detail, pid, started, user_id, created_at)
SELECT 'training', name, state, detail, coalesce(pid, 0), coalesce(started, 0), user_id, created_at FROM runs
ORDER BY created_at;
ALTER TABLE runs DROP COLUMN state;
ALTER TABLE runs DROP COLUMN detail;
ALTER TABLE runs DROP COLUMN pid;
ALTER TABLE runs DROP COLUMN started;
ALTER TABLE studies DROP COLUMN job;
DELETE FROM settings WHERE name = 'checking';

-- GRPO on served verdicts is gone, so an unfinished run passes over such a stage.
DELETE FROM run_data WHERE (run, stage) IN (
    SELECT runs.name, value ->> 'name' FROM runs, json_each(recipe, '$.stages')
    WHERE value ->> 'served' AND runs.name NOT IN (SELECT name FROM model_versions)
);
UPDATE runs SET recipe = json_set(recipe, '$.stages', (
    SELECT json_group_array(json_remove(CASE WHEN value ->> 'served' THEN json_set(value, '$.batch', recipe ->> '$.rollouts.group')
        ELSE value END, '$.served')) FROM json_each(recipe, '$.stages')
));
