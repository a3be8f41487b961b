"""Read an issue into the tests that it disables and the evidence that it holds.

`loader` finds the issue and `parser` reads it into a `model.Issue`. The other modules each parse
one part: the title, the body, links or pasted output.
"""
