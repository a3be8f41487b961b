"""Measure floating-point comparisons, and judge their errors and their bounds."""
