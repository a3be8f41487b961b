"""Support for the instruments that look at the values which a test compares."""
