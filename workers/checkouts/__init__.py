"""Throwaway checkouts, and what a commit lacks: submodules, Git LFS and generated files."""
