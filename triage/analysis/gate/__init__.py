"""The gate: the checks that every patch must pass, whoever wrote it.

`judge` runs them. `static` reads the patch, `mutation` checks that the tests can still fail, and
`oracle` compares a product change with the last good commit. What differs by cause comes in as a
`GatePolicy`.
"""
