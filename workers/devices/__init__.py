"""Detect this machine's accelerator cards, check their health and lease them to jobs.

Each device family has a `Vendor` (see `cards`), listed in `inventory.VENDORS`.
"""
