"""The stored details of particular causes, kept apart from the experiments that find them."""
