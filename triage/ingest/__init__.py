"""Read the inputs: issues, CI logs and the source of tests."""
