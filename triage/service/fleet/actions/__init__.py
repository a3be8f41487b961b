"""Run jobs on CI's own machines, through a GitHub Actions workflow."""
