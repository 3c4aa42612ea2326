"""Signed reviews and public sets become examples, and examples become exports."""
