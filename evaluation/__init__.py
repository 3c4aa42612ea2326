"""Data sets, metrics, evaluation runs and their reports."""
