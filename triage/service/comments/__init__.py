"""Receive comments from GitHub, by webhook or by polling, and send comments and reactions."""
