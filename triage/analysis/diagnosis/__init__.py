"""The experiments that reproduce a failure and find its cause, shared by all the causes.

`reproduction` and `diagnose` are the entry points. They call each cause's `Detector`, which the
caller takes from triage.analysis.causes.
"""
