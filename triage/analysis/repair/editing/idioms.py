"""Clean-up idioms: the ways in which a test or set-up can have something undone when it ends."""

import ast

from triage.analysis.repair.editing.cleanup_idiom import CleanupIdiom as CleanupIdiom
from triage.analysis.repair.editing.cleanup_idiom import TempFolder
from triage.analysis.repair.editing.conventions import supports_python_2
from triage.analysis.repair.editing.edit import FileEdit
from triage.analysis.repair.editing.function_roles import TEAR_DOWNS, is_test_case, role_of
from triage.ingest.source.assertions import is_assertion
from triage.ingest.source.source_file import CannotEdit
from triage.ingest.source.syntax import Function, calls_in, own_nodes, parameters

# No function has more idioms than this.
MOST_IDIOMS = 3


class AddCleanupIdiom(CleanupIdiom):
    """Cleans up with unittest's `addCleanup` and `addClassCleanup`."""

    writes_statements = False

    def registration(self, function: str) -> str:
        method = "addCleanup"
        if self.function.name == "setUpClass":
            method = "addClassCleanup"
            # It came with Python 3.8.
            self.preference = -6 if supports_python_2(self.edit.snapshot) else 0
        return f"{parameters(self.function)[0]}.{method}({function})"

    def call_later(self, function: str, *arguments: str) -> None:
        self.lines.append(self.registration(", ".join([function, *arguments])))

    def defer(self, function: str, *arguments: str) -> None:
        self.call_later(function, *arguments)


class FixtureIdiom(CleanupIdiom):
    """Cleans up with pytest's `monkeypatch`, `tmp_path` and `request` fixtures."""

    writes_statements = False

    def __init__(self, edit: FileEdit, function: Function, at: ast.stmt | None = None) -> None:
        super().__init__(edit, function, at)
        self.has_monkeypatch = self.role != "wide-fixture"

    def registration(self, function: str) -> str:
        return f"{self.fixture('request')}.addfinalizer({function})"

    def call_later(self, function: str, *arguments: str) -> None:
        call = f"lambda: {function}({', '.join(arguments)})" if arguments else function
        self.lines.append(self.registration(call))

    def temporary_folder(self) -> TempFolder:
        # A test that has tmp_path already may count on what is in it.
        if self.has_monkeypatch and "tmp_path" not in parameters(self.function):
            return super().temporary_folder()
        made = f"{self.fixture('tmp_path_factory')}.mktemp({self.string('isolated')})"
        return TempFolder(self.assigned("folder", made, "temporary_folder"), is_path=True)


class BlockIdiom(CleanupIdiom):
    """Cleans up with `with` or `try` around the rest of a test, or of a fixture that yields."""

    def __init__(self, edit: FileEdit, function: Function, at: ast.stmt | None = None) -> None:
        super().__init__(edit, function, at)
        self._managers: list[str] = []

    def enter(self, manager: str) -> None:
        self._managers.append(manager)

    def start(self, patch: str, noun: str) -> None:
        self.enter(patch)

    def temporary_folder(self) -> TempFolder:
        folder = self.edit.free_name("folder", self.function, "temporary_folder")
        self.enter(f"{self.name('tempfile', 'TemporaryDirectory')}() as {folder}")
        return TempFolder(folder, is_path=False)

    def finish(self) -> None:
        if self._managers and self._cleanups:
            raise CannotEdit("this would take two blocks")
        rest = self.function.body[self.function.body.index(self.at) :]
        lines = self._set_up()
        self.edit.add_parameters(self.function, self.fixtures)
        if self._managers:
            self.edit.wrap(rest, [*lines, f"with {', '.join(self._managers)}:"], [])
        elif self._cleanups:
            body = [f"\t{line}" for line in self._cleanups]
            self.edit.wrap(rest, [*lines, "try:"], ["finally:", *body])
        elif lines:
            self.edit.insert_before(self.at, lines)


