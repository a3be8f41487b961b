"""Write chosen steps into a test, or into a set-up that several tests share."""

import ast
import posixpath
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from triage.analysis.repair.editing.draft import PatchDraft, stand_in_function
from triage.analysis.repair.editing.edit import FileEdit
from triage.analysis.repair.editing.hooks import NewFixtureIdiom
from triage.analysis.repair.editing.idioms import (
    AddCleanupIdiom,
    CleanupIdiom,
    FixtureIdiom,
    TearDownIdiom,
)
from triage.analysis.repair.set_up.names import fixture_name
from triage.analysis.repair.set_up.reading import WrittenTest
from triage.analysis.repair.set_up.slicing import tidied
from triage.analysis.repair.set_up.steps import Step, unindented, written_out
from triage.base.document import listed
from triage.base.pytest_ids import name_in
from triage.ingest.source.imports import global_names, imported_names, resolve_name
from triage.ingest.source.source_file import CannotEdit, body_statements
from triage.ingest.source.syntax import (
    Function,
    FunctionOrClass,
    Import,
    first_line,
    is_docstring,
    names_in,
    own_nodes,
    parameters,
)

# Returns the lines of a set-up, changed, and may add others before them through the idiom.
Adjustment = Callable[[CleanupIdiom, list[str]], list[str]]

# The fixtures that would show the test what its set-up printed or logged.
_CAPTURES = {
    **dict.fromkeys(("capsys", "capsysbinary", "capfd", "capfdbinary"), "readouterr"),
    **dict.fromkeys(("caplog", "recwarn"), "clear"),
}


@dataclass(frozen=True)
class Plan:
    """Which steps a test is to get, and how."""

    test: str
    prerequisites: tuple[str, ...]
    # With all that they need.
    steps: tuple[Step, ...]
    discards_output: bool = True
    adjustments: tuple[Adjustment, ...] = ()
    # Further tests beside it that need the same.
    others: tuple[str, ...] = ()

    @property
    def earlier(self) -> str:
        """The prerequisites' names, in Markdown."""
        names = dict.fromkeys(name_in(each).partition("[")[0] for each in self.prerequisites)
        return listed(f"`{name}`" for name in names)


def copy_steps(plan: Plan, draft: PatchDraft) -> tuple[str, str]:
    """Write the steps at the start of the test, or in a set-up if other tests need them too."""
    test = WrittenTest.read(draft, plan.test)
    edit, name = draft.edit(test.home.path), test.function.name
    steps = _bring_along(edit, test, plan.steps)
    title = f"Do the set-up that an earlier test did for {name}"
    if not steps:
        return (
            f"Load what an earlier test loaded for {name}",
            f"The file of `{name}` now loads what the test relied on {plan.earlier} for.",
        )
    if plan.others or test.is_inherited or _needs_finalizer(plan, edit, test, steps):
        where = _in_shared_set_up(plan, draft, test, steps)
        return title, f"`{where}` now does the set-up that `{name}` relied on {plan.earlier} for."
    kind = AddCleanupIdiom if test.is_unittest else FixtureIdiom
    idiom = kind(edit, test.function, _first_statement(test.function, steps))
    _fill(idiom, plan, steps)
    if not idiom.lines:
        idiom.finish()
        fixtures = listed(f"`{step.code}`" for step in steps)
        return (
            f"Request the fixture that is needed by {name}",
            f"`{name}` now requests {fixtures} itself, as {plan.earlier} does.",
        )
    idiom.lines += discarding(test.function) if plan.discards_output else []
    idiom.finish()
    return title, f"`{name}` now begins with the set-up that it relied on {plan.earlier} for."


def discarding(function: Function) -> list[str]:
    """Return the lines that keep the output of a set-up from the test's assertions."""
    return [f"{name}.{_CAPTURES[name]}()" for name in parameters(function) if name in _CAPTURES]


def _needs_finalizer(plan: Plan, edit: FileEdit, test: WrittenTest, steps: list[Step]) -> bool:
    """Whether the test would have to register a clean-up, which reads better after a `yield`."""
    if test.is_unittest:
        return False
    idiom = FixtureIdiom(FileEdit(edit.snapshot, edit.source), test.function)
    _fill(idiom, plan, steps)
    return any(line.startswith("request.addfinalizer(lambda") for line in idiom.lines)


