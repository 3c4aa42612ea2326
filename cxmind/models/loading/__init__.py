"""From a version's name to its weights on a device."""
