"""Name a new fixture or helper after what its steps provide."""

import ast
import re
from collections.abc import Sequence

from triage.analysis.repair.editing.cleanup_idiom import noun_in
from triage.analysis.repair.set_up.steps import Step
from triage.ingest.source.source_file import CannotEdit, SourceFile
from triage.ingest.source.syntax import Import, assigned, last_name

_REGULAR_VERBS = re.compile(
    r"add|append|configure|connect|create|define|enable|end|initiali[sz]e|insert|install|load"
    r"|open|register|save|start|store|update"
)
_IRREGULAR_VERBS = {"build": "built", "make": "existing", "stop": "stopped", "write": "written"}


def fixture_name(steps: Sequence[Step], source: SourceFile) -> str:
    """Return a free name such as `created_table`."""
    done, thing = _provided(steps)
    return _first_free(source, f"{done}_{thing}", f"existing_{thing}")


def helper_name(steps: Sequence[Step], source: SourceFile) -> str:
    """Return a free name such as `set_up_table`."""
    _, thing = _provided(steps)
    return _first_free(source, f"set_up_{thing}", f"prepare_{thing}")


def _first_free(source: SourceFile, *names: str) -> str:
    for name in names:
        if not re.search(rf"\b{name}\b", source.text):
            return name
    raise CannotEdit("no name is free")


def _provided(steps: Sequence[Step]) -> tuple[str, str]:
    """Return what the last step that is no clean-up has done, and to which thing."""
    acting = (s for s in reversed(steps) if s.has_effect and not s.releases and s.kind != "fixture")
    step = next((step for step in acting if not isinstance(step.statement, Import)), steps[-1])
    for target, _ in assigned(step.statement) if step.stores_outside else ():
        return "prepared", noun_in(ast.unparse(target))
    call = getattr(step.statement, "value", None)
    call = call.value if isinstance(call, ast.Await) else call
    if not isinstance(call, ast.Call):
        return "prepared", "state"
    called = noun_in(last_name(call))
    verb, _, thing = called.partition("_")
    if _REGULAR_VERBS.fullmatch(verb) or verb in _IRREGULAR_VERBS:
        # In `shelf.add(book)` the thing is the argument, and in `book.save()` the receiver.
        things = map(last_name, [*call.args[:1], getattr(call.func, "value", None)])
        thing = thing or noun_in(next(filter(None, things), "state"))
        return _IRREGULAR_VERBS.get(verb, f"{verb.removesuffix('e')}ed"), thing
    return "prepared", thing if verb in ("set", "setup", "init") and thing else called
