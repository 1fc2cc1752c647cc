"""Finding a target's most frequent connected patterns of a given size."""
