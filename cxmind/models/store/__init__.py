"""The SQL of model versions, and of recorded models."""
