-- Who is writing each reading's next checkpoint. A lease lapses with its process, or at `expires`, in seconds since 1970.
CREATE TABLE leases (
    reading_id INTEGER PRIMARY KEY REFERENCES readings ON DELETE CASCADE,
    token TEXT NOT NULL,
    pid INTEGER NOT NULL,
    started REAL NOT NULL,
    expires REAL NOT NULL
);
