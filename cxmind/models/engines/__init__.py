"""The local and the remote engine, with their caches."""
