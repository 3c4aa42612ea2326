"""The two thin front ends: the pages and the command."""
