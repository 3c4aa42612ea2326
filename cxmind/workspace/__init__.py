"""Storage: one folder with the SQLite file, the images and the adapters."""
