"""The demonstration model: a small reasoner, paired with a detector on the same vision encoder."""
