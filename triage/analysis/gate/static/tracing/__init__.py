"""Symbolic tracing: follow a test through its set-up and helpers without running it."""
