"""The queue of readings, the process that serves it, and its supervisor."""
