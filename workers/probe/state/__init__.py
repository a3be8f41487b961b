"""Remember the state of a process, find what a test changed in it, and change that back."""
