"""The state, limits and error handling that all parts of the service share."""
