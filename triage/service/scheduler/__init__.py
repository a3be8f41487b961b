"""What the service runs: the phases of a reconcile pass, periodic tasks and schedules."""
