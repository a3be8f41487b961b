"""For each kind of leak, the lines that put the state back."""

import ast
import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass

from triage.analysis.diagnosis.findings.leak import Leak
from triage.analysis.repair import monkeypatch
from triage.analysis.repair.editing.idioms import CleanupIdiom
from triage.analysis.repair.editing.references import reference_to, split_attribute
from triage.ingest.source.imports import resolve_name
from triage.ingest.source.source_file import CannotEdit, body_statements

_OPPOSITES = {"register": "unregister", "add": "remove", "subscribe": "unsubscribe"}


@dataclass(frozen=True)
class Restoration:
    idiom: CleanupIdiom
    leak: Leak
    # The statement of the idiom's function that made the change, where that is known.
    statement: ast.stmt | None
    # Use only what leaves the test's statements and the state's identity alone.
    plain: bool

    def code(self, suffix: str = "") -> str:
        """For the object that changed, or for something on it."""
        leak = self.leak

        def extended(path: str) -> str:
            return ".".join(filter(None, (path, suffix)))

        others = [(module, extended(path)) for module, path in leak.also_named]
        return reference_to(self.idiom, leak.module, extended(leak.path), leak.file, others)


def restore(job: Restoration) -> None:
    if job.statement and not job.plain:
        if job.idiom.has_monkeypatch and monkeypatch.rewrite(job.idiom, job.leak, job.statement):
            return
        if _own_setter(job, job.statement):
            return
    if job.leak.kind not in _RESTORERS:
        raise CannotEdit(f"no recipe restores {job.leak.description}")
    _RESTORERS[job.leak.kind](job)


def _own_setter(job: Restoration, statement: ast.stmt) -> bool:
    """`set_x(...)` beside a `get_x`, or `register(key, ...)` beside an `unregister`."""
    edit, call = job.idiom.edit, getattr(statement, "value", None)
    if not (isinstance(call, ast.Call) and call.args and job.leak.file) or call.keywords:
        return False
    setter = edit.source.code(call.func)
    given = [edit.source.code(argument) for argument in call.args]
    verb, _, noun = setter.rpartition(".")[2].partition("_")
    undoes = _OPPOSITES.get(verb) if job.leak.how == "added" else None
    partner = "_".join(filter(None, ("get" if verb == "set" else undoes, noun)))
    keys = given[:-1] if verb == "set" else given[:1]
    defined = re.search(rf"def {re.escape(partner)}\(", edit.snapshot.read(job.leak.file) or "")
    if not ((verb == "set" or undoes) and defined):
        return False
    if not edit.is_global(f"{setter}({', '.join(keys)})", job.idiom.function):
        return False
    if isinstance(call.func, ast.Attribute):
        other = f"{edit.source.code(call.func.value)}.{partner}"
    else:
        module = resolve_name(edit.source, call.func).rpartition(".")[0]
        other = reference_to(job.idiom, module or job.leak.module, partner, job.leak.file)
    if undoes:
        job.idiom.defer(other, *keys)
    else:
        job.idiom.defer(setter, *keys, f"{other}({', '.join(keys)})")
    return True


def _attribute(job: Restoration) -> None:
    idiom, leak = job.idiom, job.leak
    path, _, name = leak.name.rpartition(".")
    if not name.isidentifier():
        raise CannotEdit(f"{name} is not a name")
    owner = job.code(path)
    if leak.how == "added":
        if job.plain or (isinstance(job.statement, ast.Assign) and job.statement is idiom.at):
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


def _descriptor(job: Restoration) -> None:
    """A method that was replaced can be taken from the class as it is. A lazy attribute that
    removes itself cannot: after another test it may be gone already."""
    if job.leak.how != "changed":
        raise CannotEdit("the attribute may not be there to save")
    owner, name = job.code(), job.idiom.string(job.leak.name)
    job.idiom.defer("setattr", owner, name, f"vars({owner})[{name}]")


def _config(job: Restoration) -> None:
    idiom = job.idiom
    body = body_statements(idiom.function)
    match job.statement:
        case ast.Assign(targets=[ast.Attribute()], value=ast.Constant() as value) if (
            job.statement is body[0]
            and len(body) > 1
            and idiom.role == "test"
            and isinstance(idiom.function, ast.FunctionDef)
            and not job.plain
            and idiom.edit.is_global(job.code("patch"), idiom.function)
        ):
            setting = f"{idiom.string(job.leak.name)}: {idiom.edit.source.code(value)}"
            idiom.edit.decorate(idiom.function, f"{job.code('patch')}({{{setting}}})")
            idiom.edit.remove(body[0])
        case _:
            _attribute(job)


def _with_copy(job: Restoration, copy: str) -> bool:
    """Let the test work on a copy, which is only sound if nothing else holds the original."""
    shared = job.leak.also_named and "." not in job.leak.path
    parts = None if job.plain or shared else split_attribute(job.code())
    if parts and job.idiom.has_monkeypatch and (job.leak.file or job.leak.module == "sys"):
        job.idiom.set_attribute(*parts, f"{job.code()}.{copy}")
        return True
    return False


def _mapping(job: Restoration) -> None:
    if not (job.leak.file and _with_copy(job, "copy()")):
        job.idiom.patch("dict", job.code(), decorating=not job.plain)


def _members(job: Restoration) -> None:
    if not _with_copy(job, "copy()"):
        job.idiom.defer(
            job.code("update" if job.leak.kind == "set" else "extend"), job.code("copy()")
        )
        job.idiom.defer(job.code("clear"))


def _replaced(job: Restoration) -> None:
    """An array or a counter: the test gets one of its own."""
    if job.leak.kind == "array":
        parts, value = split_attribute(job.code()), job.code(job.leak.restore[0])
    else:
        parts, value = (
            (job.code(), job.leak.name),
            reference_to(job.idiom, "itertools", job.leak.restore[0]),
        )
    if parts is None:
        raise CannotEdit("it is no attribute")
    job.idiom.set_attribute(*parts, value)


def _call(job: Restoration) -> None:
    job.idiom.defer(*map(job.code, job.leak.restore))


def _context(job: Restoration) -> None:
    job.idiom.enter(job.code(job.leak.restore[0]))


def _mock(job: Restoration) -> None:
    idiom, statement = job.idiom, job.statement
    call = getattr(statement, "value", None)
    method = call.func if isinstance(call, ast.Call) else None
    if job.plain or not (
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


def _file(job: Restoration) -> None:
    """Only a file that the test itself adds to the checkout."""
    idiom = job.idiom
    root, _, path = job.leak.name.partition("/")
    if root != "checkout" or job.leak.how != "added" or path in idiom.edit.snapshot.paths:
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
