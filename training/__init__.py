"""Training: turning signed reviews into data sets, and data sets into adapters."""
