"""Reports, comments, pull request text and JSON, all built from what is stored."""
