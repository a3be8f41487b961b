"""What the service runs: the phases of a reconcile pass, and periodic tasks."""
