"""Gets disabled CI tests running again. docs/architecture.md describes the layers."""
