"""Boxes from annotation programs and public data sets."""
