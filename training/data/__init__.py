"""Training data: making examples from signed reviews and public data sets, and exporting them."""
