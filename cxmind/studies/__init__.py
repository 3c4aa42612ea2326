"""Blinded rating studies: their design, their frozen outputs, who rates what, and the ratings."""
