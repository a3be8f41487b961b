"""Record a test's calls into the product, and repeat them with other arguments."""
