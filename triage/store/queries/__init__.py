"""Named reads and writes that span the tables of several subjects."""
