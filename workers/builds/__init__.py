"""Built code for a checkout: the products of `prepare`, installed libraries and generated files."""
