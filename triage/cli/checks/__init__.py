"""The checks that `triage doctor` runs."""
