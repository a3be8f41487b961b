"""Read from the diff what a patch does to test code, which decides how many runs it needs."""