def _first_statement(function: Function, steps: Sequence[Step]) -> ast.stmt:
    """Return the statement before which the steps go: an import only if they may affect it."""
    body = body_statements(function)
    if any(re.search(r"sys\.(path|modules)|environ|chdir", step.code) for step in steps):
        body = function.body[is_docstring(function.body[0]) :]
    return next((node for node in body if not isinstance(node, ast.Global)), body[0])


def _bring_along(edit: FileEdit, test: WrittenTest, steps: Sequence[Step]) -> list[Step]:
    """Add the imports and definitions that belong at the top level, and return the other steps."""
    home = edit.source
    present = {unindented(home, node) for node in home.tree.body}
    steps = [s for s in steps if s.function or s.has_effect or s.code not in present]
    only_imports = all(isinstance(step.statement, Import) for step in steps)
    rest, definitions = [], []
    for step in tidied(steps, test):
        if step.blocks or (step.function and not only_imports):
            rest.append(step)
        elif isinstance(step.statement, Import):
            users = [other for other in steps if step.defines & other.uses]
            if users and not any(map(_stays_at_top_level, users)):
                # Its users may yet be rewritten so that they do without it.
                rest.append(step)
            else:
                _import(edit, step, is_used=bool(users) or "*" in step.defines)
        elif isinstance(step.statement, FunctionOrClass):
            if step.code not in present:
                definitions += [*step.lines(), "", ""]
                _require_free(edit, step)
        elif _is_constant(step):
            definitions += [*step.lines(), "", ""]
        else:
            rest.append(step)
    if definitions:
        edit.insert_before(_top_level(test), definitions)
    return rest


def _stays_at_top_level(step: Step) -> bool:
    is_definition = isinstance(step.statement, FunctionOrClass) or _is_constant(step)
    return is_definition and not step.function


def _is_constant(step: Step) -> bool:
    return isinstance(step.statement, ast.Assign) and "".join(step.defines).isupper()


def _require_free(edit: FileEdit, step: Step) -> None:
    if step.defines & global_names(edit.source):
        raise CannotEdit(f"{min(step.defines)} means something else here")


def _top_level(test: WrittenTest) -> ast.stmt:
    """Return the statement at the top level of the test's file that holds it."""
    line = (test.owner or test.function).lineno
    return [node for node in test.home.tree.body if first_line(node) <= line][-1]


def _import(edit: FileEdit, step: Step, is_used: bool) -> None:
    node, home = step.statement, edit.source
    assert isinstance(node, Import)
    wanted = imported_names(step.source, [node]).items()
    present = imported_names(home, home.tree.body)
    if wanted <= present.items() and ("*" not in step.defines or step.code in home.text):
        return
    if "*" not in step.defines and not any(present.get(name) == full for name, full in wanted):
        _require_free(edit, step)
    line = step.code
    if isinstance(node, ast.ImportFrom):
        module, alias = ".".join(step.source.imported_from(node)), node.names[0]
        if posixpath.dirname(step.source.path) != posixpath.dirname(home.path):
            line = f"from {module} import {ast.unparse(alias)}"
        ends = (f"/{alias.name}.py", f"/{alias.name}/__init__.py")
        is_module = any(path.endswith(ends) for path in edit.snapshot.paths)
        if not (is_used or is_module or node.level) and "." in module:
            line = f"import {module}"
    bound = imported_names(home, ast.parse(line).body)
    edit.add_import(line if is_used or names_in(home.tree) & {*bound} else f"{line}  # noqa: F401")


def _fill(idiom: CleanupIdiom, plan: Plan, steps: Sequence[Step]) -> None:
    """Give the idiom the lines and the fixtures of some steps."""
    function = idiom.function
    used = {name for step in steps for name in step.uses}
    if "self" in used and not idiom.owner:
        raise CannotEdit("the steps belong to a class")
    awaits = any(re.search(r"\bawait\b|^async (with|for)", step.code) for step in steps)
    if awaits and isinstance(function, ast.FunctionDef):
        raise CannotEdit("the steps belong to a coroutine")
    for name in (step.code for step in steps if step.kind == "fixture"):
        if idiom.takes_fixtures:
            idiom.fixture(name)
        elif name in used or idiom.role != "test":
            raise CannotEdit(f"{function.name} takes no fixture")
        else:
            mark = idiom.name("pytest", "mark.usefixtures")
            idiom.edit.decorate(function, f"{mark}({idiom.string(name)})")
    declared = {ast.unparse(node) for node in own_nodes(function) if isinstance(node, ast.Global)}
    imports = [s for s in steps if isinstance(s.statement, Import) and not (s.function or s.blocks)]
    steps = [
        s for s in steps if s.kind != "fixture" and s.code not in declared and s not in imports
    ]
    pending: list[Step] = []
    for step in steps:
        if not step.blocks and (write := _undone_afterwards(idiom, step)):
            idiom.lines += written_out(pending)
            pending = []
            write()
        else:
            pending.append(step)
    lines, idiom.lines = [*idiom.lines, *written_out(pending)], []
    for adjust in plan.adjustments:
        lines = adjust(idiom, lines)
    idiom.lines += lines
    for step in imports:
        if step.defines & set(re.findall(r"\w+", "\n".join(lines))):
            _import(idiom.edit, step, is_used=True)


