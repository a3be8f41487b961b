"""Read a project's Python source: where a test is defined, what it asserts, and what skips it."""
