"""The routes that the pages call. Each parses its input, calls the core as the acting user, and shows the result."""