class EndIdiom(CleanupIdiom):
    """Cleans up with statements at the end of a test, or after a fixture's `yield`."""

    def finish(self) -> None:
        super().finish()
        if not self._cleanups:
            return
        last, own = self.function.body[-1], list(own_nodes(self.function))
        yields = any(isinstance(node, ast.Yield) for node in own)
        returns = [node for node in own if isinstance(node, ast.Return)]
        if returns and (returns != [last] or yields or self.role == "test"):
            raise CannotEdit(f"{self.function.name} may return before its end")
        if self.role == "test":
            # A failure skips these statements. That matters less if the test ends with others.
            asserts = isinstance(last, ast.Assert) or any(map(is_assertion, calls_in(last)))
            self.preference = -2 if isinstance(last, ast.Expr | ast.Delete) and not asserts else -4
        elif returns:
            self.edit.replace(last, self.edit.source.code(last).replace("return", "yield", 1))
        pause = ["yield"] * (self.role != "test" and not yields and not returns)
        self.edit.insert_after(last, [*pause, *self._cleanups])


class TearDownIdiom(CleanupIdiom):
    """Cleans up in the tear-down that goes with a set-up, and writes either if it is missing."""

    @property
    def scope(self) -> ast.stmt | None:
        return None

    @property
    def _holder(self) -> str:
        """Values reach the tear-down through `self.` or `cls.`, or else as global variables."""
        return f"{parameters(self.function)[0]}." if self.owner else ""

    def can_use(self, code: str) -> bool:
        bare = code.replace(self._holder, "") if self._holder else code
        return self.edit.is_global(bare, self.function)

    def assigned(self, wanted: str, value: str, *or_else: str) -> str:
        if wanted == "patcher":
            wanted, or_else = or_else[0], (wanted,)
        if self._holder and f"{self._holder}{wanted} " in self.edit.source.text:
            raise CannotEdit(f"the class may use {wanted} for something else")
        name = self.edit.free_name(wanted, self.function, *or_else)
        self._globals += [] if self._holder else [name]
        self.lines.append(f"{self._holder}{name} = {value}")
        return self._holder + name

    def alias(self, wanted: str, value: str) -> str:
        return value

    def declare_global(self, name: str) -> None:
        self.afterwards(f"global {name}")

    def finish(self) -> None:
        super().finish()
        if not self._cleanups:
            return
        name = TEAR_DOWNS[self.function.name]
        siblings = (self.owner or self.edit.source.tree).body
        present = next((n for n in siblings if isinstance(n, Function) and n.name == name), None)
        if present:
            self._extend(present)
            return
        hook = self._hook(name, [*self._cleanups, *self._inherited(name)])
        if self.is_new:
            self.edit.define(hook, self.owner, True)
        else:
            self.edit.insert_after(self.function, [""] * (1 if self.owner else 2) + hook)

    def _extend(self, tear_down: Function) -> None:
        if self._holder and parameters(tear_down)[:1] != parameters(self.function)[:1]:
            raise CannotEdit(f"{tear_down.name} cannot reach what was saved")
        self.preference = 1.5
        last = tear_down.body[-1]
        if isinstance(last, ast.Pass):
            self.edit.replace_statement(last, self._cleanups)
        elif ast.unparse(last).startswith(("super(", "return")):
            self.edit.insert_before(last, self._cleanups)
        else:
            self.edit.insert_after(last, self._cleanups)


def idioms_for(edit: FileEdit, function: Function) -> list[type[CleanupIdiom]]:
    """Return the idioms that can work in this function, the most natural first."""
    role = role_of(edit.source, function)
    if role.endswith("fixture"):
        yields = any(isinstance(node, ast.Yield) for node in ast.walk(function))
        return [FixtureIdiom, BlockIdiom, EndIdiom] if yields else [FixtureIdiom, EndIdiom]
    if parameters(function) and is_test_case(edit.source, edit.source.class_of(function)):
        if role != "set-up":
            return [AddCleanupIdiom, BlockIdiom, EndIdiom]
        return [TearDownIdiom] if function.name.islower() else [AddCleanupIdiom, TearDownIdiom]
    return [TearDownIdiom] if role == "set-up" else [FixtureIdiom, BlockIdiom, EndIdiom]


def nth_idiom(
    choice: int, edit: FileEdit, function: Function, at: ast.stmt | None = None
) -> CleanupIdiom:
    """Return the function's idiom of that rank, or its last if it has fewer."""
    kinds = idioms_for(edit, function)
    return kinds[min(choice, len(kinds) - 1)](edit, function, at)
