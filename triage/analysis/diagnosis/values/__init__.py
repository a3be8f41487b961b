"""Read, from the source, which values a failing statement compares and where they come from."""
