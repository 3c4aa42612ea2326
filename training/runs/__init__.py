"""Planning a run, carrying it out as a job, recording it, and promoting what it made."""
