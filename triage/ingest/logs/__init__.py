"""Read CI logs and test reports into failures and the environment in which they happened.

`reader` is the entry point; it returns a `report.LogReport` of `model` records. Below it, from the
top: `formats` recognises each tool's lines, `runs` matches them up into failures, `environment` and
`exceptions` parse their details, and `text` turns a saved file into lines.
"""
