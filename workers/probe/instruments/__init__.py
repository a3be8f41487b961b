"""One module for each instrument. Stored runs refer to them by name, so do not rename them."""
