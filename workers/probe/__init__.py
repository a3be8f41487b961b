"""The probe: runs tests inside the interpreter under test, and reports what happens.

It may use only Python 3.9, the standard library and pytest. It is loaded by path under a name of
its own (see boot.py), so its imports are relative.
"""
