"""From a saved file to numbered lines: unpacking, splitting by job, cleaning and scanning."""
