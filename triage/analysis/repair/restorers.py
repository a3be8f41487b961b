"""Write the lines that put leaked state back, for each kind of leak."""

import ast
import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass

from triage.analysis.diagnosis.findings import Leak
from triage.analysis.repair import monkeypatch
from triage.analysis.repair.editing.idioms import CleanupIdiom
from triage.analysis.repair.editing.references import reference_to, split_attribute
from triage.ingest.source.imports import resolve_name
from triage.ingest.source.source_file import CannotEdit, body_statements

_OPPOSITES = {"register": "unregister", "add": "remove", "subscribe": "unsubscribe"}


@dataclass(frozen=True)
class Restoration:
    """One leak to undo, and the idiom in which to write its clean-up."""

    idiom: CleanupIdiom
    leak: Leak
    # The statement of the idiom's function that made the change, where that is known.
    statement: ast.stmt | None
    # Use only what leaves the test's statements and the state's identity alone.
    plain: bool

    def code(self, suffix: str = "") -> str:
        """Return code for the object that changed, or for its attribute `suffix`."""
        leak = self.leak

        def extended(path: str) -> str:
            return ".".join(filter(None, (path, suffix)))

        others = [(module, extended(path)) for module, path in leak.also_named]
        return reference_to(self.idiom, leak.module, extended(leak.path), leak.file, others)


def restore(task: Restoration) -> None:
    """Write the clean-up: by monkeypatch or the project's own setter, or by the leak's kind."""
    idiom, statement = task.idiom, task.statement
    if statement and not task.plain:
        rewritten = idiom.has_monkeypatch and monkeypatch.rewrite(idiom, task.leak, statement)
        if rewritten or _own_setter(task, statement):
            return
    if task.leak.kind not in _RESTORERS:
        raise CannotEdit(f"no recipe restores {task.leak.description}")
    _RESTORERS[task.leak.kind](task)


def _own_setter(task: Restoration, statement: ast.stmt) -> bool:
    """Undo `set_x(...)` through its `get_x`, or `register(key, ...)` through `unregister`."""
    edit, call = task.idiom.edit, getattr(statement, "value", None)
    if not (isinstance(call, ast.Call) and call.args and task.leak.file) or call.keywords:
        return False
    setter = edit.source.code(call.func)
    given = [edit.source.code(argument) for argument in call.args]
    verb, _, noun = setter.rpartition(".")[2].partition("_")
    undoes = _OPPOSITES.get(verb) if task.leak.how == "added" else None
    partner = "_".join(filter(None, ("get" if verb == "set" else undoes, noun)))
    keys = given[:-1] if verb == "set" else given[:1]
    defined = re.search(rf"def {re.escape(partner)}\(", edit.snapshot.read(task.leak.file) or "")
    if not ((verb == "set" or undoes) and defined):
        return False
    if not edit.is_global(f"{setter}({', '.join(keys)})", task.idiom.function):
        return False
    if isinstance(call.func, ast.Attribute):
        other = f"{edit.source.code(call.func.value)}.{partner}"
    else:
        module = resolve_name(edit.source, call.func).rpartition(".")[0]
        other = reference_to(task.idiom, module or task.leak.module, partner, task.leak.file)
    if undoes:
        task.idiom.defer(other, *keys)
    else:
        task.idiom.defer(setter, *keys, f"{other}({', '.join(keys)})")
    return True


def _attribute(task: Restoration) -> None:
    idiom, leak = task.idiom, task.leak
    path, _, name = leak.name.rpartition(".")
    if not name.isidentifier():
        raise CannotEdit(f"{name} is not a name")
    owner = task.code(path)
    if leak.how == "added":
        if task.plain or (isinstance(task.statement, ast.Assign) and task.statement is idiom.at):
            idiom.defer("delattr", owner, idiom.string(name))
        else:
            idiom.patch("dict", f"vars({owner})", decorating=True)
        return
    # Within a class, Python would mangle a name that begins with two underscores.
    mangled = name.startswith("__") and not name.endswith("__")
    value = f"getattr({owner}, {idiom.string(name)})" if mangled else f"{owner}.{name}"
    if leak.file == idiom.edit.source.path and not leak.path and not mangled:
        value = name if idiom.edit.is_global(name, idiom.function) else value
    if idiom.has_monkeypatch:
        idiom.set_attribute(owner, name, value)
    else:
        idiom.defer("setattr", owner, idiom.string(name), value)


