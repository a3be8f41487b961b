"""Run `/agent` commands. They are listed in `analysis/facts/commands.py`.

`intake` stores a command as it arrives, `dispatch` runs the queued ones in order, and `handlers`
has one module for each command.
"""
