"""The database. No other package builds a query.

`tables/` has one module per subject: its tables, with the short reads and writes of just those.
`queries/` has the named queries that join subjects. `setup` opens and migrates the database, and
`database` gives its sessions. `lookup` has the general queries that the named ones are made of.
"""
