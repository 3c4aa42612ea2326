"""The one table and runner of background jobs: training, study outputs, checks, scoring and large imports."""
