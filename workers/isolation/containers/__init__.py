"""Run jobs inside CI's own container image."""
