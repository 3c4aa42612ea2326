"""The one table and runner of long work: training, a study's outputs, checks, scoring and large imports."""
