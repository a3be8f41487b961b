"""Mutation testing: the patched test must kill every mutant that the old test kills.

A mutation is one small deliberate bug, and a mutant is the project with that bug. A test kills a
mutant by failing on it; otherwise the mutant survives. Reports call a mutation a planted fault.
"""
