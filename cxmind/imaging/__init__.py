"""A file becomes a radiograph, without the names and IDs in its header."""
