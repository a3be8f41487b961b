"""Follows a test through its set-up and helpers without running it."""
