"""Engines, one profile per model family, guided decoding, and the worker that runs them."""
