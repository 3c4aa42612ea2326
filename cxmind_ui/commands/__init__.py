"""The commands. Each parses its input, calls the core and shows the result."""
