"""Judge a change to the product on inputs that the tests do not pass."""
