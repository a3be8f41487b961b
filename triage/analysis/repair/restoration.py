"""One leak to undo, in one clean-up idiom."""

import ast
import re
from collections.abc import Callable
from dataclasses import dataclass

from triage.analysis.diagnosis.findings import Leak
from triage.analysis.repair.editing.cleanup_idiom import CleanupIdiom, noun_in
from triage.analysis.repair.editing.literals import code_for, value_of
from triage.analysis.repair.editing.references import reference_to
from triage.ingest.source.source_file import CannotEdit

_LOGGER = re.compile(r"getLogger\([^()]*\)")


@dataclass(frozen=True)
class Restoration:
    """A leak, and the idiom in which to write its clean-up."""

    idiom: CleanupIdiom
    leak: Leak
    # The statement of the idiom's function that made the change, where that is known.
    statement: ast.stmt | None
    # The statements that this clean-up or an earlier one of the function has dealt with.
    handled: set[ast.stmt]

    def code(self, suffix: str = "") -> str:
        """Return code for the object that changed, or for its attribute `suffix`."""
        leak = self.leak

        def extended(path: str) -> str:
            return ".".join(filter(None, (path, suffix)))

        logger = _LOGGER.match(leak.path) if leak.module == "logging" else None
        if logger and leak.kind in ("call", "list"):
            whole = reference_to(self.idiom, "logging", extended(leak.path))
            call = reference_to(self.idiom, "logging", logger[0])
            return self.idiom.alias("logger", call) + whole.removeprefix(call)
        others = [(module, extended(path)) for module, path in leak.also_named]
        return reference_to(self.idiom, leak.module, extended(leak.path), leak.file, others)

    def own_statement(self) -> ast.stmt:
        """Return the statement at fault, which must be one that always runs."""
        if self.statement is None or self.statement not in self.idiom.function.body:
            raise CannotEdit("the change is not made by a statement of the function's own")
        return self.statement

    def literal(self, code: str | None) -> str:
        """Return a literal that a run reported, in the file's quotes."""
        return code_for(self.idiom.edit.source, value_of(code))


# Writes one kind of clean-up and returns its preference, or raises `CannotEdit`.
Restorer = Callable[[Restoration], float]


def noun_for(leak: Leak) -> str:
    """Return the part of a fixture's name that says what it restores."""
    if leak.module == "files":
        return "files"
    if leak.kind == "variable":
        return "environment"
    if leak.kind == "deleted-folder" or leak.restore[:1] == ("chdir",):
        return "working_directory"
    if leak.kind in ("mock", "reload"):
        return "patches" if leak.kind == "mock" else noun_in(leak.module)
    if leak.kind == "call" and leak.restore[1:]:
        noun = noun_in(leak.restore[-1])
    elif leak.kind in ("attribute", "setting", "config", "descriptor", "counter"):
        noun = noun_in(leak.name)
    else:
        noun = noun_in(leak.path or leak.module) + "_cache" * ("cache_clear" in leak.restore)
    is_general = leak.module in ("sys", "random", "decimal", "logging") and noun != leak.module
    return f"{leak.module.replace('logging', 'log')}_{noun}" if is_general else noun
