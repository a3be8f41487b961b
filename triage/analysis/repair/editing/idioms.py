"""Clean-up idioms: the ways in which a test or set-up can have something undone when it ends."""

import ast
import re
from dataclasses import dataclass

from triage.analysis.repair.editing.edit import FileEdit
from triage.analysis.repair.editing.function_roles import TEAR_DOWNS, is_test_case, role_of
from triage.ingest.source.source_file import CannotEdit, body_statements
from triage.ingest.source.syntax import Function, parameters

# A name, a literal, or a keyword with one.
_NEVER_CHANGES = re.compile(r"""(\w+=)?(\w+|"[^"]*"|'[^']*')""")


@dataclass(frozen=True)
class TempFolder:
    """The code for a temporary folder, which is either a `Path` or a string."""

    code: str
    is_path: bool

    def spelled(self, idiom: "CleanupIdiom", as_path: bool, file: str = "") -> str:
        """Return the code for the folder, or a file in it, as a `Path` or as a string."""
        name = idiom.string(file)
        if as_path or self.is_path:
            path = self.code if self.is_path else f"{idiom.name('pathlib', 'Path')}({self.code})"
            path += f" / {name}" if file else ""
            return path if as_path else f"str({path})"
        return f"{idiom.name('os', 'path.join')}({self.code}, {name})" if file else self.code


class CleanupIdiom:
    """Writes set-up and clean-up code before `at`, a top-level statement of the function."""

    has_monkeypatch = False

    def __init__(self, edit: FileEdit, function: Function, at: ast.stmt | None = None) -> None:
        self.edit, self.function = edit, function
        self.at = at or body_statements(function)[0]
        self.role = role_of(edit.source, function)
        self.string = edit.source.string
        self.lines: list[str] = []
        self.fixtures: list[str] = []
        self._patches: set[str] = set()
        # The deferred calls in the order in which they run, for an idiom that writes them out.
        self._cleanups: list[str] = []

    def name(self, module: str, path: str = "") -> str:
        return self.edit.name(module, path, self.at)

    def defer(self, function: str, *arguments: str) -> None:
        """Have `function` called at the end with the arguments' present values, last first."""
        self._cleanups.insert(0, f"{function}({self._saved(arguments)})")

    def registration(self, function: str) -> str:
        """Return a statement, valid anywhere in the function, that defers a call."""
        raise CannotEdit("there is nothing to register a clean-up with")

    def enter(self, manager: str) -> None:
        """Keep a context manager entered until the end."""
        stack = self.assigned("stack", f"{self.name('contextlib', 'ExitStack')}()")
        self.defer(f"{stack}.close")
        self.lines.append(f"{stack}.enter_context({manager})")

    def patch(self, how: str, *arguments: str, decorating: bool = False) -> None:
        """Keep a `mock.patch.<how>` in force. As a decorator, its arguments are read on import."""
        call = f"{self.name('unittest.mock', f'patch.{how}')}({', '.join(arguments)})"
        if call in self._patches:
            return
        self._patches.add(call)
        if decorating and self.role == "test" and self.edit.is_global(call, self.function):
            self.edit.decorate(self.function, call)
        else:
            self.start(call)

    def start(self, patch: str) -> None:
        patcher = self.assigned("patcher", patch)
        self.lines.append(f"{patcher}.start()")
        self.defer(f"{patcher}.stop")

    def assigned(self, wanted: str, value: str) -> str:
        """Assign a value to a new variable, and return the variable."""
        name = self.edit.free_name(wanted, self.function)
        self.lines.append(f"{name} = {value}")
        return name

    def fixture(self, name: str) -> str:
        self.fixtures.append(name)
        return name

    def monkeypatch(self, method: str, *arguments: str) -> str:
        return f"{self.fixture('monkeypatch')}.{method}({', '.join(arguments)})"

    def set_attribute(self, owner: str, name: str, value: str) -> None:
        if self.has_monkeypatch:
            self.lines.append(self.monkeypatch("setattr", owner, self.string(name), value))
        else:
            self.patch("object", owner, self.string(name), value)

    def set_variable(self, name: str, value: str) -> None:
        if self.has_monkeypatch:
            self.lines.append(self.monkeypatch("setenv", self.string(name), value))
        else:
            self.patch("dict", self.name("os", "environ"), f"{{{self.string(name)}: {value}}}")

    def temporary_folder(self) -> TempFolder:
        folder = self.assigned("folder", f"{self.name('tempfile', 'TemporaryDirectory')}()")
        self.defer(f"{folder}.cleanup")
        return TempFolder(f"{folder}.name", is_path=False)

    def finish(self) -> None:
        """Write the collected lines and fixtures into the file's edit."""
        self.edit.add_parameters(self.function, self.fixtures)
        if self.lines:
            self.edit.insert_before(self.at, self.lines)

    def _saved(self, arguments: tuple[str, ...]) -> str:
        """Return the arguments, having saved in variables those whose value may change."""
        return ", ".join(
            argument if _NEVER_CHANGES.fullmatch(argument) else self.assigned("previous", argument)
            for argument in arguments
        )


