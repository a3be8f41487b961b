"""Start test processes in a sandbox or container, with a clean environment and resource limits."""
