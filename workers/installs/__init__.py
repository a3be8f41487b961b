"""What installing a project leaves behind: importable copies of it, and generated files."""
