"""The only GitHub client: `client` makes requests, and most other modules cover one resource."""
