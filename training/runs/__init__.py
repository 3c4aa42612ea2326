"""Planning a training run, carrying it out as a job, recording it, and promoting the version that it made."""
