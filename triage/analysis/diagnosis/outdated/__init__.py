"""Find expected values that are meant to be refreshed, and write new ones in their place."""
