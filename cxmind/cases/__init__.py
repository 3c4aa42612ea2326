"""Importing images as cases and patients, and listing, searching, editing and erasing those."""
