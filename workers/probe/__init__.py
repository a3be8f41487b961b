"""Runs inside the interpreter under test: Python 3.9, the standard library and pytest only.

It is loaded by path under a name of its own (see boot.py), so its imports are relative.
"""
