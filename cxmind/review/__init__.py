"""The rules of deciding, re-steering and signing."""