def _descriptor(task: Restoration) -> None:
    """Save a replaced method from its class.

    A lazy attribute that removes itself cannot be saved: after another test it may be gone already.
    """
    if task.leak.how != "changed":
        raise CannotEdit("the attribute may not be there to save")
    owner, name = task.code(), task.idiom.string(task.leak.name)
    task.idiom.defer("setattr", owner, name, f"vars({owner})[{name}]")


def _config(task: Restoration) -> None:
    idiom = task.idiom
    body = body_statements(idiom.function)
    match task.statement:
        case ast.Assign(targets=[ast.Attribute()], value=ast.Constant() as value) if (
            task.statement is body[0]
            and len(body) > 1
            and idiom.role == "test"
            and isinstance(idiom.function, ast.FunctionDef)
            and not task.plain
            and idiom.edit.is_global(task.code("patch"), idiom.function)
        ):
            setting = f"{idiom.string(task.leak.name)}: {idiom.edit.source.code(value)}"
            idiom.edit.decorate(idiom.function, f"{task.code('patch')}({{{setting}}})")
            idiom.edit.remove(body[0])
        case _:
            _attribute(task)


def _with_copy(task: Restoration, copy: str) -> bool:
    """Let the test work on a copy, which is only sound if nothing else holds the original."""
    shared = task.leak.also_named and "." not in task.leak.path
    parts = None if task.plain or shared else split_attribute(task.code())
    if parts and task.idiom.has_monkeypatch and (task.leak.file or task.leak.module == "sys"):
        task.idiom.set_attribute(*parts, f"{task.code()}.{copy}")
        return True
    return False


def _mapping(task: Restoration) -> None:
    if not (task.leak.file and _with_copy(task, "copy()")):
        task.idiom.patch("dict", task.code(), decorating=not task.plain)


def _members(task: Restoration) -> None:
    if not _with_copy(task, "copy()"):
        refill = "update" if task.leak.kind == "set" else "extend"
        task.idiom.defer(task.code(refill), task.code("copy()"))
        task.idiom.defer(task.code("clear"))


def _replaced(task: Restoration) -> None:
    """Give the test an array or a counter of its own."""
    if task.leak.kind == "array":
        parts, value = split_attribute(task.code()), task.code(task.leak.restore[0])
    else:
        parts = task.code(), task.leak.name
        value = reference_to(task.idiom, "itertools", task.leak.restore[0])
    if parts is None:
        raise CannotEdit("it is not an attribute")
    task.idiom.set_attribute(*parts, value)


def _call(task: Restoration) -> None:
    task.idiom.defer(*map(task.code, task.leak.restore))


def _context(task: Restoration) -> None:
    task.idiom.enter(task.code(task.leak.restore[0]))


def _mock(task: Restoration) -> None:
    idiom, statement = task.idiom, task.statement
    call = getattr(statement, "value", None)
    method = call.func if isinstance(call, ast.Call) else None
    if task.plain or not (
        statement and isinstance(method, ast.Attribute) and method.attr == "start"
    ):
        idiom.defer(idiom.name("unittest.mock", "patch.stopall"))
        return
    source = idiom.edit.source
    patcher = source.code(method.value)
    if isinstance(method.value, ast.Call):
        name = idiom.edit.free_name("patcher", idiom.function)
        idiom.edit.insert_before(statement, [f"{name} = {patcher}"])
        idiom.edit.replace(method.value, name)
        patcher = name
    idiom.edit.insert_after(statement, [idiom.registration(f"{patcher}.stop")])


def _file(task: Restoration) -> None:
    """Remove a file afterwards, but only one that the test itself adds to the checkout."""
    idiom = task.idiom
    root, _, path = task.leak.name.partition("/")
    if root != "checkout" or task.leak.how != "added" or path in idiom.edit.snapshot.paths:
        raise CannotEdit("the file may be somebody's own")
    relative = posixpath.relpath(f"/{path}", "/" + posixpath.dirname(idiom.edit.source.path))
    folder = f"{idiom.name('pathlib', 'Path')}(__file__).parent"
    written = idiom.assigned("written", f"{folder} / {idiom.string(relative)}")
    idiom.defer(f"{written}.unlink", "missing_ok=True")


_RESTORERS: dict[str, Callable[[Restoration], None]] = {
    **dict.fromkeys(("variable", "entry", "mapping", "import"), _mapping),
    **dict.fromkeys(("attribute", "setting"), _attribute),
    **dict.fromkeys(("list", "set", "deque"), _members),
    **dict.fromkeys(("array", "counter"), _replaced),
    "descriptor": _descriptor,
    "config": _config,
    "call": _call,
    "context": _context,
    "mock": _mock,
    "file": _file,
}
