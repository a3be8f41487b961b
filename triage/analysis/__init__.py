"""Reproduce a failure, find its cause, and write and judge patches, with no database."""
