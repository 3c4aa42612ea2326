"""How well readers agree. Published formulas, written here because the libraries that have them are GPL or stale."""