class AddCleanupIdiom(CleanupIdiom):
    """Cleans up with unittest's `addCleanup` and `addClassCleanup`."""

    def registration(self, function: str) -> str:
        method = "addClassCleanup" if self.function.name == "setUpClass" else "addCleanup"
        return f"{parameters(self.function)[0]}.{method}({function})"

    def defer(self, function: str, *arguments: str) -> None:
        self.lines.append(self.registration(", ".join([function, *arguments])))


class FixtureIdiom(CleanupIdiom):
    """Cleans up with pytest's `monkeypatch`, `tmp_path` and `request` fixtures."""

    def __init__(self, edit: FileEdit, function: Function, at: ast.stmt | None = None) -> None:
        super().__init__(edit, function, at)
        self.has_monkeypatch = self.role != "wide-fixture"

    def registration(self, function: str) -> str:
        return f"{self.fixture('request')}.addfinalizer({function})"

    def defer(self, function: str, *arguments: str) -> None:
        call = f"lambda: {function}({self._saved(arguments)})" if arguments else function
        self.lines.append(self.registration(call))

    def temporary_folder(self) -> TempFolder:
        # A test that has tmp_path already may count on what is in it.
        if self.has_monkeypatch and "tmp_path" not in parameters(self.function):
            return TempFolder(self.fixture("tmp_path"), is_path=True)
        made = f"{self.fixture('tmp_path_factory')}.mktemp({self.string('isolated')})"
        return TempFolder(self.assigned("folder", made), is_path=True)


class BlockIdiom(CleanupIdiom):
    """Cleans up with `with` or `try` around the rest of a test, or of a fixture that yields."""

    def __init__(self, edit: FileEdit, function: Function, at: ast.stmt | None = None) -> None:
        super().__init__(edit, function, at)
        self._managers: list[str] = []

    def enter(self, manager: str) -> None:
        self._managers.append(manager)

    def start(self, patch: str) -> None:
        self.enter(patch)

    def temporary_folder(self) -> TempFolder:
        folder = self.edit.free_name("folder", self.function)
        self.enter(f"{self.name('tempfile', 'TemporaryDirectory')}() as {folder}")
        return TempFolder(folder, is_path=False)

    def finish(self) -> None:
        if self._managers and self._cleanups:
            raise CannotEdit("this would take two blocks")
        rest = self.function.body[self.function.body.index(self.at) :]
        if self._managers:
            self.edit.wrap(rest, [*self.lines, f"with {', '.join(self._managers)}:"], [])
        elif self._cleanups:
            body = [f"\t{line}" for line in self._cleanups]
            self.edit.wrap(rest, [*self.lines, "try:"], ["finally:", *body])


class TearDownIdiom(CleanupIdiom):
    """Cleans up in the tear-down that goes with a set-up which cannot take fixtures."""

    def __init__(self, edit: FileEdit, function: Function, at: ast.stmt | None = None) -> None:
        super().__init__(edit, function, at)
        self._globals: list[str] = []
        # Values reach the tear-down through `self.` or `cls.`, or else as global variables.
        self._holder = "".join(f"{name}." for name in parameters(function)[:1])

    def assigned(self, wanted: str, value: str) -> str:
        self._globals.append(self.edit.free_name(wanted, self.function))
        self.lines.append(f"{self._holder}{self._globals[-1]} = {value}")
        return self._holder + self._globals[-1]

    def finish(self) -> None:
        if self._globals and not self._holder:
            self.lines.insert(0, f"global {', '.join(self._globals)}")
        super().finish()
        source, name = self.edit.source, TEAR_DOWNS[self.function.name]
        owner = source.class_of(self.function)
        siblings = (node for node in (owner or source.tree).body if isinstance(node, Function))
        if present := next((node for node in siblings if node.name == name), None):
            if self._holder and parameters(present)[:1] != parameters(self.function)[:1]:
                raise CannotEdit(f"{name} cannot reach what was saved")
            self.edit.insert_after(present.body[-1], self._cleanups)
        elif owner and owner.bases:
            raise CannotEdit(f"a new {name} might hide an inherited one")
        else:
            head = [f"@{source.code(decorator)}" for decorator in self.function.decorator_list]
            head.append(f"def {name}({', '.join(parameters(self.function)[:1])}):")
            body = [f"\t{line}" for line in self._cleanups]
            self.edit.insert_after(self.function, [""] * (1 if owner else 2) + head + body)


def idioms_for(edit: FileEdit, function: Function) -> list[type[CleanupIdiom]]:
    """Return the idioms that can work in this function, the most natural first."""
    role = role_of(edit.source, function)
    if role.endswith("fixture"):
        yields = any(isinstance(node, ast.Yield) for node in ast.walk(function))
        return [FixtureIdiom, BlockIdiom] if yields else [FixtureIdiom]
    if parameters(function) and is_test_case(edit.source, edit.source.class_of(function)):
        if function.name.startswith("setup_"):
            return [TearDownIdiom]
        return [AddCleanupIdiom] if role == "set-up" else [AddCleanupIdiom, BlockIdiom]
    return [TearDownIdiom] if role == "set-up" else [FixtureIdiom, BlockIdiom]


def nth_idiom(
    choice: int, edit: FileEdit, function: Function, at: ast.stmt | None = None
) -> CleanupIdiom:
    """Return the function's idiom of that rank, or its last if it has fewer."""
    kinds = idioms_for(edit, function)
    return kinds[min(choice, len(kinds) - 1)](edit, function, at)
