"""The parser's state, and the matching of each test run's scattered output into failures."""
