"""The tables, by subject. A change needs a new file in migrations/versions."""
