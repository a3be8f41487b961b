"""Follow a patch after review: its approval, its upstream pull request, its CI and its landing."""
