"""Traces, checkpoints, boxes and questions."""
