"""The vocabulary of an investigation: its stages, its stored results and the `/agent` commands."""
