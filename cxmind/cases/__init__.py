"""Images become cases and patients, which can be listed, searched and erased."""
