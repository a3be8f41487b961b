"""What a commit only points to: submodules, and files in Git LFS."""
