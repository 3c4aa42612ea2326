"""Reviews to data sets, and data sets to adapters."""
