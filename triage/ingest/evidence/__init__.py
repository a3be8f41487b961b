"""Find CI's log of one test's failure, in files, in the issue's text or online.

`finder` is the entry point, and returns a `model.Evidence`.
"""
