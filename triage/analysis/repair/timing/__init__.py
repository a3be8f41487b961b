"""Recipes for tests that depend on a clock, a time zone, garbage collection or a wait."""
