"""A file becomes a de-identified radiograph."""
