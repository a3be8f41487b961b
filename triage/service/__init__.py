"""The long-running service, which takes investigations from a sweep to a landed fix."""
