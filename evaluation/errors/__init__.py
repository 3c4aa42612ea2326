"""Signed reviews as a benchmark: which films to read, where a model fails, and what its next version has fixed."""
