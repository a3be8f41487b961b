"""Built code for a checkout: the products of `prepare`, and libraries laid under it."""
