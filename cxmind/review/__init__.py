"""The rules of a review: deciding on checkpoints, having the model go on from a correction, and signing."""
