"""Work out where a project keeps its importable code, and so what belongs on the import path."""

import re
import sys
from collections.abc import Collection, Iterable, Iterator
from posixpath import basename, dirname, join

from triage.base.file_roles import belongs_to_tests
from triage.base.git import Snapshot

_PACKAGING = ("pyproject.toml", "setup.py", "setup.cfg")
_CODE_FOLDERS = ("", "src", "lib", "python")
_AUXILIARY_FOLDER = re.compile(
    r"(^|/)(\.[^/]*|docs?|examples?|samples?|demos?|benchmarks?|scripts|stubs|templates?"
    r"|third_?party|_?vendor(ed)?|extern(al)?|node_modules)/"
)
_SCRIPTS = ("setup.py", "noxfile.py", "manage.py", "tasks.py")
_IMPORTED = re.compile(r"^\s*(?:from|import)\s+(\w+)", re.MULTILINE)


def outermost_modules(paths: Collection[str]) -> list[str]:
    """Return the top-level packages, and the Python files outside any package."""
    packages = {dirname(path) for path in paths if path.endswith("/__init__.py")}
    found = set()
    for path in paths:
        if path.endswith(".py"):
            parts = path.split("/")
            folders = ("/".join(parts[:depth]) for depth in range(1, len(parts)))
            found.add(next((folder for folder in folders if folder in packages), path))
    return sorted(found, key=lambda path: (path.count("/"), path))


def is_auxiliary_code(module: str) -> bool:
    """Whether a module is a test, an example, a script or a vendored copy: not installed."""
    path = module if module.endswith(".py") else f"{module}/__init__.py"
    return (
        belongs_to_tests(path) or basename(path) in _SCRIPTS or bool(_AUXILIARY_FOLDER.search(path))
    )


def path_suffixes(path: str) -> list[str]:
    """Return a path's relative suffixes, longest first: `a/b` and `b` for `/a/b`."""
    parts = path.strip("/").split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def searched_folders(folders: Iterable[str], hooked: Iterable[tuple[str, str]]) -> list[str]:
    """Return an interpreter's import path, and the folders that its import hooks use."""
    found = list(folders)
    for name, place in hooked:
        stem, ending = place.removesuffix(".py"), "/" + name.replace(".", "/")
        found += [stem.removesuffix(ending)] * stem.endswith(ending)
    return list(dict.fromkeys(found))


def import_roots(main: Snapshot, test_file: str | None, installed: Iterable[str]) -> list[str]:
    """Return the folders from which the project's code is imported, ending with its root.

    `installed` are the folders that the interpreter imports from.
    """
    modules = [module for module in outermost_modules(main.paths) if not is_auxiliary_code(module)]
    names: dict[str, set[str]] = {}
    for module in modules:
        names.setdefault(dirname(module), set()).add(basename(module).removesuffix(".py"))
    has_src = any(path.startswith("src/") and path.endswith(".py") for path in main.paths)
    usual = [*["src"] * has_src, ""]
    taken = set(sys.stdlib_module_names).union(*(names.get(root, ()) for root in usual))
    found = []
    candidates = dict.fromkeys(_candidates(main, modules, test_file, installed))
    # Two parts of a monorepo may use one name, and then the test's own part gets it.
    own = f"{(test_file or '').partition('/')[0]}/"
    for root in sorted(candidates, key=lambda root: not f"{root}/".startswith(own)):
        if root not in usual and taken.isdisjoint(names.get(root, ())):
            taken.update(names.get(root, ()))
            found.append(root)
    return [*found, *usual]


def _candidates(
    main: Snapshot, modules: list[str], test_file: str | None, installed: Iterable[str]
) -> Iterator[str]:
    parents = set(map(dirname, modules))
    # A namespace package puts further folders between a root and its modules.
    above = {"/".join(m.split("/")[:depth]) for m in modules for depth in range(m.count("/") + 1)}
    for folder in installed:
        yield from [ending for ending in path_suffixes(folder) if ending in above][:1]
    projects = sorted({dirname(path) for path in main.paths if basename(path) in _PACKAGING})
    nearest = sorted(projects, key=lambda folder: not (test_file or "").startswith(f"{folder}/"))
    for project in nearest:
        for name in _CODE_FOLDERS:
            root = join(project, name).rstrip("/")
            if root in (above if name == "src" else parents):
                yield root
    imported = set(_IMPORTED.findall(main.read(test_file or "") or ""))
    # As for `cd backend && python -m pytest`. A package elsewhere may be a library's namesake.
    for module in modules:
        if basename(module) in imported and (test_file or "").startswith(f"{dirname(module)}/"):
            yield dirname(module)
