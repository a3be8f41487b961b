"""Support for the instruments that measure or mutate the values that a test compares."""
