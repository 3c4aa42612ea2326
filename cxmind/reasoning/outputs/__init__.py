"""Parsing any model's output into steps that a reader can judge, and writing them back in its format."""
