"""Differential testing of a product change, with the last good commit as the oracle.

The test's calls into the product are recorded, varied slightly, and replayed on both versions.
"""
