"""A runner on another machine than the service."""
