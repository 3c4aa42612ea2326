-- What a model calls on a case, and how that stands against the reference standard.
CREATE TABLE model_calls (
    case_id INTEGER NOT NULL REFERENCES cases ON DELETE CASCADE,
    model TEXT NOT NULL,
    calls TEXT NOT NULL, -- JSON: Calls
    is_scored INTEGER NOT NULL DEFAULT 0, -- whether a job made them; the others are derived from outputs and reviews
    slices TEXT NOT NULL DEFAULT '[]', -- JSON: each slice and the case's value in it
    marks TEXT NOT NULL DEFAULT '[]', -- JSON: each finding, measure and basis that the case counts towards
    PRIMARY KEY (case_id, model)
);
CREATE INDEX model_calls_model ON model_calls (model, case_id);

-- Kept by triggers, so that the analysis of errors reads no case.
CREATE TABLE error_counts (
    model TEXT, slice TEXT, value TEXT, finding TEXT, measure TEXT, count INTEGER NOT NULL,
    PRIMARY KEY (model, slice, value, finding, measure)
) WITHOUT ROWID;
CREATE VIEW error_cells AS
SELECT case_id, model, slice.value ->> 0 AS slice,
    CASE slice.value ->> 0 WHEN 'standard' THEN mark.value ->> 2 ELSE slice.value ->> 1 END AS value,
    mark.value ->> 0 AS finding, mark.value ->> 1 AS measure
FROM model_calls, json_each(slices) slice, json_each(marks) mark;
CREATE TRIGGER model_calls_added AFTER INSERT ON model_calls BEGIN
    INSERT INTO error_counts SELECT model, slice, value, finding, measure, 1 FROM error_cells
    WHERE case_id = new.case_id AND model = new.model ON CONFLICT DO UPDATE SET count = count + 1;
END;
CREATE TRIGGER model_calls_removed BEFORE DELETE ON model_calls BEGIN
    INSERT INTO error_counts SELECT model, slice, value, finding, measure, -1 FROM error_cells
    WHERE case_id = old.case_id AND model = old.model ON CONFLICT DO UPDATE SET count = count - 1;
    DELETE FROM error_counts WHERE count = 0 AND (model, slice, value, finding, measure) IN (
        SELECT model, slice, value, finding, measure FROM error_cells WHERE case_id = old.case_id AND model = old.model
    );
END;

-- Cases whose calls are to be judged again.
CREATE TABLE unjudged_cases (case_id INTEGER PRIMARY KEY REFERENCES cases ON DELETE CASCADE);
INSERT INTO unjudged_cases SELECT case_id FROM signatures
UNION SELECT case_id FROM images JOIN recorded_outputs ON image_id = images.id;
CREATE TRIGGER unjudged_by_signature AFTER INSERT ON signatures BEGIN
    INSERT INTO unjudged_cases VALUES (new.case_id) ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER unjudged_by_output AFTER INSERT ON recorded_outputs BEGIN
    INSERT INTO unjudged_cases SELECT case_id FROM images WHERE id = new.image_id ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER unjudged_by_removal AFTER DELETE ON recorded_models BEGIN
    DELETE FROM model_calls WHERE model = old.name;
END;
CREATE TRIGGER unjudged_by_training AFTER INSERT ON model_patients BEGIN
    INSERT INTO unjudged_cases SELECT cases.id FROM cases JOIN model_calls ON case_id = cases.id
    WHERE patient_id = new.patient_id AND model = new.model_version ON CONFLICT DO NOTHING;
END;

-- How a batch's cases were chosen. A case of its random share stands for `weight` films of its patient.
CREATE TABLE batch_choices (batch_id INTEGER PRIMARY KEY REFERENCES batches, choice TEXT NOT NULL); -- JSON: Chosen
CREATE TABLE random_shares (
    batch_id INTEGER NOT NULL REFERENCES batches,
    case_id INTEGER NOT NULL REFERENCES cases ON DELETE CASCADE,
    weight INTEGER NOT NULL,
    PRIMARY KEY (batch_id, case_id)
) WITHOUT ROWID;
CREATE INDEX random_shares_case ON random_shares (case_id);

-- A signature now records the verdicts that its findings imply of their parents and their kinds.
INSERT OR IGNORE INTO stale_cases SELECT case_id FROM signatures;
UPDATE worklist SET certainty = 2;

UPDATE settings SET name = 'excluded_readers' WHERE name = 'unheeded';
UPDATE releases SET manifest = replace(manifest, '"heedless":', '"always_accepted":');

-- So that finding the cases that one user is blind to does not read everybody's.
CREATE INDEX batch_reads_user ON batch_reads (user_id);
