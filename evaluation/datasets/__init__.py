"""Readers for public data sets, each in its publisher's own layout."""
