"""Parse a printed exception: its traceback, real cause, numbers and signature."""
