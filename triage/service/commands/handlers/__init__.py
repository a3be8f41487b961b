"""One module for each row of the command table, named for the command, with its replies.

A handler defines one or both of these functions. Either may raise `Refused`.

`on_arrival(command: IncomingCommand) -> list[Block] | None`
    Called in the transaction that stores the command, so it must be quick and make no request.
    It returns the reply, or None to leave the command waiting.

`run(iteration: ActiveIteration, command: CommandRow) -> list[Block]`
    Called when a queued command's turn comes. It returns the reply. After each wait for a job it
    is called again from its start, so it keeps its choices in the iteration's notes.
"""

from importlib import import_module

from triage.analysis.facts.commands import COMMANDS

HANDLERS = {command.name: import_module(f"{__name__}.{command.name}") for command in COMMANDS}
