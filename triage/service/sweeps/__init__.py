"""Find a repository's disabled tests, and start or stop their investigations.

`sweeper` runs a sweep: `discovery` reads issues and source, `inventory` works out what is disabled,
and `plan` decides. `tasks` has what the scheduler calls.
"""
