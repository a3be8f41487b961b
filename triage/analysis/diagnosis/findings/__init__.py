"""Stored details of a cause, apart from the experiments that find them."""
