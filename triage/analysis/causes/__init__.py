"""The causes of a failing test: one module each, saying how it is found, fixed, judged and worded.

To add one, give it a value in `CauseKind` (diagnosis/cause.py), write a module here that exports
its `CauseDefinition`, and list that in table.py.
"""
