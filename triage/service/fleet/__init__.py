"""Choose a runner for each round, and track the attempts at its jobs."""