def _undone_afterwards(idiom: CleanupIdiom, step: Step) -> Callable[[], None] | None:
    """Return what writes a change to the process itself so that it ends with the test."""

    def change(method: str, code: str, *undoing: str) -> None:
        if idiom.has_monkeypatch:
            idiom.lines.append(idiom.monkeypatch(method, code))
        else:
            idiom.defer(*undoing)
            idiom.lines.append(step.code)

    if "\n" in step.code:
        return None
    match step.statement:
        case ast.Assign(
            targets=[ast.Subscript(value=mapping, slice=ast.Constant(value=str(name)))], value=value
        ) if resolve_name(step.source, mapping) == "os.environ":
            return lambda: idiom.set_variable(name, step.parsed.code(value))
        case ast.Expr(ast.Call(func=function, args=[*_, last])):
            called, code = resolve_name(step.source, function), step.parsed.code(last)
            if called == "os.chdir":
                chdir = step.parsed.code(function)
                return lambda: change("chdir", code, chdir, chdir.replace("chdir", "getcwd()"))
            if called in ("sys.path.insert", "sys.path.append"):
                remove = step.parsed.code(function).rpartition(".")[0] + ".remove"
                return lambda: change("syspath_prepend", code, remove, code)
    return None


def _in_shared_set_up(plan: Plan, draft: PatchDraft, test: WrittenTest, steps: list[Step]) -> str:
    """Write the steps into the class's set-up or a new fixture, and return its name."""
    edit = draft.edit(test.home.path)
    users = [test.function, *(draft.test(other)[1] for other in plan.others)]
    only_fixtures = all(step.kind == "fixture" for step in steps) and not plan.adjustments
    if only_fixtures and not test.is_unittest and not test.is_inherited:
        for user in users:
            edit.add_parameters(user, [step.code for step in steps])
        return steps[0].code
    if test.owner is None:
        return _in_new_fixture(plan, edit, steps, users)
    name = "setUp" if test.is_unittest else "setup_method"
    present = test.method(name)
    function = present or stand_in_function(f"def {name}(self): pass")
    idiom = (AddCleanupIdiom if test.is_unittest else TearDownIdiom)(
        edit, function, owner=test.owner
    )
    needs_fixtures = any(s.kind == "fixture" or _undone_afterwards(idiom, s) for s in steps)
    if not test.is_unittest and (needs_fixtures or plan.adjustments):
        return _in_new_fixture(plan, edit, steps, users)
    _fill(idiom, plan, steps)
    if present:
        edit.insert_after(present.body[-1], idiom.lines)
    else:
        idiom.finish()
    return name


class _SetUpFixture(NewFixtureIdiom):
    """A new fixture that stands just above the first test that requests it."""

    # A patch has to be in force during the set-up too, and not only around the `yield`.
    enter, start = CleanupIdiom.enter, CleanupIdiom.start

    def __init__(self, edit: FileEdit, name: str, user: Function) -> None:
        super().__init__(edit, name, edit.source.class_of(user), "test")
        self.user = user

    def place(self, lines: list[str]) -> None:
        self.edit.insert_before(self.user, [*lines, *[""] * (1 if self.owner else 2)])


def _in_new_fixture(plan: Plan, edit: FileEdit, steps: list[Step], users: list[Function]) -> str:
    if not all(user in edit.source.parents for user in users):
        raise CannotEdit("an inherited test cannot ask for a fixture")
    name = fixture_name(steps, edit.source)
    idiom = _SetUpFixture(edit, name, min(users, key=first_line))
    _fill(idiom, plan, steps)
    idiom.finish()
    for user in users:
        edit.add_parameters(user, [name])
        if plan.discards_output and discarding(user):
            edit.at_start(user, discarding(user))
    return name
