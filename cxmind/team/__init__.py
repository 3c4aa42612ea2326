"""A team's daily reading: batches, discussion, and settling where readers differ."""
